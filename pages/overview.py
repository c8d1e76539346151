"""What needs attention, then how the period went."""

from dilog import charts, ui
from dilog.ui import overview_views

history, zone = ui.history(), ui.timezone()
overview_views.needs_attention(history)

headline = history.headline()
if not headline["runs"][0]:
    ui.empty("No runs match.")
ui.heading(ui.period_text().capitalize(), ", against the period before" * (headline.height > 1))
overview_views.headline(headline)
outcomes = ui.with_links(history.runs_over_time(zone), overview_views.runs_of_period)
ui.chart(charts.runs_over_time(outcomes, zone), "Runs by outcome over time")

grid = history.status_grid(zone, page=ui.page_number())
ui.heading("Job by job")
ui.note("Troubled jobs first. A cell shows its worst run; it is pale if its last run succeeded.")
ui.chart(charts.status_grid(grid.marks, zone), "The outcomes of each job over time")
ui.pages(grid.jobs)
