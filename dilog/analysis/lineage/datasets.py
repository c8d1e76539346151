"""What each run read and wrote, and what each series reads and writes as things are now.

Runs of a series mostly say the same. So all work is done on the distinct things that were `said`.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from dilog.analysis.runs.keys import among, key_of, series_key
from dilog.model.datasets import EXPOSURE, READ, WRITE, listed
from dilog.model.items import stable
from dilog.model.schema import SERIES, happened_at
from dilog.model.status import is_succeeded

Declare = Callable[[pl.DataFrame], pl.DataFrame]
"""Adds the lists `reads` and `writes` of the settings to some jobs."""

_OF_SERIES = (*SERIES, "environment")
_FORGOTTEN_AFTER, _RUNS_TO_REPLACE = pl.duration(days=35), 3
_NAMES = ("source", "target", "datasets")
_OF_STEP = ("system", "workspace", "step")

# In somebody's own run table, the column `table` is read as the item.
_target = pl.coalesce("target", pl.when(pl.col("system") == "table").then("item"))
_is_dbt, _last = pl.col("system") == "dbt", pl.col("last")


def telling(table: pl.LazyFrame, *, every_job: bool) -> pl.LazyFrame:
    """The runs and steps that may have datasets, each with the key of what it `said`."""
    could_tell = (
        pl.any_horizontal(_target.is_not_null(), pl.col("source", "datasets").is_not_null())
        | ~is_succeeded
        | _is_dbt
    )
    if every_job:
        could_tell |= pl.col("depth") == 0
    entries = pl.col("datasets").map_batches(_hashes, pl.UInt64, is_elementwise=True)
    said = key_of(series_key, "source", "target", entries, is_succeeded)
    return table.filter(could_tell, ~pl.col("is_debug")).with_columns(said=said)


def _hashes(lists: pl.Series) -> pl.Series:
    """A number for each list. Hashing them whole would take several times as long."""
    if not lists.count():
        return pl.zeros(len(lists), pl.UInt64, eager=True)
    entries = lists.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
    hashes = entries.select(key_of("direction", "namespace", "table", "link_table"))["key"]
    sums = np.concatenate([np.zeros(1, np.uint64), hashes.to_numpy().cumsum()])
    ends = lists.list.len().fill_null(0).cum_sum().to_numpy()
    return pl.Series(np.diff(sums[ends], prepend=sums[0]))


def uses(runs: pl.LazyFrame, table: pl.LazyFrame, declare: Declare | None) -> pl.DataFrame:
    """A row per series, thing `said`, `direction` and `name`, and whether it `is_current`.

    It `is_assumed` if the run itself did not say it. What no run stands for has no `said`.
    """
    sayings = _sayings(runs)
    own = _own(sayings)
    if (projects := _dbt_projects(table)).height:
        own = _as_manifests_say(own, sayings, projects)
    found = [own, _as_usual(sayings, own)]
    if declare:
        jobs = declare(sayings.filter(pl.col("step").is_null()))
        found += [
            _named(jobs, direction, pl.col(column)).with_columns(is_current=True, is_declared=True)
            for direction, column in ((READ, "reads"), (WRITE, "writes"))
        ]
    flags = ("is_assumed", "is_declared")
    blank = pl.DataFrame(schema=dict.fromkeys(flags, pl.Boolean) | {"exposure": pl.String})
    return pl.concat([*found, blank], how="diagonal").with_columns(pl.col(flags).fill_null(False))


def _sayings(runs: pl.LazyFrame) -> pl.DataFrame:
    """A series may load several tables in turn, so its last run does not outdate the others."""
    rows = runs.select("said", *_OF_SERIES, *_NAMES, at=happened_at, is_good=is_succeeded).collect()
    spans = (
        rows[["said", "at", "is_good"]]
        .with_row_index("row")
        .group_by("said")
        .agg(
            pl.col("row").min(),
            first=pl.col("at").min(),
            last=pl.col("at").max(),
            successes=pl.col("is_good").sum(),
        )
        .sort("row")
    )
    sayings = rows[spans["row"]].hstack(spans.drop("said", "row"))
    successes = pl.col("successes")
    has_names = pl.any_horizontal(pl.col(_NAMES).is_not_null())
    replaced_at = pl.when(has_names, successes >= _RUNS_TO_REPLACE).then("first").max()
    forgotten_at = pl.when(has_names, successes > 0).then(_last).max() - _FORGOTTEN_AFTER
    since = pl.max_horizontal(replaced_at.over("series"), forgotten_at.over("series"))
    return sayings.with_columns(series=series_key, target=_target).with_columns(
        is_current=(_last >= since).fill_null(True)
    )


_KEPT = ("said", "series", *_OF_SERIES, "is_current", "successes", "last")


def _named(sayings: pl.DataFrame, direction: str, names: pl.Expr) -> pl.DataFrame:
    named = sayings.select(*_KEPT, direction=pl.lit(direction), name=names)
    return named.explode("name", empty_as_null=True).drop_nulls("name")


def _own(sayings: pl.DataFrame) -> pl.DataFrame:
    """From the list `datasets`, or for a direction that it lacks from `source` or `target`."""
    entries = (
        sayings.drop_nulls("datasets")
        .select(*_KEPT, "datasets")
        .explode("datasets", empty_as_null=False)
        .unnest("datasets")
        .rename({"table": "name"})
        .drop_nulls("name")
    )
    found = [entries]
    for direction, column in ((READ, "source"), (WRITE, "target")):
        is_told = among(pl.col("said"), entries.filter(direction=direction)["said"])
        rest = sayings.filter(pl.col(column).is_not_null(), ~is_told)
        cells = rest.select(pl.col(column).unique()).with_columns(names=listed(pl.col(column)))
        found.append(_named(rest.join(cells, on=column), direction, pl.col("names")))
    return pl.concat(found, how="diagonal").with_columns(stable(pl.col("name", "link_table")))


def _as_usual(sayings: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """A run that has not succeeded often names nothing. It does what its series always does."""
    others = sayings.filter(successes=0).select("said", "series")
    side = ("series", "direction")
    usual = (
        own.filter("is_current", pl.col("successes") > 0, among(pl.col("series"), others["series"]))
        .filter(
            pl.col("said").n_unique().over(*side, "name") == pl.col("said").n_unique().over(side)
        )
        .drop("said")
        .unique([*side, "namespace", "name"])
    )
    return (
        others.join(usual, on="series")
        .join(own, on=["said", "direction"], how="anti")
        .with_columns(is_assumed=True)
    )


def _dbt_projects(table: pl.LazyFrame) -> pl.DataFrame:
    """The newest `graph` of each. A check of sources may not know its target, and so its place."""
    job = pl.col("job")
    return (
        table.filter(pl.col("graph").is_not_null())
        .filter(~job.str.ends_with(" source freshness") | pl.col("workspace").str.contains("/"))
        .group_by("system", "workspace", project=job.str.extract(r"^\S+", 0))
        .agg(pl.col("environment", "graph").last(), drawn_at=happened_at.last())
        .collect()
    )


def _as_manifests_say(
    own: pl.DataFrame, sayings: pl.DataFrame, projects: pl.DataFrame
) -> pl.DataFrame:
    """The newest manifest says what each node does now, whether it was run or not."""
    graph = projects.explode("graph").unnest("graph").with_columns(name=stable(pl.col("table")))
    # A manifest may be of another target than the runs, which know best what they wrote.
    is_write = pl.col("direction") == WRITE
    written = own.filter(_is_dbt, is_write).sort("last").unique(_OF_STEP, keep="last")
    moves = graph.filter(is_write).join(written.select(*_OF_STEP, moved="name"), on=_OF_STEP)
    graph = graph.join(
        moves.select("workspace", "name", "moved").unique(["workspace", "name"]),
        on=["workspace", "name"],
        how="left",
    ).select(*_OF_STEP, "environment", "direction", name=pl.coalesce("moved", "name"))
    is_exposure = pl.col("direction") == EXPOSURE
    nodes = graph.filter(~is_exposure)
    ran = sayings.select(_KEPT).join(nodes.drop("environment"), on=_OF_STEP)
    is_told = among(key_of("said", "direction"), own.select(key_of("said", "direction"))["key"])
    designed = [
        ran.with_columns(said=pl.when(~is_told).then("said"), is_assumed=True),
        nodes.filter(is_write.any().over(_OF_STEP)).join(sayings, on=_OF_STEP, how="anti"),
        graph.filter(is_exposure).rename({"step": "exposure"}),
    ]
    drawn = projects.group_by("system", "workspace").agg(pl.col("drawn_at").min())
    is_outdated = among(pl.col("series"), ran["series"]) | (_last < pl.col("drawn_at"))
    own = own.join(drawn, on=["system", "workspace"], how="left").with_columns(
        is_current=pl.col("is_current") & ~is_outdated.fill_null(False)
    )
    current = (some.with_columns(is_current=True) for some in designed)
    return pl.concat([own.drop("drawn_at"), *current], how="diagonal")
