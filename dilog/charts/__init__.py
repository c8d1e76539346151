"""Frames in, Altair charts out: the charts that the pages show."""

from dilog.charts.run_charts import (
    durations,
    elapsed,
    gantt,
    runs_over_time,
    status_grid,
    step_time,
    timeline,
)

__all__ = [
    "durations",
    "elapsed",
    "gantt",
    "runs_over_time",
    "status_grid",
    "step_time",
    "timeline",
]
