"""Which jobs are late, missed a run or are overdue, and how fresh each table is."""

from dilog import ui
from dilog.ui import forecast_views, timeliness_views

history = ui.history()
ui.title("Timeliness")
jobs = history.timeliness(ui.timezone())
if jobs.is_empty():
    ui.empty("No jobs match.")
timeliness_views.quiet_sources(history)
timeliness_views.lead(jobs)
forecast_views.warnings(history)
timeliness_views.service_levels(history)

views = {
    "jobs": "Jobs",
    "forecast": "Forecast",
    "late": "Late and missed",
    "tables": "Tables",
    "declared": "Breaches",
}
match ui.choice("View", "view", views):
    case "jobs":
        timeliness_views.schedules(history, jobs)
    case "forecast":
        forecast_views.forecasts(history)
    case "late":
        timeliness_views.late_runs(history)
    case "tables":
        timeliness_views.tables(history)
    case "declared":
        timeliness_views.breaches(history)
