"""What can be said of a run only in view of the whole history and the time now."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import polars as pl

from dilog.analysis.runs.keys import among, run_key
from dilog.model.aliases import AIRFLOW, EXPORT, OPENLINEAGE
from dilog.model.schema import JOB, SERIES, TIME, happened_at
from dilog.model.status import STATUS, is_succeeded, is_unfinished

SETTLING = timedelta(minutes=15)
"""How far the logs must have moved on before an inferred success stands."""

_OVERDUE_FACTOR, _OVERDUE_MARGIN_S, _OVERDUE_WITHOUT_HISTORY_S = 4, 6 * 3600, 24 * 3600


def as_of(runs: pl.LazyFrame, now: datetime) -> pl.LazyFrame:
    """The runs as they stood at `now`: later ones are gone, and those under way have no outcome."""
    is_over = (pl.col("ended_at") <= now).fill_null(True)
    outcome = (
        "ended_at",
        "duration_s",
        "error_code",
        "error_message",
        "failed_step",
        "failed_run_id",
    )
    return runs.filter((happened_at <= now).fill_null(True)).with_columns(
        pl.when(is_over).then(pl.col(outcome)),
        status=pl.when(is_over).then("status").otherwise(pl.lit("running", STATUS)),
        is_fault=pl.col("is_fault") & is_over,
        last_seen_at=pl.col("last_seen_at").clip(upper_bound=pl.lit(now, TIME)),
    )


def with_airflow_as_its_events(runs: pl.LazyFrame) -> pl.LazyFrame:
    """Once a run has come from Airflow's tables and from its events, all its runs go by the latter.

    Otherwise each DAG would be two jobs, of which one has stopped.
    """
    is_from_tables = pl.col("system") == AIRFLOW
    systems = runs.select(pl.col("system").unique()).collect()["system"]
    if AIRFLOW not in systems or OPENLINEAGE not in systems:
        return runs
    origin = pl.col("attributes").map.get("read_from")
    both = runs.filter(system=OPENLINEAGE, kind="DAG").select(origin, "workspace").drop_nulls()
    namespace = (
        pl.col("workspace")
        .fill_null(EXPORT)
        .replace_strict(dict(both.collect().rows()), default=None, return_dtype=pl.String)
    )
    moves = is_from_tables & namespace.is_not_null()
    return runs.with_columns(
        system=pl.when(moves).then(pl.lit(OPENLINEAGE)).otherwise("system"),
        workspace=pl.when(moves).then(namespace).otherwise("workspace"),
    )


def with_workspace_names(
    runs: pl.LazyFrame, names: Mapping[str, Mapping[str, str]]
) -> pl.LazyFrame:
    """Put the names from the settings in `workspace`, and add `environment`."""
    if not names:
        return runs.with_columns(environment=pl.lit(None, pl.String))

    def looked_up(key: str) -> pl.Expr:
        table = {raw.lower(): str(entry[key]) for raw, entry in names.items() if key in entry}
        known = pl.col("workspace").str.to_lowercase()
        return known.replace_strict(table, default=None, return_dtype=pl.String)

    return runs.with_columns(
        workspace=pl.coalesce(looked_up("name"), "workspace"), environment=looked_up("environment")
    )


def with_job_names(runs: pl.LazyFrame, names: Mapping[str, str]) -> pl.LazyFrame:
    """Put the names from the settings in place of ids, which may be written in any case."""
    if not names:
        return runs
    by_id = {known.lower(): name for known, name in names.items()}

    def named(column: str) -> pl.Expr:
        known = pl.col(column).str.to_lowercase()
        return known.replace_strict(by_id, default=pl.col(column), return_dtype=pl.String)

    return runs.with_columns(
        job=named("job"), name=pl.when(depth=0).then(named("name")).otherwise("name")
    )


def with_distinct_jobs(runs: pl.LazyFrame) -> pl.LazyFrame:
    """Tell apart tasks that share a name, as `name [key]`.

    Keys that follow one another in time are one task published again, and keep one history.
    """
    clashes = (
        runs.filter(pl.col("depth") == 0, pl.col("task_key").is_not_null())
        .group_by(*JOB, "task_key")
        .agg(first=happened_at.min(), last=happened_at.max(), runs=pl.len())
        .sort("first")
        .filter(
            ((pl.col("first") < pl.col("last").cum_max().shift()) & (pl.col("runs") > 1))
            .any()
            .over(JOB)
        )
        .collect()
    )
    if clashes.is_empty():
        return runs
    root = ("system", "scope", "root_run_id")
    labels = (
        runs.filter(pl.col("depth") == 0)
        .join(clashes.lazy(), on=[*JOB, "task_key"], how="semi", nulls_equal=True)
        .select(*root, label=pl.format("{} [{}]", "job", pl.col("task_key").str.tail(8)))
    )
    labelled = runs.join(labels, on=root, how="left", maintain_order="left")
    return labelled.with_columns(job=pl.coalesce("label", "job")).drop("label")


def with_standing(runs: pl.LazyFrame, now: datetime) -> pl.LazyFrame:
    """Add `provisional` and `no_final_record`."""
    may_go_on = pl.col("status_inferred") & is_succeeded & pl.col("first_log_at").is_not_null()
    latest = runs.group_by("system", "workspace").agg(latest=pl.col("last_seen_at").max())
    unsettled = (
        runs.filter(may_go_on)
        .join(latest, on=["system", "workspace"], nulls_equal=True)
        .filter(pl.col("latest") - pl.col("last_seen_at") < SETTLING)
    )
    waited = (pl.lit(now, TIME) - happened_at).dt.total_seconds()
    unfinished = runs.filter(is_unfinished, waited > _OVERDUE_MARGIN_S)
    provisional, lost = pl.collect_all(
        [unsettled.select(run_key), unfinished.select(*SERIES, run_key, waited=waited)]
    )
    lost = _overdue(lost, runs) if lost.height else lost
    return runs.with_columns(provisional=_is_one_of(provisional), no_final_record=_is_one_of(lost))


def _overdue(open_runs: pl.DataFrame, runs: pl.LazyFrame) -> pl.DataFrame:
    usual = (
        runs.filter(is_succeeded, among(pl.col("job"), open_runs["job"]))
        .group_by(SERIES)
        .agg(usual=pl.col("duration_s").median())
    )
    patience = pl.max_horizontal(
        pl.col("usual") * _OVERDUE_FACTOR, pl.col("usual") + _OVERDUE_MARGIN_S
    )
    return open_runs.join(usual.collect(), on=SERIES, how="left", nulls_equal=True).filter(
        pl.col("waited") > patience.fill_null(_OVERDUE_WITHOUT_HISTORY_S)
    )


def _is_one_of(runs: pl.DataFrame) -> pl.Expr:
    """Mostly there are none, and then no query has to read the ids."""
    return among(run_key, runs["key"]) if runs.height else pl.lit(False)
