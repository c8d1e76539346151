"""What the runs used, and what that cost."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from dilog.analysis import consumption
from dilog.analysis.consumption import BILLED, GROUPS, costs, fitting_period
from dilog.analysis.consumption.costs import WASTES, Charges
from dilog.analysis.consumption.prices import Prices
from dilog.analysis.runs.keys import among, job_key, root_key
from dilog.analysis.runs.search import Filters, select_runs
from dilog.history.drift import DriftQuestions
from dilog.history.lookups import extent, names
from dilog.model.moments import start_before
from dilog.model.schema import TIME
from dilog.wording.words import counted, listed

__all__ = ["BILLED", "GROUPS", "WASTES", "ConsumptionQuestions", "fitting_period"]

By = str | Iterable[str] | None
_at = pl.col("at")
# The share of an earlier period that the logs must cover to compare with it.
_COVERED = 0.85
_MONEY = ("cost", "cost_before", "change_pct", "wasted_cost", *WASTES)


class ConsumptionQuestions(DriftQuestions):
    """Time, volume, billing units, money and concurrency."""

    def consumption(
        self, by: By = "job", *, period: str | None = None, timezone: str | None = None
    ) -> pl.DataFrame:
        """Runs, hours, rows, bytes, a `billed_` column for each billing unit, and any `cost`.

        `by` takes `system`, `environment`, `workspace`, `application`, `job`, `owner`, `trigger`,
        several of them or None; `period` takes `hour`, `day`, `week`, `month` or `year`, in
        `timezone`, by default the one for display.
        """
        keys, zone = consumption.keys_of(by, period), timezone or self.settings.display_timezone
        runs, steps = self._counted_once(self.filters), Filters(job=self.filters.job)
        found = consumption.consumption(runs, steps.apply(self.table), keys, period, zone)
        if not self._has_money():
            return found
        charges = self._charges()
        spent = _totals(self._spent(charges.rows), self.filters, keys, period, zone)
        spent = spent.select(*keys, "cost", "unpriced_runs")
        return costs.joined(found, spent, keys).with_columns(
            pl.col("runs", "unpriced_runs").fill_null(0),
            currency=pl.lit(charges.currency, pl.String),
        )

    def costs(
        self, by: By = "job", *, period: str | None = None, timezone: str | None = None
    ) -> pl.DataFrame:
        """The `cost` of each group, the largest first. Empty without `[prices]` or a cost column.

        `wasted_cost` is the sum of `failed_cost`, `retry_cost` and `slowdown_cost`. `cost_before`
        is that of the same part of the `period` before, or else of as long a time before `since`.
        `unpriced_runs` are not in the cost, or not wholly. The arguments are as for `consumption`.
        """
        keys, zone = consumption.keys_of(by, period), timezone or self.settings.display_timezone
        charges, since = self._charges_with_slowdowns(), self.filters.since
        spent, end = self._spent(charges.rows), min(self.filters.until or self.now, self.now)
        first, before = extent(self).first_at, None
        if period:
            later = spent.with_columns(consumption.a_period_later(period, _at, zone))
            before = _totals(later, Filters(since, end), keys, period, zone)
        elif since and first:
            start = start_before(since, end, zone)
            if since - first >= _COVERED * (since - start):
                before = _totals(spent, Filters(start, since), keys, None, zone)
        rows = costs.compared(_totals(spent, self.filters, keys, period, zone), before, keys)
        if period:
            begins, logs_from = pl.col("period"), pl.lit(first, TIME)
            length = consumption.a_period_later(period, begins, zone) - begins
            rows = rows.filter(pl.col("runs") > 0).with_columns(
                pl.when(begins > logs_from).then("cost_before"),
                pl.when(begins - logs_from >= length * _COVERED).then("change_pct"),
            )
        return (
            rows.filter(self._has_money())
            .sort(*keys[: period is not None], -pl.col("cost"), *keys, nulls_last=True)
            .select(
                *keys,
                *_MONEY,
                *("runs", "unpriced_runs"),
                currency=pl.lit(charges.currency, pl.String),
            )
        )

    def _unpriced(self, runs: int) -> str:
        """What to say of a cost that leaves out so many runs."""
        units = self._charges().without_price()
        advice = f" [prices] has none for {listed(units)}." if units else ""
        systems = {system.lower() for system in names(self, "system")}
        if unknown := {system for system, _ in self._prices().amounts if system} - systems:
            advice += (
                f" No system is called {min(unknown)}. Choose from {', '.join(sorted(systems))}."
            )
        verb = "is" if runs == 1 else "are"
        return f"{counted(runs, 'run')} {verb} unpriced, wholly or in part, not free.{advice}"

    def concurrency(
        self, period: str | None = None, *, steps: bool = False, timezone: str | None = None
    ) -> pl.DataFrame:
        """The `peak` and `average` number of runs under way by period; with `steps`, of leaves."""
        any_time = replace(self.filters, since=None, until=None)
        runs = (
            any_time.apply(self.table.filter("is_leaf")) if steps else self._counted_once(any_time)
        )
        spans = consumption.busy_spans(runs, self.now, self.filters.since, self.filters.until)
        return consumption.concurrency(spans, period, timezone or self.settings.display_timezone)

    def _counted_once(self, filters: Filters) -> pl.LazyFrame:
        """Top-level runs, and runs of a chosen job that are not already part of a chosen run."""
        runs = select_runs(self.table, filters)
        if not filters.job:
            return runs
        depth = pl.col("depth")
        return _under_own_names(runs.filter(depth == depth.min().over(root_key)))

    def _prices(self) -> Prices:
        return Prices.of(self.settings.checked.get("prices", {}))

    def _has_money(self) -> bool:
        has_costs = self.table.select(pl.col("cost").count() > 0)
        return bool(self._prices().amounts or self._once("has costs", has_costs.collect).item())

    def _charges(self) -> Charges:
        """Those of all runs, or of the chosen jobs, which others may have called."""

        def find() -> Charges:
            rows = Filters(job=self.filters.job).apply(self.table)
            currency = self._once("currency", lambda: costs.currency_of(self.table, prices))
            return costs.charges(rows if self._has_money() else rows.clear(), prices, currency)

        prices = self._prices()
        return find() if self.filters.job else self._once("charges", find)

    def _charges_with_slowdowns(self) -> Charges:
        def slowed() -> pl.DataFrame:
            jobs = pl.Series([], dtype=pl.UInt64)
            if self._has_money():
                slow = self._verdicts().filter(pl.col("verdict").is_in(costs.SLOW))
                jobs = slow.select(job_key).to_series()
            family = self.table.filter(among(job_key, jobs)).collect()
            return costs.slowed(family, self._fitted(family.lazy()))

        charges = self._charges()
        rows = costs.with_slowdowns(charges.rows, self._once("slowed runs", slowed))
        return replace(charges, rows=rows)

    def _spent(self, rows: pl.DataFrame) -> pl.LazyFrame:
        """The charges that match, at any date. A step's charge is its own owner's."""
        filters = replace(self.filters, since=None, until=None, owner=())
        charges = costs.under(rows, _under_own_names(select_runs(self.table, filters)))
        return Filters(owner=self.filters.owner, owners=self.filters.owners).apply(charges)


def _totals(
    charges: pl.LazyFrame, dates: Filters, keys: list[str], period: str | None, zone: str
) -> pl.DataFrame:
    charges = Filters(dates.since, dates.until).apply(charges, _at)
    if period:
        charges = charges.with_columns(period=consumption.start_of(period, _at, zone))
    return costs.totals(charges, keys)


def _under_own_names(runs: pl.LazyFrame) -> pl.LazyFrame:
    return runs.with_columns(job=pl.when(pl.col("depth") > 0).then("name").otherwise("job"))
