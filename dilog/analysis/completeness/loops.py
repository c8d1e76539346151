"""Items that a loop usually works on, and left out."""

import polars as pl

from dilog.analysis.completeness.spells import is_overlong
from dilog.analysis.runs.keys import among, begins, key_of, root_key
from dilog.model.schema import JOB, happened_at
from dilog.model.status import is_failed, is_succeeded
from dilog.wording.expressions import spelled_names

_FEWEST_ITEMS, _STREAK, _MANY_RUNS = 2, 3, 14
_HABIT_TIMES, _HABIT_RATE = 2, 0.04
_turn = pl.col("turn")


def missing_items(table: pl.LazyFrame, accepted: pl.DataFrame) -> pl.DataFrame:
    """A row per run whose loop left something out, newest first.

    An item is expected after three runs in a row, unless it often comes and goes, and until its
    absence is `accepted`. A step that was skipped counts as left out, and one that failed does not.
    `absences` has each missing `item`, `since` when, and whether that `is_ongoing`.
    """
    steps = (
        table.filter(pl.col("item").is_not_null(), pl.col("depth") > 0, ~pl.col("is_debug"))
        .filter(pl.col("status") != "skipped")
        .select("step", "item", "depth", loop=key_of(*JOB, "step"), root=root_key)
        .collect()
    )
    items = pl.col("items")
    is_loop = (items.median() >= _FEWEST_ITEMS) | ((items >= _FEWEST_ITEMS).sum() >= _MANY_RUNS)
    loops = steps.group_by("loop", "root").agg(items=pl.len()).filter(is_loop.over("loop"))
    steps = steps.join(loops.select("loop").unique(), on="loop", how="semi")
    names = steps.unique("loop").select("loop", "step", "depth")
    turns = _turns(table, names, loops)
    seen = steps.join(turns.select("loop", "root", "turn"), on=["loop", "root"])
    seen = seen.select("loop", "item", "turn", member=key_of("loop", "item")).unique(
        ["member", "turn"]
    )
    present = seen.group_by("loop", "turn").agg(present=pl.len().cast(pl.Int64))
    missing = pl.col("missing")
    return (
        _unaccepted(_absences(seen, turns), turns, accepted)
        .sort("item")
        .select("loop", "item", "since", "is_ongoing", turn=pl.int_ranges("away", "back"))
        .explode("turn", empty_as_null=False)
        .group_by("loop", "turn")
        .agg(missing="item", absences=pl.struct("item", "since", "is_ongoing"))
        .join(turns, on=["loop", "turn"])
        .join(present, on=["loop", "turn"])
        .with_columns(expected=pl.col("present") + missing.list.len())
        # The steps of a pipeline that the loop calls all miss the same items.
        .sort("depth", "step")
        .unique(["root", "missing"], keep="first")
        .sort("started_at", "run_id", "step", descending=True)
        .select(
            *("started_at", *JOB, "step", "present", "expected", "missing"),
            pl.format(
                "{} of {} items; missing: {}.", "present", "expected", spelled_names(missing)
            ).alias("detail"),
            *("is_latest", "status", "run_id", "environment", "application", "absences"),
        )
    )


def by_item(gaps: pl.DataFrame, table: pl.LazyFrame) -> pl.DataFrame:
    """From `missing_items`, a row per absence of an item, those that last first.

    It has the item's last success in that job before the absence, and the run that first lacked it.
    """
    absence = (*JOB, "item", "since")
    absences = (
        gaps.select(*JOB, "step", "run_id", "absences")
        .explode("absences")
        .unnest("absences")
        .group_by(absence)
        .agg(pl.col("step", "is_ongoing", "run_id").last(), runs=pl.col("run_id").n_unique())
    )
    loaded = table.filter(
        is_succeeded, ~pl.col("is_debug"), among(pl.col("item"), absences["item"])
    )
    loads = loaded.select(
        *JOB,
        "item",
        last_loaded_at=pl.coalesce("ended_at", happened_at),
        last_loaded_run_id="run_id",
    ).collect()
    # While it is still left out, a load by hand is its last. Afterwards, it is back.
    before = (
        absences.join(loads, on=[*JOB, "item"], nulls_equal=True)
        .filter(pl.col("is_ongoing") | (pl.col("last_loaded_at") < pl.col("since")))
        .sort("last_loaded_at")
        .unique(absence, keep="last")
        .select(*absence, "last_loaded_at", "last_loaded_run_id")
    )
    return absences.join(before, on=absence, how="left", nulls_equal=True).sort(
        "is_ongoing", "since", "item", descending=[True, True, False]
    )


