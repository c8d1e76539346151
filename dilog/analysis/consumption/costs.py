"""What runs cost, and how much of that was wasted. docs/consumption.md has the rules.

A *charge* is one amount that counts: a run's or step's cost, its priced units, or a run's hours.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from dilog.analysis.consumption.prices import HOUR, Prices
from dilog.analysis.drift.ranking import Drift
from dilog.analysis.runs.keys import among, key_of, parent_key, run_key, series_key
from dilog.model.costs import CREDITS, currency_name
from dilog.model.schema import JOB, happened_at, total

WASTES = ("failed_cost", "retry_cost", "slowdown_cost")
SLOW = ("slower", "slow_lately")

_amount, _key, _above = pl.col("amount"), pl.col("key"), pl.col("above")
_is_lost = pl.col("status").is_in(["failed", "cancelled"])
_OF_VOLUME = r"(?i)\b[kmgtp]i?b\b|byte|row"


@dataclass(frozen=True)
class Charges:
    """`rows` has each `amount`, null if it has no price, and the `head` run that it is under."""

    rows: pl.DataFrame
    currency: str | None

    def without_price(self) -> list[str]:
        """The units and currencies that were billed and have no price."""
        return self.rows.filter(_amount.is_null())["unit"].drop_nulls().unique().sort().to_list()


def currency_of(table: pl.LazyFrame, prices: Prices) -> str | None:
    """That of the settings, else the commonest in the logs. Credits are the last resort."""
    if prices.currency:
        return prices.currency
    units = table.filter(pl.col("cost").is_not_null()).group_by("cost_unit").len().collect()
    named = units.sort("len", "cost_unit", descending=True)["cost_unit"].drop_nulls()
    money = [currency_name(unit) for unit in named if unit != CREDITS]
    has_only_credits = units["cost_unit"].to_list() == [CREDITS] and not prices.amounts
    return money[0] if money else CREDITS if has_only_credits else None


def charges(table: pl.LazyFrame, prices: Prices, currency: str | None) -> Charges:
    """The charges of some runs and all their steps. A head is a run whose parent is not there."""
    rows = table.select(
        *("system", "owner", "status", "last_attempt", "duration_s", "work_s", "is_leaf"),
        *("cost", "cost_unit", "billing_units", "billing_unit"),
        run_key,
        series=series_key,
        parent=pl.when(pl.col("depth") > 0).then(parent_key),
        delivery=pl.when(depth=0).then(key_of(*JOB, "item")),
        is_repeat=(pl.col("attempt") > 1) | pl.col("rerun_of").is_not_null(),
    ).collect()
    rows = rows.with_columns(_priced(rows, prices, currency))
    parents = rows.filter(~pl.col("is_leaf")).select(above="key", parent="parent")
    is_head = ~among(pl.col("parent"), parents["above"]).fill_null(False)
    heads = _heads(rows.filter(is_head))

    billed = rows.filter(pl.any_horizontal(pl.col("cost", "billing_units").is_not_null()))
    line = _ancestors(billed, parents)
    billed = (
        billed.filter(~among(_key, _covered(billed, line)))
        .join(line.filter(among(_above, heads["head"])), on="key", how="left")
        .with_columns(head=pl.coalesce(_above, _key))
    )
    by_hour = (
        rows.filter(is_head, ~among(_key, billed.drop_nulls("amount")["head"]))
        .with_columns(
            amount=pl.col("duration_s") / 3600 * _price(rows, prices, pl.lit(HOUR)),
            unit=pl.lit(None, pl.String),
            head=_key,
        )
        .filter(_amount.is_not_null() | (pl.col("status") != "skipped"))
    )
    billed = billed.filter(~among(pl.col("head"), by_hour.drop_nulls("amount")["head"]))
    by_hour = by_hour.filter(_amount.is_not_null() | ~among(_key, billed["head"]))
    found = pl.concat([billed.select(by_hour.columns), by_hour]).join(heads, on="head")
    return Charges(_with_waste(found, rows, parents, line), currency)


def _price(rows: pl.DataFrame, prices: Prices, unit: pl.Expr) -> pl.Expr:
    kinds = rows.select("system", unit=unit).unique().with_columns(key_of("system", "unit"))
    amounts = [prices.of_unit(system, name) for system, name, _ in kinds.rows()]
    known = kinds["key"], pl.Series(amounts, dtype=pl.Float64)
    return key_of("system", unit).replace_strict(*known, default=None, return_dtype=pl.Float64)


def _priced(rows: pl.DataFrame, prices: Prices, currency: str | None) -> list[pl.Expr]:
    """A cost in the history's currency stands. Any other, like a billing unit, needs a price."""
    named, cost = pl.col("cost_unit"), pl.col("cost")
    same = [u for u in rows["cost_unit"].drop_nulls().unique() if currency_name(u) == currency]
    rate = pl.when(named.is_null() | named.is_in(same)).then(1.0)
    of_cost = cost * rate.otherwise(_price(rows, prices, named))
    of_units = pl.col("billing_units") * _price(rows, prices, pl.col("billing_unit"))
    is_cost = of_cost.is_not_null() | (cost.is_not_null() & of_units.is_null())
    return [
        pl.coalesce(of_cost, of_units).alias("amount"),
        pl.when(is_cost).then(named).otherwise("billing_unit").alias("unit"),
        is_cost.alias("is_cost"),
    ]


