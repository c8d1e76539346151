"""What needs attention, then how the period went."""

from dilog import ui
from dilog.ui import finding_views, overview_views

history = ui.history()
ui.title("Needs attention")
headline = history.headline()
with finding_views.above(finding_views.needs_attention, history):
    if has_runs := headline["runs"][0]:
        overview_views.period(history, headline)
if not has_runs:
    ui.empty("No runs match.")
