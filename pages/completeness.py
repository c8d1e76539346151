"""Whether loads brought all that they should."""

from dilog import ui
from dilog.ui import completeness_views

history = ui.history()
ui.title("Completeness")
assets, loops = history.completeness(), history.missing_items()
if assets.is_empty() and loops.is_empty():
    ui.empty("No run that matches reports how many rows it moved.")
completeness_views.lead(assets, loops)
completeness_views.shortfalls(history, loops)
if assets.height:
    completeness_views.asset_volumes(history, assets)
