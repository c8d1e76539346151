"""Who hangs under whom: folded runs become a forest, with a row for every parent."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dilog.model.fold import varies
from dilog.model.status import is_failed

MAX_DEPTH = 64
BROKEN_LINK = (
    f"Its parent ids form a cycle or nest over {MAX_DEPTH} deep, so it is shown as a top-level run."
)

_DESIGN = ("name", "kind", "target", "item", "workspace", "under", "owner")


def forest(runs: pl.DataFrame) -> pl.DataFrame:
    """Add `_id` (the row number), `_parent` (the parent's `_id`) and `depth`.

    A run that is only mentioned stays if it has children. A parent of which nothing is known
    gets an empty row.
    """
    runs = _without_stand_ins(_under_callers(_by_designs(_by_ledgers(runs))))
    proven = ~pl.col("mention")
    runs = runs.with_row_index("_id").with_columns(_parent=_row_of(runs, "parent_run_id"))
    kept = runs["mention"].not_().to_numpy().copy()
    parents = runs["_parent"].fill_null(runs["_id"]).to_numpy()
    while not kept[ancestors := parents[kept]].all():
        kept[ancestors] = True
    runs = runs if kept.all() else runs.filter(kept)
    absent = (
        runs.filter(pl.col("parent_run_id").is_not_null() & pl.col("_parent").is_null())
        .group_by("system", "scope", run_id="parent_run_id")
        .agg(pl.col("steps_decide").max(), mention=proven.any())
    )
    if absent.height or not kept.all():
        runs = pl.concat([runs.drop("_id", "_parent"), absent], how="diagonal")
        runs = runs.with_row_index("_id")
        runs = runs.with_columns(_parent=_row_of(runs, "parent_run_id"))
    return _with_depth(_inferred_again(runs))


def _row_of(runs: pl.DataFrame, column: str) -> pl.Series:
    """For each run, the row number of the run that `column` names."""
    found = pl.repeat(None, runs.height, dtype=pl.UInt32, eager=True).alias("_row")
    if not runs[column].count():
        return found
    within = [name for name in ("system", "scope") if varies(runs[name])]
    wanted = runs[[*within, column]].lazy().with_row_index("at").drop_nulls(column)
    rows = runs[[*within, "run_id"]].lazy().with_row_index("_row")
    pairs = wanted.join(rows, left_on=[*within, column], right_on=[*within, "run_id"])
    return found.scatter(*pairs.select("at", "_row").sort("at").collect())


def _by_ledgers(runs: pl.DataFrame) -> pl.DataFrame:
    """What an audit log cannot tell does not apply to a run whose own record is there too."""
    if not runs["ledger"].count():
        return runs
    is_logged = pl.col("ledger").is_not_null()
    is_native = is_logged & pl.col("status").is_not_null() & ~pl.col("stand_in").fill_null(False)
    has_failures = (is_failed & pl.col("stand_in")).any().over("system", "scope", "ledger")
    return runs.with_columns(
        steps_decide=pl.col("steps_decide") & ~is_native,
        successes_only=pl.col("successes_only") & ~(is_native | (is_logged & has_failures)),
    )


def _by_designs(runs: pl.DataFrame) -> pl.DataFrame:
    """Give runs what their definitions say, which a tool may keep in other tables."""
    if runs["defined_by"].count():
        rows = _row_of(runs, "defined_by")
        if runs["blueprint"].count():
            blueprints = runs["blueprint"].gather(_row_of(runs, "parent_run_id"))
            planned = runs.select("system", "scope", "run_id", id=blueprints + "/" + runs["place"])
            rows = rows.fill_null(_row_of(planned, "id"))
        runs = runs.with_columns(runs[name].fill_null(runs[name].gather(rows)) for name in _DESIGN)
    is_a_designed_step = pl.all_horizontal(pl.col("place", "defined_by").is_not_null())
    return runs.with_columns(
        name=pl.coalesce("name", "default_name"),
        kind=pl.coalesce("kind", pl.when(is_a_designed_step).then(pl.lit("step"))),
        called_by=pl.coalesce("called_by", pl.format("{}/{}", "parent_run_id", "under")),
    )


def as_designed(column: pl.Series, runs: pl.DataFrame) -> pl.Series:
    """A run without `attributes` or `graph` has its definition's. Other columns are unchanged."""
    if column.name not in ("attributes", "graph") or "defined_by" not in runs:
        return column
    own = pl.int_range(runs.height, dtype=pl.UInt32, eager=True)
    designs = _row_of(runs, "defined_by").fill_null(own)
    return column.gather(designs.zip_with(column.is_null(), own))


def _inferred_again(runs: pl.DataFrame) -> pl.DataFrame:
    if not runs["was_inferred"].any():
        return runs
    has_steps = pl.col("_id").is_in(runs["_parent"].drop_nulls().implode())
    again = (pl.col("was_inferred") & has_steps).fill_null(False)
    return runs.with_columns(
        status=pl.when(~again).then("status"), steps_decide=pl.col("steps_decide") | again
    )


def _under_callers(runs: pl.DataFrame) -> pl.DataFrame:
    if not runs["called_by"].count():
        return runs
    caller = pl.when(_row_of(runs, "called_by").is_not_null()).then("called_by")
    return runs.with_columns(parent_run_id=pl.coalesce(caller, "parent_run_id"))


def _without_stand_ins(runs: pl.DataFrame) -> pl.DataFrame:
    if not runs["stand_in"].any():
        return runs
    stands_in = pl.col("stand_in").fill_null(False)
    has_parent = runs["parent_run_id"].is_not_null()
    if runs["stand_in"].filter(has_parent).all(ignore_nulls=False):
        return runs
    has_native = (~stands_in).any().over("system", "scope", "parent_run_id", "kind")
    return runs.filter(~(stands_in & has_native & has_parent))


def _with_depth(runs: pl.DataFrame) -> pl.DataFrame:
    parents = runs["_parent"].cast(pl.Int64).fill_null(-1).to_numpy()
    depth, top = _climb(parents)
    cut = np.zeros(len(parents), bool)
    cut[top[parents[top] >= 0]] = True  # a climb that ends below a root has ended inside a cycle
    if cut.any():
        depth, _ = _climb(np.where(cut, -1, parents))
    cut |= (depth > 0) & (depth % MAX_DEPTH == 0)
    is_cut = pl.lit(pl.Series(cut))
    return runs.with_columns(
        pl.when(~is_cut).then(pl.col("_parent", "parent_run_id")),
        depth=pl.Series(depth % MAX_DEPTH),
        note=pl.when(is_cut).then(pl.lit(BROKEN_LINK)).otherwise("note"),
    )


def _climb(parents: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each row's distance to its root, and that root, by doubling the stride."""
    depth = (parents >= 0).astype(np.int64)
    top = np.where(parents >= 0, parents, np.arange(len(parents)))
    for _ in range(len(parents).bit_length()):
        further = depth[top]
        if not further.any():
            break
        depth, top = depth + further, top[top]
    return depth, top
