"""The turns of the tables that have a `max_age`: each day is one."""

import polars as pl

from dilog.analysis.service.causes import DID_NOT_RUN, FAILED, RAN_SLOW
from dilog.analysis.timeliness.cadence import WINDOW
from dilog.analysis.timeliness.cadence.clocks import DAY, instant
from dilog.wording.expressions import spelled_duration, spelled_time

STALE = "stale table"

_at, _loaded, _age = pl.col("at"), pl.col("loaded"), pl.col("max_age")


def table_turns(
    tables: pl.DataFrame, writes: pl.DataFrame, now: int, zone: str, told_in: str
) -> pl.DataFrame:
    """A breach when a table passes its age and each 24 hours after; every other day is kept.

    `tables` has `key`, `max_age` and `known_until`. `writes` has `key`, `run_id`, the start `t`,
    and the time at which it `loaded` or `failed`. Days are those of `zone`.
    """

    def day(time: pl.Expr) -> pl.Expr:
        return instant(time).dt.convert_time_zone(zone).dt.truncate("1d").dt.epoch("s")

    loads = writes.drop_nulls("loaded").sort("loaded")
    breaches = _breaches(tables, loads, writes.drop_nulls("failed"), now, told_in)
    # A day counts once it has had a load, or is over.
    ends = (
        loads.group_by("key")
        .agg(first=_loaded.min().clip(now - WINDOW))
        .join(tables, on="key")
        .select("key", "first", at=pl.int_ranges("first", pl.col("known_until") + 1, DAY // 24))
        .explode("at", empty_as_null=False)
        .select("key", "first", at=day(_at) - 1)
        .filter(_at >= pl.col("first"))
    )
    kept = (
        pl.concat([loads.select("key", at=_loaded), ends.drop("first")])
        .group_by("key", turn=day(_at))
        .agg(_at.min())
    )
    rows = pl.concat([breaches.with_columns(turn=day(_at)), kept], how="diagonal")
    return rows.filter(_at > now - WINDOW)


def _breaches(
    tables: pl.DataFrame, loads: pl.DataFrame, failures: pl.DataFrame, now: int, zone: str
) -> pl.DataFrame:
    spells = loads.select(
        "key",
        "loaded",
        pl.col("loaded", "t", "run_id").shift(-1).over("key").name.prefix("next_"),
    )
    never = failures.join(loads, on="key", how="anti").group_by("key").agg(pl.col("failed").min())
    is_open, has_failed = pl.col("next_loaded").is_null(), pl.col("failed") > _loaded.fill_null(0)
    until = pl.min_horizontal("next_loaded", pl.col("known_until") + 1)
    first = pl.coalesce(_loaded + _age, "failed")
    was_running = pl.col("next_t") <= _at
    return (
        pl.concat([spells, never], how="diagonal")
        .join(tables, on="key")
        .filter(first < until, until > now - WINDOW)
        .with_columns(at=pl.int_ranges(first, until, DAY))
        .explode("at", empty_as_null=False)
        .drop("failed")
        .sort("at")
        .join_asof(
            failures.select("key", "failed", "run_id").sort("failed"),
            left_on="at",
            right_on="failed",
            by="key",
            check_sortedness=False,
        )
        .select(
            "key",
            "at",
            breach=pl.lit(STALE),
            cause=pl.when(has_failed)
            .then(pl.lit(FAILED))
            .when(was_running)
            .then(pl.lit(RAN_SLOW))
            .otherwise(pl.lit(DID_NOT_RUN)),
            run_id=pl.when(has_failed).then("run_id").when(was_running).then("next_run_id"),
            detail=pl.format(
                "Was older than {}: last loaded {}.",
                spelled_duration(_age),
                spelled_time(instant(_loaded), zone),
            ).fill_null("Has never been loaded."),
            is_latest=is_open & (_at == _at.max().over("key")),
            is_open=is_open,
        )
    )
