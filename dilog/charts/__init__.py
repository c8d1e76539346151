"""Frames in, Altair charts out: the charts that the pages show."""

from dilog.charts.consumption_charts import concurrency, consumption_over_time, largest, ranked_bars
from dilog.charts.drift_charts import drift, drift_by_step, drift_by_volume, run_against_usual
from dilog.charts.failure_charts import cause_timeline, failures_by_hour
from dilog.charts.health_charts import load_volumes, punctuality, start_delays
from dilog.charts.lineage_charts import lineage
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
    "cause_timeline",
    "concurrency",
    "consumption_over_time",
    "drift",
    "drift_by_step",
    "drift_by_volume",
    "durations",
    "elapsed",
    "failures_by_hour",
    "gantt",
    "largest",
    "lineage",
    "load_volumes",
    "punctuality",
    "ranked_bars",
    "run_against_usual",
    "runs_over_time",
    "start_delays",
    "status_grid",
    "step_time",
    "timeline",
]
