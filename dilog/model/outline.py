"""The few columns by which runs and versions are told apart, and which ids are in doubt."""

import polars as pl

from dilog.model.schema import KEY, OBSERVATIONS, Nature, complete
from dilog.model.status import is_failed, is_finished

ROUNDING = pl.duration(seconds=1)
"""Exports of one run differ by this much."""

NAMES = ("workspace", "name", "of_job", "parent")
"""Records that give an id different values here are about different runs."""

ROW_NAMES = ("run_name", "item", "target")
"""The same, except for events, which may add to these as the run goes on."""

nature = pl.col("nature")
is_event, is_row = nature == Nature.EVENT, nature == Nature.ROW
is_post = nature.is_in([Nature.POST, Nature.WHOLE_POST])

_OUTLINED = (
    *(*KEY, "format", "nature", "record", "file", "mention", "never_reused", "by_day"),
    *("status", "observed_at", "started_at", "first_log_at", "ended_at", "duration_s"),
    *(
        "workspace",
        "name",
        "of_job",
        "parent_run_id",
        "exactness",
        "shape",
        "other_cells",
        *ROW_NAMES,
    ),
)
_SCHEMA = {name: OBSERVATIONS[name] for name in _OUTLINED} | {"chunk": pl.Int64()}
_YEAR_S = 365 * 86400


def key_of(run_id: str) -> pl.Expr:
    """A number for the run that a column names."""
    return pl.struct("system", "scope", run_id=run_id).hash()


def outline(observations: pl.DataFrame) -> pl.LazyFrame:
    """Each observation's `row` and `key`, with the `start` and `end` that it gives its run.

    `is_record` marks those that give a run its status. All others follow these.
    """
    present = observations[[name for name in _SCHEMA if name in observations]]
    length = pl.duration(microseconds=pl.col("duration_s").clip(0, _YEAR_S) * 1e6)
    start = pl.coalesce("started_at", pl.when(is_event).then("first_log_at"))
    # A word that dilog does not know may mean a failure, so no other row may absorb it.
    is_over = is_finished | (is_row & (pl.col("status") == "unknown"))
    end = pl.coalesce("ended_at", start + length)
    return (
        complete(present.lazy(), _SCHEMA)
        .with_row_index("row")
        .with_columns(
            pl.col("chunk").fill_null(0),
            key=key_of("run_id"),
            parent="parent_run_id",
            is_record=pl.col("status").is_not_null() & nature.is_not_null() & ~pl.col("mention"),
            is_over=is_over,
            has_length=is_over & start.is_not_null() & end.is_not_null(),
            start=start,
            end=pl.when(is_over).then(
                pl.when("by_day").then(end + pl.duration(days=1)).otherwise(pl.coalesce(end, start))
            ),
        )
    )


def contested(everything: pl.LazyFrame) -> pl.DataFrame:
    """The records of ids that may name several runs, or several versions of one."""
    records = everything.filter("is_record")
    told = records.select("key").collect().to_series()
    if told.n_unique() == len(told):
        return records.clear().collect()
    start = pl.col("start")
    differ = (pl.col(name).min() != pl.col(name).max() for name in NAMES)
    keys = (
        records.select(
            *("key", "start", "end", "is_over"),
            *(pl.when(pl.col(name).is_not_null()).then(pl.col(name).hash()) for name in NAMES),
            is_event=is_event,
            is_failed=is_failed,
        )
        .filter(pl.col("key").is_duplicated())
        .group_by("key")
        .agg(
            is_contested=pl.any_horizontal(
                *differ,
                ~pl.col("is_event").all(),
                (start.max() > start.min()) & (start.max() + ROUNDING >= pl.col("end").min()),
                start.max() > pl.col("end").min(),
                pl.col("is_over").sum() > 1,
            )
        )
        .filter("is_contested")
        .collect()
    )
    if keys.is_empty():
        return records.clear().collect()
    return records.filter(pl.col("key").is_in(keys["key"].implode())).collect()


def parents_of_several_jobs(everything: pl.LazyFrame) -> pl.DataFrame:
    """The `key` of each id whose steps name more than one job or workspace."""
    steps = everything.drop_nulls(["of_job", "parent_run_id"])
    jobs = steps.select("workspace", "of_job", key=key_of("parent_run_id")).unique()
    differ = pl.col("workspace", "of_job").drop_nulls().n_unique() > 1
    return (
        jobs.group_by("key")
        .agg(differ)
        .filter(pl.any_horizontal(pl.exclude("key")))
        .select("key")
        .collect()
    )


def records_of(doubtful: pl.DataFrame, observations: pl.DataFrame) -> pl.DataFrame:
    """Add each record's `content`, and its `arrival`: when that content first came."""
    whole = observations.drop("file", "chunk", strict=False)[doubtful["row"]]
    return (
        doubtful.with_columns(content=whole.hash_rows())
        .sort("chunk", "row")
        .with_row_index("arrival")
        .with_columns(pl.col("arrival").min().over("content"))
    )


def cut_by(*values: pl.Expr | str) -> pl.Expr:
    """A new `run`: records stay together only if they agree in these values too."""
    columns = (pl.col(value) if isinstance(value, str) else value for value in values)
    fields = (column.alias(str(n)) for n, column in enumerate(columns))
    return pl.struct(pl.col("run"), *fields).hash().alias("run")
