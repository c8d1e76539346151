"""The list of jobs, or with `name` in the URL one job."""

from dilog import charts, ui
from dilog.ui import drift_views, failure_views, health_views, job_views

RUNS_DRAWN = 1000

history, name = ui.history(), ui.param("name")
if name is None:
    job_views.all_jobs(history)
else:
    system, workspace = job_views.place_of(history, name)
    runs = history.job_runs(system, workspace, name)
    job_views.heading(runs, system, workspace, name)
    if runs.is_empty():
        ui.empty(
            "It has no runs in this period.",
            ui.link("Show all time", ui.here(since="all", until=None)),
        )
    job_views.standing(runs)
    if runs["duration_s"].count():
        ui.chart(charts.durations(runs.head(RUNS_DRAWN), ui.timezone()), "The duration of each run")
        if runs.height > RUNS_DRAWN:
            ui.note(f"The chart shows the newest {RUNS_DRAWN:,} runs.")
    failure_views.job_causes(history, system, workspace, name)
    job_views.steps(history.job_steps(system, workspace, name))
    drift_views.job_drift(history, system, workspace, name)
    health_views.job_cadence(history, system, workspace, name)
    ui.heading("Runs")
    columns = ["started_at", "status", "duration_s", "work_s", "rows_written", "trigger"]
    ui.table(runs, [*columns, "error_message"], page_size=10, download="runs")
