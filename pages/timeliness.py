"""Which jobs are late, missed a run or are overdue, and how fresh each table is."""

from dilog import ui
from dilog.ui import health_views

history = ui.history()
ui.title("Timeliness")
jobs = history.timeliness()
if jobs.is_empty():
    ui.empty("No jobs match.")
health_views.quiet_sources(history)
health_views.timeliness_lead(jobs)

views = {
    "jobs": "Jobs",
    "late": "Late and missed",
    "tables": "Tables",
    "declared": "Deadlines and limits",
}
match ui.choice("View", "view", views):
    case "jobs":
        health_views.schedules(history, jobs)
    case "late":
        health_views.late_runs(history)
    case "tables":
        health_views.tables(history)
    case "declared":
        health_views.breaches(history)
