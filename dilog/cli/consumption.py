"""Commands for what the runs used."""

import click

from dilog.cli.query import Query, query

_BY = ("job", "application", "workspace", "environment", "system", "trigger", "all")
_PERIODS = ("hour", "day", "week", "month", "year")
_NOT_IN_TABLE = ("duration_s", "queue_s", "bytes_written", "share_rate")
_NO_RUNS = "No runs match."


@query(needs_all=True)
@click.option(
    "--by",
    type=click.Choice(_BY),
    multiple=True,
    help="What to total by; may be repeated. [default: job, or all with --period]",
)
@click.option("--period", type=click.Choice(_PERIODS), help="A row for each of these.")
def consumption(asked: Query, by: tuple[str, ...], period: str | None) -> None:
    """Total the runs, hours, rows, bytes and billing units."""
    groups = [name for name in by or (() if period else ("job",)) if name != "all"]
    found = asked.history.consumption(groups, period=period)
    asked.show(found, [name for name in found.columns if name not in _NOT_IN_TABLE], empty=_NO_RUNS)


@query(needs_all=True)
@click.option("--period", type=click.Choice(_PERIODS), help="[default: by the length of history]")
@click.option("--steps", is_flag=True, help="Count the steps that do the work, not top-level runs.")
def concurrency(asked: Query, period: str | None, steps: bool) -> None:
    """Show how many runs were under way at once, newest first."""
    asked.show(asked.history.concurrency(period, steps=steps).reverse(), empty=_NO_RUNS)


COMMANDS = [consumption, concurrency]
