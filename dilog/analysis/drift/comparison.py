"""How one run differs from another: in time, volume and settings."""

import polars as pl

from dilog.analysis.drift.series import MEASURES
from dilog.analysis.drift.where import settings_of
from dilog.model.items import PER_RUN
from dilog.model.schema import happened_at, total

NEARBY_RUNS = 30
_PLACE, _SIDES = ("step", "item"), ("value", "value_right")
_ENOUGH_RUNS, _ALWAYS_NEW, _TOLD, _UNSET = 4, 0.8, 3, "(not set)"


def compared(tree: pl.DataFrame, other: pl.DataFrame, nearby: pl.DataFrame) -> pl.DataFrame:
    """Two runs side by side: the runs themselves, then their steps by size of difference.

    A step that ran several times counts with all its attempts and iterations. `nearby` has runs of
    the same job with their steps, which show how often each setting changes.
    """
    nearby = _from_head(nearby, tree["step"][0])
    tree, other = (_from_head(run, run["step"][0]) for run in (tree, other))
    both = _by_step(tree).join(
        _by_step(other).rename(lambda name: name if name in _PLACE else f"other_{name}"),
        on=_PLACE,
        how="full",
        coalesce=True,
        nulls_equal=True,
    )
    seconds, other_seconds = pl.col("duration_s"), pl.col("other_duration_s")
    is_in_one = pl.col("run_id").is_null() | pl.col("other_run_id").is_null()
    difference = pl.when(is_in_one).then(seconds.fill_null(0) - other_seconds.fill_null(0))
    changed = _changed(tree, other, nearby).join(
        both.filter(~is_in_one), on=_PLACE, how="semi", nulls_equal=True, maintain_order="left"
    )
    told = changed.group_by(_PLACE).agg(
        told=pl.format("{}: {}", "setting", "values").str.join("; ")
    )
    return (
        both.join(told, on=_PLACE, how="left", nulls_equal=True)
        .select(
            pl.when(pl.col("step").is_null()).then(pl.lit(_sentence(changed))).alias("sentence"),
            *(*_PLACE, "status", "other_status", "duration_s", "other_duration_s"),
            difference_s=difference.otherwise(seconds - other_seconds).round(3),
            change_pct=pl.when(other_seconds > 0)
            .then(100 * (seconds / other_seconds - 1))
            .round(1),
            **{n: pl.col(n) for measure in MEASURES for n in (measure, f"other_{measure}")},
            differences=pl.when(pl.col("other_run_id").is_null())
            .then(pl.lit("only in this run"))
            .when(is_in_one)
            .then(pl.lit("only in the other run"))
            .otherwise("told"),
            **{n: pl.col(n) for n in ("run_id", "other_run_id", "scope", "other_scope")},
        )
        .sort(pl.col("step").is_not_null(), -pl.col("difference_s").abs(), *_PLACE, nulls_last=True)
    )


def _from_head(rows: pl.DataFrame, head: str | None) -> pl.DataFrame:
    """Steps named from the step `head` down, so that a called job compares with itself."""
    step, prefix = pl.col("step"), f"{head}/" if head else ""
    is_step = step.ne_missing(head)
    return rows.filter(~is_step | step.str.starts_with(prefix)).with_columns(
        step=pl.when(is_step).then(step.str.strip_prefix(prefix)),
        item=pl.when(is_step).then("item"),
        at=happened_at,
    )


def _by_step(tree: pl.DataFrame) -> pl.DataFrame:
    return tree.group_by(_PLACE).agg(
        pl.col("scope", "run_id").last(),
        pl.col("status").cast(pl.String).last(),
        total(pl.col("duration_s")).alias("duration_s"),
        *(total(pl.when("last_attempt").then(name)).alias(name) for name in MEASURES),
    )


def _settings(rows: pl.DataFrame) -> pl.DataFrame:
    """The `value` of each setting in each run and step, oldest first."""
    run = ("scope", "root_run_id")
    return (
        settings_of(rows, *run, *_PLACE, "at")
        .group_by(*run, *_PLACE, "setting")
        .agg(pl.col("at").min(), pl.col("value").unique().sort().str.join(", "))
        .sort("at", *run)
        .select(*_PLACE, "setting", "value")
    )


def _changed(tree: pl.DataFrame, other: pl.DataFrame, nearby: pl.DataFrame) -> pl.DataFrame:
    """The settings that differ, the steadiest first, without those that are new in every run."""
    key, (value, theirs) = (*_PLACE, "setting"), map(pl.col, _SIDES)
    habits = (
        _settings(nearby)
        .group_by(key)
        .agg(
            change_rate=(value != value.shift()).sum() / pl.len(),
            is_always_new=(pl.len() >= _ENOUGH_RUNS) & (value.n_unique() > _ALWAYS_NEW * pl.len()),
        )
    )
    both = _settings(tree).join(
        _settings(other), on=key, how="full", coalesce=True, nulls_equal=True
    )
    # For where the runs are too few to tell: what looks like an id or a date, then attributes.
    last_among_equals = (
        pl.col("values").str.contains(PER_RUN),
        pl.col("setting").str.starts_with("attribute "),
    )
    return (
        both.filter(value.ne_missing(theirs))
        .join(habits, on=key, how="left", nulls_equal=True)
        .filter(~pl.col("is_always_new").fill_null(False) | value.is_null() | theirs.is_null())
        .with_columns(
            values=pl.format("{} against {}", *(_cut(side) for side in (value, theirs))),
        )
        .sort("change_rate", *last_among_equals, *key)
    )


def _cut(value: pl.Expr) -> pl.Expr:
    """A loop can give one setting thousands of values."""
    return value.str.replace(r"^((?:[^,]*, ){5})(?s:.+)", "${1}…").fill_null(_UNSET)


def _sentence(changed: pl.DataFrame) -> str:
    distinct = changed.unique(["setting", "values"], keep="first", maintain_order=True)
    if distinct.is_empty():
        return "No setting differs, other than those that differ in every run."
    sides = (pl.col(side).str.replace(r"(?s)^(.{80}).+", "${1}…") for side in _SIDES)
    values = pl.format("{} against {}", *(side.fill_null(_UNSET) for side in sides))
    told = pl.format("{}{}: {}", "setting", (" in " + pl.col("step")).fill_null(""), values)
    more = f"; and {distinct.height - _TOLD:,} more" * (distinct.height > _TOLD)
    return f"What differs: {distinct.head(_TOLD).select(told.str.join('; ')).item()}{more}."
