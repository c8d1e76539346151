"""Drop files, see what was read and what was not, and manage the store."""

from dilog import ui
from dilog.ui import source_views, store_views

ui.title("Sources")
source_views.intake()
history = ui.history(filtered=False)
source_views.own_files(history)
store_views.store()
source_views.readings(history)
source_views.recognised(history)
source_views.problems(history)
