"""The roll-up: parents take figures and outcomes from their steps, steps take names from above."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from dilog.model.aliases import with_aliases_merged
from dilog.model.attempts import with_last_attempt
from dilog.model.datasets import with_those_of_parameters
from dilog.model.family import as_designed, forest
from dilog.model.fold import fold, varies
from dilog.model.identity import identified
from dilog.model.items import TABLE_PARAMETERS, named_item, with_items
from dilog.model.owners import with_owners_tidied
from dilog.model.parts import with_parts_summed
from dilog.model.schema import (
    FACTS,
    HINTS,
    KEY,
    LINEAGE,
    MAPS,
    RUNS,
    TIME,
    VOLUMES,
    complete,
    happened_at,
    total,
)
from dilog.model.status import STATUS, is_failed, is_finished, is_succeeded
from dilog.model.undated import with_dates

VERSION = 2
"""Raise it when the same observations give another table: stores then derive theirs again."""

UNNAMED = "(unnamed)"

_PASSED_THROUGH = (
    *("task_key", "run_name", "source_status", "rerun_of", "scheduled_at", "next_scheduled_at"),
    *("queue_s", "first_byte_s", "transfer_s", "declared_s", "billing_units", "billing_unit"),
    *("source", "trigger", "runtime", "parallelism", "shared_id", "cost", "cost_unit"),
    *LINEAGE,
)
_FOLDED = {
    name: dtype
    for name, dtype in {**dict.fromkeys(KEY, pl.String()), **FACTS, **HINTS}.items()
    if name not in (*MAPS, *_PASSED_THROUGH)
} | {"last_seen_at": TIME}
_FLAGS = ("is_job", "is_container", "is_debug", "is_partial", "successes_only", "steps_decide")
_INHERITED = ("workspace", "application")
_FROM_STEPS = (*_INHERITED, "file", "last_log_at", "last_seen_at")
_BELOW = {
    **{f"_{name}": _FOLDED[name] for name in (*VOLUMES, *_FROM_STEPS, "first_log_at")},
    **dict.fromkeys(("_id", "_steps", "_first_fault"), pl.UInt32()),
    **dict.fromkeys(("_succeeded", "_failed"), pl.Int64()),
    **dict.fromkeys(("steps_started_at", "steps_ended_at", "_first_fault_at"), TIME),
    "_work_s": pl.Float64(),
    "_owner": pl.String(),
    "_worst": STATUS,
    "_any_unfinished": pl.Boolean(),
}

_last = pl.col("last_attempt")
_is_parent = pl.col("_steps").is_not_null()
_is_leaf = ~_is_parent & ~pl.col("is_container")


def run_table(observations: pl.DataFrame, editions: pl.DataFrame | None = None) -> pl.DataFrame:
    """Fold observations and roll them up: one row per attempt of a run, oldest first.

    A column `chunk` gives the order in which files arrived, and `editions` which overwrote which.
    """
    if observations.is_empty():
        return pl.DataFrame(schema=RUNS)
    observations = with_owners_tidied(observations)
    runs, merge_maps = fold(
        with_parts_summed(with_aliases_merged(identified(with_dates(observations), editions)))
    )
    del observations
    runs = _with_items_of_retried_steps(runs, merge_maps)
    # Moving columns around is slow, so those that the roll-up has no use for wait for its end.
    waiting = runs.select(name for name in _PASSED_THROUGH if name in runs)
    designs = runs.select(name for name in (*KEY, "defined_by") if name in runs)
    with ThreadPoolExecutor(1) as pool:
        maps = pool.submit(merge_maps)
        del merge_maps  # and with it, once they are merged, the observations' maps
        runs = _rolled_up(_whole(complete(runs.lazy(), _FOLDED).with_row_index("_folded")))
        rest = (as_designed(column, designs) for column in (*waiting, *maps.result()))
        runs = runs.hstack([column.gather(runs["_folded"]) for column in rest])
    # Polars divides one row and many in different ways, and the last bit must not depend on that.
    seconds = pl.selectors.ends_with("_s").round(6)
    runs = _whole(complete(runs.lazy(), RUNS).with_columns(seconds))
    return with_those_of_parameters(with_items(runs, TABLE_PARAMETERS))


def _with_items_of_retried_steps(
    runs: pl.DataFrame, merge_maps: Callable[..., list[pl.Series]]
) -> pl.DataFrame:
    """A retry repeats a step that worked on the same table, so these items cannot wait."""
    if not {"attempt", "parent_run_id"} <= set(runs.columns):
        return runs
    parents = runs["parent_run_id"]
    rows = parents.is_in(parents.filter(runs["attempt"] > 1).implode()).arg_true()
    parameters = (
        [column for column in merge_maps(rows) if column.name == "parameters"] if len(rows) else []
    )
    if not parameters:
        return runs
    item = pl.coalesce(named_item(parameters[0], TABLE_PARAMETERS), pl.col("^item$"))
    return runs.hstack(parameters).with_columns(item=item).drop("parameters")


def _whole(rows: pl.LazyFrame) -> pl.DataFrame:
    """Most columns are empty in any one format, and this engine spends no memory on those."""
    return rows.collect(engine="in-memory")


def _rolled_up(runs: pl.DataFrame) -> pl.DataFrame:
    runs = with_last_attempt(forest(runs))
    runs = runs.with_columns(
        pl.col(_FLAGS).fill_null(False), pl.col("status").fill_null(pl.lit("unknown", STATUS))
    )
    if runs.is_empty():
        return runs.select("_folded")
    levels: list[pl.DataFrame] = []
    below = pl.LazyFrame(schema=_BELOW)
    for _, level in sorted(runs.partition_by("depth", as_dict=True).items(), reverse=True):
        levels.insert(0, _whole(_with_faults(_settled(level.lazy().join(below, "_id", "left")))))
        below = _summed(levels[0].lazy())
    return in_run_order(_with_errors(_named_from_above(levels)))


def in_run_order(runs: pl.DataFrame) -> pl.DataFrame:
    """Oldest first. Most columns are empty in any one format, and need not be moved."""
    ties = (name for name in ("depth", *KEY) if runs.height and varies(runs[name]))
    order = runs.select(pl.arg_sort_by(happened_at, *ties)).to_series()
    return runs.with_columns(runs[[column.name for column in runs if column.count()]][order])


def _summed(steps: pl.LazyFrame) -> pl.LazyFrame:
    """What each parent learns from its settled children: the columns of `_BELOW`."""
    counted = pl.when(_last & ~(pl.col("is_container") & ~_is_parent))
    outcome = pl.when(is_finished).then("status").otherwise(pl.lit("running", STATUS))
    failures = pl.max_horizontal("steps_failed", pl.col("is_fault").cast(pl.Int64))
    owner = pl.col("owner")
    first_fault = (
        steps.filter(_last & pl.col("_fault").is_not_null())
        .sort("_fault_at", "run_id", nulls_last=True)
        .group_by(_id="_parent")
        .agg(_first_fault=pl.col("_fault").first(), _first_fault_at=pl.col("_fault_at").first())
    )
    return (
        steps.group_by(_id="_parent")
        .agg(
            *(total(counted.then(name)).alias(f"_{name}") for name in VOLUMES),
            *(pl.col(name).max().alias(f"_{name}") for name in _FROM_STEPS),
            _steps=pl.len(),
            _owner=pl.when(owner.null_count() == 0, owner.min() == owner.max()).then(owner.min()),
            _work_s=total(pl.col("work_s").round(6)),
            _succeeded=((pl.col("steps_succeeded") + (_is_leaf & is_succeeded)) * _last).sum(),
            _failed=(failures * _last).sum(),
            _worst=pl.when(_last).then(outcome).max(),
            _any_unfinished=(_last & ~is_finished).any(),
            _first_log_at=pl.col("first_log_at").min(),
            steps_started_at=pl.col("started_at").min(),
            steps_ended_at=pl.col("ended_at").max(),
        )
        .join(first_fault, on="_id", how="left")
    )


def _settled(level: pl.LazyFrame) -> pl.LazyFrame:
    """Fill in what the tool did not say from what the steps did."""
    may_decide = pl.col("awaits_end").ne_missing(True) | (pl.col("_worst") == "failed")
    decided = pl.col("steps_decide") & _is_parent & ~is_finished & may_decide.fill_null(False)
    waits = pl.col("_any_unfinished") & (pl.col("_worst") != "failed")
    outcome = pl.when(waits).then(pl.lit("running", STATUS)).otherwise("_worst")
    length = pl.duration(
        microseconds=(pl.col("duration_s") * 1e6).round().cast(pl.Int64, strict=False)
    )
    is_over = is_finished | ((pl.col("status") == "unknown") & ~pl.col("_any_unfinished"))
    start = pl.coalesce(
        "started_at",
        pl.col("ended_at") - length,
        pl.min_horizontal("first_log_at", "steps_started_at"),
    )
    logs_its_end = is_finished & ~pl.col("status_inferred") & pl.col("first_log_at").is_not_null()
    last_sign = (
        pl.when(_is_parent & logs_its_end)
        .then(pl.max_horizontal("last_seen_at", "steps_ended_at"))
        .when(_is_parent)
        .then(pl.max_horizontal("last_log_at", "steps_ended_at"))
        .when(pl.col("first_log_at").is_not_null())
        .then(pl.max_horizontal("last_log_at", "last_seen_at"))
    )
    end = pl.coalesce("ended_at", pl.col("started_at") + length, pl.when(is_over).then(last_sign))
    elapsed = (pl.col("ended_at") - pl.col("started_at")).dt.total_microseconds() / 1e6
    changes = pl.col("rows_inserted", "rows_updated")
    changed = pl.when(pl.any_horizontal(changes.is_not_null())).then(pl.sum_horizontal(changes))
    return (
        level.with_columns(rows_written=pl.coalesce("rows_written", changed))
        .with_columns(
            *(pl.coalesce(name, f"_{name}") for name in (*VOLUMES, *_INHERITED, "file")),
            status=pl.when(decided).then(outcome).otherwise("status"),
            status_inferred=decided,
            owner=pl.coalesce("owner", pl.when("steps_decide").then("_owner")),
            kind=pl.coalesce("kind", pl.when(_is_parent).then(pl.lit("pipeline"))),
            is_job=pl.col("is_job")
            | (pl.col("depth") == 0)
            | (pl.col("kind").is_null() & _is_parent),
            is_leaf=_is_leaf,
            first_log_at=pl.min_horizontal("first_log_at", "_first_log_at"),
            last_log_at=pl.max_horizontal("last_log_at", "_last_log_at"),
            last_seen_at=pl.max_horizontal("last_seen_at", "_last_seen_at"),
            steps_succeeded=pl.col("_succeeded").fill_null(0),
            steps_failed=pl.col("_failed").fill_null(0),
        )
        .with_columns(started_at=start)
        .with_columns(ended_at=end)
        .with_columns(duration_s=pl.coalesce("duration_s", pl.when(elapsed >= 0).then(elapsed)))
        .with_columns(work_s=pl.when(_is_leaf).then("duration_s").otherwise("_work_s"))
    )


def _with_faults(level: pl.LazyFrame) -> pl.LazyFrame:
    """Mark the one row at which each failure counts: the deepest that is known to have failed."""
    failed_itself = is_failed & (pl.col("steps_failed") == 0)
    is_wrapper = pl.col("is_container") & pl.col("_parent").is_not_null()
    explains = _last & ((failed_itself & ~is_wrapper) | (pl.col("steps_failed") > 0))
    # Of containers that failed one inside the other, the innermost ended first.
    wrappers = (
        level.filter(failed_itself & is_wrapper)
        .join(level.filter(explains), on="_parent", how="anti")
        .sort("ended_at", "run_id", nulls_last=True)
        .group_by("_parent")
        .agg(pl.col("_id").first(), _stands_for_leaf=pl.lit(True))
        .drop("_parent")
    )
    is_fault = (failed_itself & ~is_wrapper) | pl.col("_stands_for_leaf").is_not_null()
    return level.join(wrappers, on="_id", how="left").with_columns(
        is_fault=is_fault,
        _fault=pl.when(is_fault).then("_id").otherwise("_first_fault"),
        _fault_at=pl.when(is_fault)
        .then(pl.coalesce("ended_at", "last_seen_at"))
        .otherwise("_first_fault_at"),
    )


def _named_from_above(levels: list[pl.DataFrame]) -> pl.DataFrame:
    """Give every run its job and its path below it. `levels` starts with the top-level runs."""
    name, no_text = pl.col("name").fill_null(UNNAMED), pl.lit(None, pl.String)
    named = [levels[0].with_columns(job=name, step=no_text, root_run_id="run_id")]
    handed_down = ("job", "step", "root_run_id", "name", "owner", *_INHERITED)
    flags = ("is_debug", "successes_only")
    for level in levels[1:]:
        above = named[-1].select(pl.col(*handed_down, *flags).name.prefix("_above_"), _parent="_id")
        named.append(
            level.join(above, on="_parent", how="left").with_columns(
                *(pl.coalesce(f"_above_{column}", column).alias(column) for column in _INHERITED),
                *(pl.col(flag) | pl.col(f"_above_{flag}") for flag in flags),
                owner=pl.coalesce("owner", "_above_owner"),
                job="_above_job",
                root_run_id="_above_root_run_id",
                parent_name="_above_name",
                step=pl.concat_str("_above_step", name, separator="/", ignore_nulls=True),
            )
        )
    kept = [*RUNS, "error_hint", "_id", "_folded", "_first_fault"]
    return pl.concat(
        [level.select(pl.selectors.by_name(kept, require_all=False)) for level in named],
        how="diagonal",
    )


def _with_errors(runs: pl.DataFrame) -> pl.DataFrame:
    """A parent shows the error of the step that failed first; a success shows none of its own."""
    runs = runs.with_columns(
        error_code=pl.when(~is_succeeded).then("error_code"),
        error_message=pl.when(~is_succeeded).then(
            pl.coalesce("error_message", pl.when(is_failed).then("error_hint"))
        ),
    )
    faults = runs.filter("is_fault").select(
        _first_fault="_id",
        failed_step="step",
        failed_run_id="run_id",
        _code="error_code",
        _message="error_message",
    )
    return runs.join(faults, on="_first_fault", how="left").with_columns(
        error_code=pl.coalesce("_code", "error_code"),
        error_message=pl.coalesce("_message", "error_message"),
    )
