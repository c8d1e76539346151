"""The money on the Consumption page."""

import polars as pl

from dilog import ui
from dilog.history import History
from dilog.history.consumption import WASTES
from dilog.ui.text import Part
from dilog.wording.words import label, money


def headline(history: History) -> None:
    """What the runs cost, against the period before, and what was wasted."""
    spent = history.costs(None).row(0, named=True)
    currency, change = spent["currency"], spent["change_pct"]
    if spent["cost"] is not None:
        parts: list[Part] = ["They cost ", ui.strong(money(spent["cost"], currency))]
        ui.say(*parts, f", of which {money(spent['wasted_cost'], currency)} was wasted.")
        before = f"from {money(spent['cost_before'])} in the period before"
        ui.figures(
            ui.Figure(
                "Cost",
                money(spent["cost"], currency),
                None if change is None else f"{change:+z.0f}% {before}",
            ),
            *(
                ui.Figure(f"Wasted {label(name).lower()}", money(spent[name], currency))
                for name in WASTES
            ),
        )
    if spent["unpriced_runs"]:
        ui.notice(history._unpriced(spent["unpriced_runs"]), tone="warning")


def columns(costs: pl.DataFrame) -> list[str]:
    """The figures of `History.costs` that a table shows."""
    unpriced = ["unpriced_runs"] if costs["unpriced_runs"].sum() else []
    return ["cost", "cost_before", "change_pct", *WASTES, "runs", *unpriced]
