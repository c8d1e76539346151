"""Which attempts a later one has replaced."""

import polars as pl

from dilog.model.status import is_succeeded

_STEP = ("_parent", "name", "item")


def with_last_attempt(runs: pl.DataFrame) -> pl.DataFrame:
    """Add `last_attempt` to a forest.

    No tool says which attempt a retry repeats, and a loop runs many steps of one name. So n
    second attempts replace the n first attempts that ended earliest without success, and so on.
    """
    runs = runs.with_columns(pl.col("attempt").fill_null(1))
    steps = runs.select("_id", *_STEP, "run_id", "attempt", "status", "ended_at", "started_at")
    steps = steps.drop_nulls("_parent")
    retries = steps.filter(pl.col("attempt") > 1).group_by(*_STEP, "attempt").len("retries")
    replaced = (
        steps.filter(~is_succeeded.fill_null(False))
        .join(retries.with_columns(pl.col("attempt") - 1), on=[*_STEP, "attempt"], nulls_equal=True)
        .sort("ended_at", "started_at", "run_id", nulls_last=True)
        .filter(pl.int_range(pl.len()).over(*_STEP, "attempt") < pl.col("retries"))
    )
    return runs.with_columns(last_attempt=~pl.col("_id").is_in(replaced["_id"].implode()))