def _heads(heads: pl.DataFrame) -> pl.DataFrame:
    was_repeated = pl.col("is_repeat").shift(-1).over("delivery") & pl.col("delivery").is_not_null()
    return heads.select(
        head=_key,
        # What a model of dbt has built stays, whatever becomes of the others.
        head_failed=_is_lost & (pl.col("system") != "dbt"),
        head_repeated=(_is_lost & was_repeated).fill_null(False),
    )


def _ancestors(rows: pl.DataFrame, parents: pl.DataFrame) -> pl.DataFrame:
    """A row per `key` and run `above` it, at any height."""
    found = [rows.select("key", above="parent").join(parents, on="above")]
    while found[-1].height:
        found.append(found[-1].select("key", above="parent").join(parents, on="above"))
    return pl.concat(found).drop("parent")


def _covered(billed: pl.DataFrame, line: pl.DataFrame) -> pl.Series:
    """The steps whose amount is already in that of a run above them."""
    facts = billed.select("key", "is_cost", "unit", "amount")
    is_alike = pl.col("unit").eq_missing(pl.col("unit_above"))
    return (
        line.join(facts.filter(_amount > 0), left_on="above", right_on="key")
        .select("key", unit_above="unit", is_cost_above="is_cost")
        .join(facts, on="key")
        .filter(pl.any_horizontal("is_cost", "is_cost_above", is_alike))["key"]
    )


def _with_waste(
    found: pl.DataFrame, rows: pl.DataFrame, parents: pl.DataFrame, line: pl.DataFrame
) -> pl.DataFrame:
    """An attempt that was repeated is a retry's waste; what else failed is a failure's."""
    replaced = rows.filter(~pl.col("last_attempt"))
    within = line.filter(among(_above, replaced["key"]))["key"]
    below = (
        _ancestors(replaced, parents)
        .join(replaced.select("key", "work_s"), on="key")
        .group_by(key=_above)
        .agg(retried_s=pl.col("work_s").sum())
    )
    is_failed = _is_lost | pl.col("head_failed")
    is_retried = (
        ~pl.col("last_attempt") | among(_key, within) | (is_failed & pl.col("head_repeated"))
    )
    of_steps = (pl.col("retried_s") / pl.col("work_s")).fill_nan(0).fill_null(0).clip(0, 1)
    retried = pl.when(is_retried).then(1.0).otherwise(of_steps)
    return found.join(below, on="key", how="left").select(
        *("key", "head", "series", "owner", "amount", "unit"),
        failed_cost=_amount * (1 - retried) * is_failed,
        retry_cost=_amount * retried,
    )


