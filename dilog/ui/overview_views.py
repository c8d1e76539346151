"""The parts of the Overview."""

from collections.abc import Callable

import polars as pl

from dilog import ui
from dilog.history import History
from dilog.model import words
from dilog.ui.links import Row

_SPELLERS: dict[str, Callable[[float], str]] = {
    "runs": "{:,}".format,
    "failed": "{:,}".format,
    "success_rate": "{:.1%}".format,
    "duration_s": words.duration,
    "rows_written": ui.rounded,
}


def needs_attention(history: History) -> None:
    """The findings, worst first, each a sentence that links to its evidence."""
    ui.title("Needs attention")


def headline(periods: pl.DataFrame) -> None:
    """The figures of `History.headline()`, each against the period before."""
    now, before = periods.row(0, named=True), (periods.to_dicts()[1:] or [None])[0]

    def against(name: str, more_is: int = 0) -> tuple[str | None, ui.Trend]:
        if before is None or before[name] is None or now[name] is None:
            return None, None
        change = now[name] - before[name]
        sign = "▲" if change > 0 else "▼"
        trend: ui.Trend = "good" if change * more_is > 0 else "bad" if change * more_is else None
        return f"{sign} from {_SPELLERS[name](before[name])}" if change else "No change", trend

    def value(name: str) -> str:
        return "" if now[name] is None else _SPELLERS[name](now[name])

    ui.figures(
        ui.Figure("Runs", value("runs"), *against("runs"), href=ui.url("runs")),
        ui.Figure("Success rate", value("success_rate"), *against("success_rate", 1)),
        ui.Figure(
            "Failed", value("failed"), *against("failed", -1), ui.url("runs", status="failed")
        ),
        ui.Figure("Run time", value("duration_s"), *against("duration_s"), ui.url("consumption")),
        ui.Figure("Rows written", value("rows_written"), *against("rows_written")),
    )
    if before:
        ui.note("Each figure is set against the period before, of the same length.")


def runs_of_period(row: Row) -> str:
    """A link to the runs that a bar counts."""
    return ui.url(
        "runs",
        status=row["status"],
        since=row["from_at"].isoformat(),
        until=row["to_at"].isoformat(),
    )
