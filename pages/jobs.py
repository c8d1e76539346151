"""Every job that ran in the period."""

import polars as pl

from dilog import ui
from dilog.history import Filters
from dilog.ui import job_views
from dilog.wording.words import counted

COLUMNS = ["job", "last_status", "system", "workspace", "owner", "last_run_at", "runs", "failed"]

ui.title("Jobs")
words = ui.search_box("Part of a job's name")
jobs = Filters(search=words).apply(ui.history().jobs().lazy()).collect()
if jobs.is_empty():
    ui.empty("No jobs match.")
jobs = jobs.sort(
    pl.col("last_status") != "failed", pl.col("job").str.to_lowercase(), maintain_order=True
)
failing = jobs.filter(last_status="failed").height
ui.lead(
    ui.strong(counted(jobs.height, "job")),
    f" ran {ui.period_text()}. ",
    f"{failing:,} failed last time." if failing else None,
)
job_views.naming_hint(jobs["job"])
ui.table(jobs, [*COLUMNS, "success_rate", "median_duration_s"], page_size=50, download="jobs")