def slowed(family: pl.DataFrame, drift: Drift) -> pl.DataFrame:
    """For each run of a slower series: whether it `is_after` the change, and the `lost` share."""
    series = drift.verdicts.filter(pl.col("verdict").is_in(SLOW))
    runs = drift.runs.join(series.select("series", "verdict", "since", "before_s"), on="series")
    usual = (
        pl.when(verdict="slower")
        .then((-pl.col("drift").cast(pl.Float64)).exp())
        .otherwise(pl.col("before_s") / pl.col("duration_s"))
    )
    return runs.select(
        key=family.select(run_key).to_series().gather(runs["row"]),
        is_after=pl.col("at") >= pl.col("since"),
        lost=(1 - usual).fill_nan(0).clip(0, 1),
    )


def with_slowdowns(rows: pl.DataFrame, slow: pl.DataFrame) -> pl.DataFrame:
    """The lost share of what is not wasted already, but no more than the amount has risen."""
    rest = _amount - pl.col("failed_cost") - pl.col("retry_cost")
    risen = rest - _amount.filter(~pl.col("is_after")).median().over("series")
    is_by_time = ~pl.col("unit").str.contains(_OF_VOLUME).fill_null(False)
    lost = pl.min_horizontal(rest * pl.col("lost"), risen).clip(0)
    of_slow = rows.join(slow, on="key").select(
        "key", slowdown_cost=pl.when("is_after", is_by_time).then(lost)
    )
    return rows.join(of_slow, on="key", how="left").with_columns(
        slowdown_cost=pl.when(_amount.is_not_null()).then(pl.col("slowdown_cost").fill_null(0))
    )


def under(rows: pl.DataFrame, heads: pl.LazyFrame) -> pl.LazyFrame:
    """The charges of these runs, each with its run's names and time."""
    names = (*JOB, "environment", "application", "trigger")
    return rows.lazy().join(heads.select(*names, head=run_key, at=happened_at), on="head")


def totals(rows: pl.LazyFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The `cost` and wastes of each group of charges; null, not 0, where nothing has a price."""
    sums = {
        "cost": total(_amount),
        **{name: total(pl.col(name)) for name in WASTES if name in rows.collect_schema()},
        "runs": pl.col("head").n_unique(),
        "unpriced_runs": pl.col("head").filter(_amount.is_null()).n_unique(),
    }
    found = rows.group_by(keys).agg(**sums) if keys else rows.select(**sums)
    # The last bits of a sum depend on its order.
    return found.with_columns(pl.col(pl.Float64).round(9)).collect()


def compared(found: pl.DataFrame, before: pl.DataFrame | None, keys: Sequence[str]) -> pl.DataFrame:
    """Add `cost_before` and its `change_pct`. A group without runs in a period cost 0 in it."""
    cost, earlier = pl.col("cost"), pl.col("cost_before")
    if before is None:
        found = found.with_columns(cost_before=pl.lit(None, pl.Float64))
    else:
        before = before.select(*keys, cost_before="cost", runs_before="runs")
        found = joined(found, before, keys).with_columns(pl.col("^runs.*$").fill_null(0))
        found = found.with_columns(
            pl.when(runs=0).then(0.0).otherwise(pl.col("cost", *WASTES)).name.keep(),
            pl.col("unpriced_runs").fill_null(0),
            cost_before=pl.when(runs_before=0).then(0.0).otherwise(earlier),
        )
    return found.with_columns(
        change_pct=pl.when(earlier > 0).then(100 * (cost / earlier - 1)),
        wasted_cost=pl.sum_horizontal(WASTES, ignore_nulls=False).round(9),
    )


def joined(one: pl.DataFrame, other: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The groups of either. Without keys, each frame is one row."""
    if not keys:
        return one.hstack(other)
    return one.join(
        other, on=keys, how="full", coalesce=True, nulls_equal=True, maintain_order="left_right"
    )
