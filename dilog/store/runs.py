"""Keeps the derived run table up to date, by deriving again only the families that changed."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from dilog.model.rollup import RUN_ORDER, run_table
from dilog.model.schema import LINKS
from dilog.store import parts
from dilog.store.manifest import Part
from dilog.store.snapshot import RUN_TABLE, Snapshot


def refresh_runs(
    store: Snapshot,
    added: pl.DataFrame,
    changed_ids: Sequence[pl.Series],
    written: Callable[[str, pl.DataFrame], list[Part]],
) -> list[Part]:
    """The run table's parts once `added` observations join the store's and others have left it."""
    fresh = [added] if added.height else []
    ids, related = _families(
        store, pl.concat([*changed_ids, *map(parts.linked_ids, fresh)]).unique()
    )
    runs = run_table(pl.concat([related, *fresh], how="diagonal"), store.editions())

    # Parts hold consecutive spans of time, so reading them in turn gives the table in order.
    current = store.manifest.parts["runs"]
    times = parts.run_times(runs)
    stale = set(parts.naming(store.folder, current, ids))
    stale |= {
        p
        for p in current
        if np.searchsorted(times, p.last, "right") > np.searchsorted(times, p.first)
    }
    untouched = [part for part in current if part not in stale]
    others = store.scan("runs", [part for part in current if part in stale]).collect()
    if others.height:
        kept = others.filter(~pl.coalesce("shared_id", "run_id").is_in(ids.implode()))
        runs = pl.concat([kept, runs], rechunk=True).sort(RUN_ORDER)
    times = parts.run_times(runs)
    cuts = [0, *np.searchsorted(times, [part.first for part in untouched]).tolist(), runs.height]
    new = [part for start, stop in pairwise(cuts) for part in written("runs", runs[start:stop])]
    return sorted([*untouched, *new], key=lambda part: part.first)


def runs_with(
    store: Snapshot, added: pl.DataFrame, rows_of: Callable[[Part], pl.LazyFrame] | None = None
) -> pl.LazyFrame:
    """The run table as a commit of these observations would leave it. Nothing is written."""
    if store.manifest.run_table != RUN_TABLE:
        stored = store.scan("observations").collect()
        return run_table(pl.concat([stored, added], how="diagonal"), store.editions()).lazy()
    held: dict[Part, pl.LazyFrame] = {}

    def hold(_: str, rows: pl.DataFrame) -> list[Part]:
        if rows.is_empty():
            return []
        first, last = map(int, parts.run_times(rows)[[0, -1]])
        held[part := Part(str(len(held)), rows.height, 0, "", first, last)] = rows.lazy()
        return [part]

    rows_of = rows_of or (lambda part: store.scan("runs", [part]))
    listed = refresh_runs(store, added, [], hold)
    return pl.concat(
        [store.scan("runs", []), *(held[p] if p in held else rows_of(p) for p in listed)]
    )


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
