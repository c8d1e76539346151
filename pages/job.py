"""One job. `name` in the URL is its name, and `tool` and `in` its system and workspace."""

from dilog import ui
from dilog.ui import (
    drift_views,
    failure_views,
    finding_views,
    forecast_views,
    job_views,
    lineage_views,
    timeliness_views,
)

COLUMNS = ["started_at", "status", "duration_s", "work_s", "rows_written", "trigger"]

history, name = ui.history(), ui.param("name") or ""
system, workspace = job_views.place_of(history, name)
runs = history.job_runs(system, workspace, name)
job_views.heading(history, runs, system, workspace, name)
if runs.is_empty():
    ui.empty(
        "It has no runs in this period.", ui.link("Show all time", ui.here(since="all", until=None))
    )
job_views.standing(history, runs)
own = job_views.narrowed(history, system, workspace, name)
with finding_views.above(finding_views.of_job, own):
    forecast_views.of_job(own, system, workspace, name)
    job_views.durations(runs)
    failure_views.job_causes(own)
    job_views.steps(history.job_steps(system, workspace, name))
    drift_views.job_drift(own, name)
    timeliness_views.job_cadence(own, workspace, name)
    lineage_views.of_job(history, system, workspace, name)
    ui.heading("Runs")
    ui.table(runs, [*COLUMNS, "error_message"], page_size=10, download="runs")
