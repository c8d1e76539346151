"""Commands for what the runs used."""

from typing import TYPE_CHECKING

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import warn
from dilog.wording.words import money

if TYPE_CHECKING:
    import polars as pl

_BY = ("job", "owner", "application", "workspace", "environment", "system", "trigger", "all")
_PERIODS = ("hour", "day", "week", "month", "year")
_NOT_IN_TABLE = ("duration_s", "queue_s", "bytes_written", "share_rate")
_SPELT = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
_NO_RUNS = "No runs match."
_NO_PRICES = "No run has a cost. Add [prices] to dilog.toml, such as hour = 0.5 or DIUHours = 0.25."


_by = click.option(
    "--by",
    type=click.Choice(_BY),
    multiple=True,
    help="What to total by; may be repeated. [default: job, or all with --period]",
)
_period = click.option("--period", type=click.Choice(_PERIODS), help="A row for each of these.")


def _groups(by: tuple[str, ...], period: str | None) -> list[str]:
    return [name for name in by or (() if period else ("job",)) if name != "all"]


def _named(
    asked: Query, rows: "pl.DataFrame", by: tuple[str, ...], period: str | None
) -> "pl.DataFrame":
    """People read a group without a name as `(none)`, and a month without a time of day."""
    if asked.format != "table":
        return rows
    if period in _SPELT:
        local = rows["period"].dt.convert_time_zone(asked.timezone)
        rows = rows.with_columns(local.dt.to_string(_SPELT[period]))
    return rows.with_columns(rows[name].fill_null("(none)") for name in by if name in rows)


def _telling(rows: "pl.DataFrame") -> list[str]:
    return [name for name in rows.columns if name != "unpriced_runs" or rows[name].sum()]


def _tell_of_unpriced(asked: Query) -> None:
    if runs := asked.history.consumption(None)["unpriced_runs"].item():
        warn(asked.history._unpriced(runs))


@query(needs_all=True)
@_by
@_period
def consumption(asked: Query, by: tuple[str, ...], period: str | None) -> None:
    """Total the runs, hours, rows, bytes, billing units and cost."""
    found = asked.history.consumption(_groups(by, period), period=period)
    columns = [name for name in _telling(found) if name not in _NOT_IN_TABLE]
    asked.show(_named(asked, found, by, period), columns, empty=_NO_RUNS, keep=by)
    if "cost" in found:
        _tell_of_unpriced(asked)


@query(needs_all=True)
@_by
@_period
def cost(asked: Query, by: tuple[str, ...], period: str | None) -> None:
    """Show what the runs cost, against the period before, and how much of it was wasted."""
    history = asked.history
    found = history.costs(_groups(by, period), period=period)
    columns = [name for name in _telling(found) if name != "system" or "system" in by]
    asked.show(
        _named(asked, found, by, period),
        columns,
        empty=_NO_RUNS if history._has_money() else _NO_PRICES,
        keep=by,
    )
    if found.height and asked.format == "table":
        total, wasted = (
            money(sum(found[n].drop_nulls()), found["currency"][0]) for n in ("cost", "wasted_cost")
        )
        warn(f"In all {total}, of which {wasted} was wasted.")
    if found.height:
        _tell_of_unpriced(asked)


@query(needs_all=True)
@click.option("--period", type=click.Choice(_PERIODS), help="[default: by the length of history]")
@click.option("--steps", is_flag=True, help="Count the steps that do the work, not top-level runs.")
def concurrency(asked: Query, period: str | None, steps: bool) -> None:
    """Show how many runs were under way at once, newest first."""
    asked.show(asked.history.concurrency(period, steps=steps).reverse(), empty=_NO_RUNS)


COMMANDS = [consumption, cost, concurrency]
