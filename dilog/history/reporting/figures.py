"""The report's charts. Altair is imported only when one is drawn."""

from collections.abc import Iterator

import polars as pl

from dilog.analysis.runs import periods
from dilog.history.reporting.periods import Period
from dilog.model.schema import JOB, TIME
from dilog.report.rendering import Figure

_MOST_JOBS, _MOST_SLOWDOWNS = 30, 3


def overview(period: Period) -> Iterator[Figure]:
    """All runs by day, and each job's."""
    from dilog import charts

    history, timezone = period.history, period.history.settings.display_timezone
    if period.counts["deliveries"]:
        yield Figure("Runs by outcome", charts.runs_over_time(history.runs_over_time(), timezone))
    if (cells := grid(period)).height:
        title = "How each job's runs ended, those in trouble first"
        yield Figure(title, charts.status_grid(cells, timezone))


def slowdowns(period: Period) -> Iterator[Figure]:
    """The durations of the jobs that lose the most time."""
    from dilog import charts

    history, timezone = period.history, period.history.settings.display_timezone
    for series in period.slower.head(_MOST_SLOWDOWNS).to_dicts():
        name = " / ".join(series[part] for part in ("job", "step", "item") if series[part])
        yield Figure(f"Duration of {name}", charts.drift(history.drift_runs(series), timezone))


def grid(period: Period) -> pl.DataFrame:
    """The cells of `History.status_grid`, where a missed deadline stands over any run's status."""
    history, missed = period.history, period.missed_deadlines.lazy()
    runs, calendar = history._job_runs(), history._calendar(None)
    jobs = pl.concat([missed.select(JOB), periods.worst_first(runs)]).unique(maintain_order=True)
    shown = jobs.head(_MOST_JOBS).collect()
    never = pl.lit(None, TIME)
    as_runs = missed.select(
        *JOB,
        "run_id",
        scope=pl.lit(None, pl.String),
        status=pl.lit("failed", runs.collect_schema()["status"]),
        started_at="broken_at",
        ended_at=never,
        last_seen_at=never,
    )
    ran, late = (periods.grid(periods.of_jobs(rows, shown), *calendar) for rows in (runs, as_runs))
    cells = [
        late.with_columns(status=pl.lit("missed deadline"), runs=None, failed=None),
        ran.with_columns(pl.col("status").cast(pl.String)),
    ]
    return (
        pl.concat(cells, how="vertical_relaxed")
        .unique(["place", "from_at"], keep="first")
        .sort("place", "from_at")
        .collect()
    )
