"""Follow lapses downstream: what is stale, what ran on stale input, and what has caught up."""

from collections.abc import Container
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import polars as pl

from dilog.analysis.lineage.graph import STEP, Graph
from dilog.analysis.lineage.step_runs import NEVER, StepRuns

_GAPS = 20


class Spell(NamedTuple):
    """A node was stale from `since` to `until`, because of the lapse in row `origin`."""

    since: int
    until: int
    origin: int


Spells = dict[int, Spell]


def staleness(
    graph: Graph, runs: StepRuns, origins: pl.DataFrame, within: Container[int]
) -> Spells:
    """The last spell of each node that the `origins`, rows of `lapses.spells`, made stale."""
    origins = origins.with_row_index("origin")
    is_open = pl.col("until") == NEVER
    spells = _mended(graph, runs, origins.filter(~is_open), within)
    return spells | _lasting(graph, origins.filter(is_open), done_before(runs, origins), within)


def as_frame(spells: Spells) -> pl.DataFrame:
    """A row per `node`."""
    rows = [(node, *spell) for node, spell in spells.items()]
    return pl.DataFrame(rows, dict.fromkeys(("node", *Spell._fields), pl.Int64), orient="row")


def done_before(runs: StepRuns, origins: pl.DataFrame) -> dict[int, set[int]]:
    """For each `root`, the steps that had succeeded in that run before it went wrong."""
    went_wrong = origins.group_by("root").agg(
        at=pl.col("last").filter("is_own").min().fill_null(NEVER)
    )
    done = (
        runs.of_steps.lazy()
        .filter("is_good")
        .join(went_wrong.lazy(), on="root")
        .filter(pl.col("t") < pl.col("at"))
        .group_by("root")
        .agg("node")
    )
    return {root: set(nodes) for root, nodes in done.collect().iter_rows()}


def _lasting(
    graph: Graph, origins: pl.DataFrame, done: dict[int, set[int]], within: Container[int]
) -> Spells:
    """All that lies downstream of a step that has still not written is stale."""
    spells = Spells()
    ordered = origins.sort(~pl.col("is_own"), "since", "origin")
    for seed, since, root, origin in ordered.select("seed", "since", "root", "origin").iter_rows():
        spell, level, spared = Spell(since, NEVER, origin), {seed}, done.get(root, ())
        while level := {node for node in level if node not in spells and node in within}:
            spells.update(dict.fromkeys(level, spell))
            level = {other for node in level for other in graph.down[node] if other not in spared}
    return spells


def _mended(graph: Graph, runs: StepRuns, origins: pl.DataFrame, within: Container[int]) -> Spells:
    """A step catches up with its first write that begins when all its inputs have."""
    spells, columns = Spells(), origins.select("seed", "since", "until", "origin")
    for seed, *spell in columns.iter_rows():
        spells[seed] = _later(spells.get(seed), Spell(*spell))
    if not spells:
        return spells
    workers, inputs, times = graph.nodes["worker"].to_list(), Spells(), _Times(runs)
    for node in graph.in_order(list(spells), within):
        passed = inputs.get(node)
        if passed and graph.kinds[node] == STEP:
            passed = times.catching_up(workers[node], passed)
        if passed:
            spells[node] = _later(spells.get(node), passed)
        if node in spells:
            for other in graph.down[node]:
                inputs[other] = _later(inputs.get(other), spells[node])
    return spells


def _later(one: Spell | None, other: Spell) -> Spell:
    """The one that ends later. If they overlap, it begins with the other."""
    if one is None:
        return other
    first, last = (one, other) if one.until <= other.until else (other, one)
    return last._replace(since=first.since) if first.since < last.since <= first.until else last


class _Times:
    def __init__(self, runs: StepRuns) -> None:
        self._tries = runs.of_steps["place"].to_numpy()
        self._writes, self._ends = runs.good["place"].to_numpy(), runs.good["end"].to_numpy()

    def catching_up(self, worker: int, spell: Spell) -> Spell | None:
        """The step's own spell; None if it neither ran nor was due while its input was stale."""
        base = worker * (NEVER + 1)
        edges = (base, base + spell.since, base + spell.until, base + NEVER)
        first, begun, ended, last = self._writes.searchsorted(edges).tolist()
        caught_up = Spell(
            spell.since, self._ends.item(ended) if ended < last else NEVER, spell.origin
        )
        tried_from, tried_to = self._tries.searchsorted(edges[1:3]).tolist()
        if tried_to > tried_from or spell.until == NEVER or begun - first < 2:
            return caught_up
        starts = self._writes[max(first, begun - _GAPS) : begun].tolist()
        gap = median(later - earlier for earlier, later in pairwise(starts))
        is_due = spell.since - gap < starts[-1] - base + gap < spell.until
        return caught_up if is_due else None
