"""Keeps the derived run table up to date, by deriving again only the families that changed."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from dilog.model.rollup import in_run_order, run_table
from dilog.model.schema import LINKS, OBSERVATIONS, stacked
from dilog.store import parts
from dilog.store.manifest import Part
from dilog.store.snapshot import RUN_TABLE, Snapshot
from dilog.store.workers import Workers

T = TypeVar("T")

_EDGE = 2000


def refresh_runs(
    store: Snapshot,
    added: pl.LazyFrame,
    changed_ids: Sequence[pl.Series],
    workers: Workers,
    finish: Callable[[pl.DataFrame], Iterable[T]],
) -> tuple[list[Part], list[T]]:
    """The run table once `added` observations join the store's and others have left it.

    Gives the parts that stay, and what `finish` makes of the rows for each gap between them.
    """
    links = added.select(pl.selectors.by_name(LINKS, require_all=False)).collect()
    ids, related = _families(store, pl.concat([*changed_ids, parts.linked_ids(links)]).unique())
    runs = workers.kept(_derived, related, added, store.editions())

    # Parts hold consecutive spans of time, so reading them in turn gives the table in order.
    current = store.manifest.parts["runs"]
    times = workers.result(parts.run_times, runs)
    stale = set(parts.naming(store.folder, current, ids))
    stale |= {
        p
        for p in current
        if np.searchsorted(times, p.last, "right") > np.searchsorted(times, p.first)
    }
    untouched = [part for part in current if part not in stale]
    others = parts.scan_of("runs", parts.contents(store.folder, [p for p in current if p in stale]))
    others = others.filter(~pl.coalesce("shared_id", "run_id").is_in(ids.implode()))
    return untouched, workers.result(_in_gaps, runs, others, untouched, finish)


def _derived(related: pl.DataFrame, added: pl.LazyFrame, editions: pl.DataFrame) -> pl.DataFrame:
    return run_table(stacked([related, added.collect()], OBSERVATIONS), editions)


def _in_gaps(
    runs: pl.DataFrame,
    others: pl.LazyFrame,
    untouched: Sequence[Part],
    finish: Callable[[pl.DataFrame], Iterable[T]],
) -> list[T]:
    if (kept := others.collect()).height:
        runs = in_run_order(pl.concat([kept, runs], rechunk=True))
    times = parts.run_times(runs)
    starts = [part.first for part in untouched]
    # The next commit most likely touches the oldest or newest runs, so those parts are kept small.
    if runs.height > 3 * _EDGE:
        early, late = times[_EDGE], times[-_EDGE]
        is_outermost = all(early < start for start in starts), all(late > start for start in starts)
        starts += compress((early, late), is_outermost)
    cuts = sorted({0, *np.searchsorted(times, starts).tolist(), runs.height})
    return [new for start, stop in pairwise(cuts) for new in finish(runs[start:stop])]


def runs_with(
    store: Snapshot, added: pl.DataFrame, rows_of: Callable[[Part], pl.LazyFrame] | None = None
) -> pl.LazyFrame:
    """The run table as a commit of these observations would leave it. Nothing is written."""
    if store.manifest.run_table != RUN_TABLE:
        stored = store.scan("observations").collect()
        return run_table(pl.concat([stored, added], how="diagonal"), store.editions()).lazy()
    rows_of = rows_of or (lambda part: store.scan("runs", [part]))
    untouched, new = refresh_runs(store, added.lazy(), [], Workers(), lambda rows: [rows])
    by_start = {part.first: rows_of(part) for part in untouched}
    by_start |= {int(parts.run_times(rows)[0]): rows.lazy() for rows in new}
    return pl.concat([store.scan("runs", []), *(by_start[start] for start in sorted(by_start))])


def _families(store: Snapshot, ids: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """All ids that stored observations link to these, at any distance, and those observations."""
    stored = store.manifest.parts["observations"]
    opened: dict[Part, pl.DataFrame] = {}
    unexplored = ids
    while len(unexplored):
        for part in parts.naming(store.folder, [p for p in stored if p not in opened], unexplored):
            opened[part] = store.scan("observations", [part]).select(LINKS).collect()
        if not opened:
            return ids, pl.DataFrame(schema={"chunk": pl.Int64})
        is_linked = pl.any_horizontal(pl.col(LINKS).is_in(unexplored.implode()))
        found = parts.linked_ids(pl.concat(opened.values()).filter(is_linked))
        unexplored = found.filter(~found.is_in(ids.implode()))
        ids = pl.concat([ids, unexplored])
    related = store.scan("observations", list(opened)).filter(pl.col("run_id").is_in(ids.implode()))
    return ids, related.collect()