def _turns(table: pl.LazyFrame, names: pl.DataFrame, loops: pl.DataFrame) -> pl.DataFrame:
    """The finished, whole runs of each loop, numbered in order."""
    runs = (
        table.filter(pl.col("depth") == 0, is_succeeded | is_failed)
        .filter(~pl.col("is_partial"), ~pl.col("provisional"), pl.col("rerun_of").is_null())
        .select(
            *JOB, "run_id", "status", "environment", "application",
            root=root_key, started_at=happened_at,
        )
        .filter(among(pl.col("root"), loops["root"]))
        .collect()
    )  # fmt: skip
    pause, items = pl.col("started_at").diff(), pl.col("items")
    # A run by hand for a few tables, soon after the regular one, is not a turn.
    is_extra = (pause < pause.median() * 0.75) & (items < items.median() / 2)
    return (
        loops.join(runs, on="root")
        .join(names, on="loop")
        .sort("started_at", "run_id")
        .filter(~is_extra.over("loop").fill_null(False))
        .with_columns(turn=pl.int_range(pl.len()).over("loop"))
        .with_columns(is_latest=_turn == _turn.max().over("loop"))
    )


def _absences(seen: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """`loop` and `item`, the turn from which it was `away`, and that at which it was `back`."""
    last, back = pl.col("last"), pl.col("back")
    streaks = (
        seen.sort("member", "turn")
        .group_by(streak=(begins("member") | (_turn.diff() != 1)).cum_sum())
        .agg(pl.col("loop", "member", "item").first(), first=_turn.min(), last=_turn.max())
        .join(turns.group_by("loop").agg(turns=pl.len().cast(pl.Int64)), on="loop")
        .sort("streak")
        .with_columns(back=pl.coalesce(pl.col("first").shift(-1).over("member"), "turns"))
        .filter(back > last + 1)
    )

    def is_often(times: pl.Expr) -> pl.Expr:
        return (times > _HABIT_TIMES) & (times > _HABIT_RATE * pl.col("turns"))

    is_ongoing, length, times = back == pl.col("turns"), back - last - 1, pl.len().over("member")
    is_much_away = length.filter(~is_ongoing).sum().over("member") > pl.col("turns") / 4
    comes_and_goes = is_often(times) | ((times > _HABIT_TIMES) & is_much_away)
    is_habit = comes_and_goes & ~is_overlong(length, "member")
    # Where new items keep taking the place of old ones, as days do, that is how the loop works.
    arrivals = pl.when(pl.col("first") > 0).then("first")
    changes = (turn.filter(is_ongoing).drop_nulls().n_unique() for turn in (arrivals, last))
    is_turnover = is_ongoing & is_often(pl.min_horizontal(changes).over("loop"))
    was_regular = comes_and_goes | (last - pl.col("first") + 1 >= _STREAK)
    return streaks.filter(~is_habit, ~is_turnover, was_regular).select(
        "loop", "item", "back", away=last + 1, is_ongoing=is_ongoing
    )


def _unaccepted(
    absences: pl.DataFrame, turns: pl.DataFrame, accepted: pl.DataFrame
) -> pl.DataFrame:
    """Add `since`, and drop the absences that were going on when a person accepted them."""
    starts = turns.select("loop", *JOB, away="turn", since="started_at")
    ends = turns.select("loop", back="turn", until="started_at")
    absences = absences.join(starts, on=["loop", "away"]).join(
        ends, on=["loop", "back"], how="left"
    )
    # All steps of a job that work on an item miss it together, so the step does not matter.
    decided = accepted.drop_nulls("item").group_by(*JOB, "item").agg(pl.max("decided_at"))
    at = pl.col("decided_at")
    is_accepted = (pl.col("since") <= at) & (pl.col("until") > at).fill_null(True)
    absences = absences.join(decided, on=[*JOB, "item"], how="left", nulls_equal=True)
    return absences.filter(~is_accepted.fill_null(False))
