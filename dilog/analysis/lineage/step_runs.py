"""The runs of the graph's steps, ordered for searching. Times are milliseconds since 1970."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from dilog.analysis.lineage.graph import Graph
from dilog.analysis.runs.keys import among, job_key, key_of, root_key, series_key
from dilog.model.schema import TIME, happened_at
from dilog.model.status import is_failed, is_succeeded, is_unfinished

FAILED, CANCELLED, EMPTY, STALE_SOURCE = "failed", "cancelled", "empty", "stale source"
SKIPPED, LATE, LEFT_OUT = "skipped", "late", "left out"
CAUSE = pl.Enum([FAILED, CANCELLED, STALE_SOURCE, EMPTY, SKIPPED, LATE, LEFT_OUT])
"""Why a step did not write. Of several, the first is told."""

NEVER = 2**43 - 1
_status, _fault, _t = pl.col("status"), pl.col("fault"), pl.col("t")


def place(time: pl.Expr | str) -> pl.Expr:
    """One number that orders by `worker`, then by time."""
    return pl.col("worker") * (NEVER + 1) + (pl.col(time) if isinstance(time, str) else time)


def milliseconds(time: datetime) -> int:
    """A time as this module counts it."""
    return int(time.timestamp() * 1000)


def instant(time: str) -> pl.Expr:
    """A column of milliseconds as a time. NEVER is none."""
    return pl.when(pl.col(time) < NEVER).then(pl.col(time) * 1000).cast(TIME)


@dataclass(frozen=True)
class StepRuns:
    """A run has its start `t`, its `end`, its `root`, any `fault`, and its `row` in `ids`."""

    of_steps: pl.DataFrame
    """With their `node` and `worker`, in the order of `place`."""

    roots: pl.DataFrame
    """The top-level runs, oldest first, each of the job `top` and the `series`."""

    ids: pl.Series

    @cached_property
    def good(self) -> pl.DataFrame:
        """Those that wrote what they should."""
        return self.of_steps.select("place", "worker", "t", "end", "root").filter(
            self.of_steps["is_good"]
        )

    def good_after(self, rows: pl.DataFrame, time: pl.Expr | str, offset: int = 0) -> pl.DataFrame:
        """For each row, its worker's first good run after `time`; -1 is the one before."""
        places = rows.select(place(time)).to_series()
        positions = self.good["place"].search_sorted(places, "right").cast(pl.Int64) + offset
        return own_rows(self.good, positions, rows["worker"])

    def last_of(self, steps: pl.DataFrame) -> pl.DataFrame:
        """For each row, its worker's last run."""
        places = steps.select(place(pl.lit(NEVER))).to_series()
        positions = self.of_steps["place"].search_sorted(places).cast(pl.Int64) - 1
        return own_rows(self.of_steps, positions, steps["worker"])


def own_rows(runs: pl.DataFrame, positions: pl.Series, workers: pl.Series) -> pl.DataFrame:
    """The runs at these positions; null where that is no run of the worker."""
    inside = positions.set((positions < 0) | (positions >= runs.height), None)
    own = inside.set((runs["worker"].gather(inside) != workers).fill_null(False), None)
    return runs.gather(own)


def run_facts(table: pl.LazyFrame) -> pl.DataFrame:
    """The little that lineage needs of each run and step."""
    is_dbt = pl.col("system") == "dbt"
    is_stale_source = (
        is_dbt & (pl.col("kind") == "source") & pl.col("source_status").is_in(["warn", "error"])
    )
    is_skipped = _status == "skipped"
    # dbt has found these to be up to date.
    is_reused = is_dbt & is_skipped & pl.col("source_status").str.contains("(?i)reused|no.?op")
    is_reused = is_reused.fill_null(False)
    fault = {
        STALE_SOURCE: is_stale_source,
        FAILED: is_failed | (is_succeeded & (pl.col("steps_failed") > 0)),
        CANCELLED: _status == "cancelled",
        # dbt skips only what a failure holds up. Other tools also skip the branch not taken.
        SKIPPED: is_dbt & is_skipped & ~is_reused & (pl.col("depth") > 0),
    }
    start = happened_at.dt.epoch("ms").clip(0, NEVER - 1)
    end = pl.coalesce("ended_at", "last_seen_at").dt.epoch("ms").clip(0, NEVER - 1)
    return (
        table.filter(~pl.col("is_debug"), happened_at.is_not_null())
        .select(
            *("run_id", "is_partial", "last_attempt"),
            series=series_key,
            top=job_key,
            root=root_key,
            item=pl.when(pl.col("item").is_not_null()).then(pl.col("item").hash()),
            t=start,
            end=pl.when(is_unfinished).then(NEVER).otherwise(pl.max_horizontal(start, end)),
            fault=pl.coalesce(pl.when(is_so).then(pl.lit(f, CAUSE)) for f, is_so in fault.items()),
            is_good=is_succeeded | is_reused,
            is_skipped=is_skipped & ~is_reused,
            is_unknown=_status == "unknown",
            has_no_rows=pl.max_horizontal("rows_read", "rows_written") == 0,
            is_root=pl.col("depth") == 0,
            lists_all_steps=is_dbt & ~pl.col("is_leaf"),
        )
        .with_row_index("row")
        .collect()
    )


def step_runs(graph: Graph, facts: pl.DataFrame, empty: pl.DataFrame) -> StepRuns:
    """From `run_facts`, and the loads that were empty."""
    steps = graph.steps.select("node", "worker", series="key")
    if empty.height:
        # What only the whole job is known to write is empty if one of its steps is.
        is_known = among(series_key, steps["series"])
        load = pl.when(is_known).then("run_id").otherwise("root_run_id")
        loads = empty.select(key_of(job_key, load))["key"]
        is_empty = among(key_of("top", "run_id"), loads)
        facts = facts.with_columns(_fault.fill_null(pl.when(is_empty).then(pl.lit(EMPTY, CAUSE))))
    facts = facts.with_columns(pl.col("is_good") & _fault.is_null())
    own = facts.select(
        *("row", "series", "root", "t", "end", "fault"),
        *("is_good", "is_skipped", "is_unknown", "last_attempt"),
    ).join(steps, on="series")
    # A loop's other rounds do not make up for the one that failed.
    spoilt = own.filter("last_attempt", _fault.is_not_null()).select(key_of("series", "root"))
    own = own.with_columns(
        pl.col("is_good") & ~among(key_of("series", "root"), spoilt["key"]), place=place("t")
    )
    return StepRuns(own.sort("place"), facts.drop("run_id").filter("is_root"), facts["run_id"])
