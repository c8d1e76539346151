"""The controls of the search for runs."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import streamlit as st

from dilog import ui
from dilog.history import History
from dilog.model.errors import DilogError
from dilog.model.moments import seconds
from dilog.ui.links import CARRIED, params
from dilog.ui.text import Html, tag
from dilog.wording.display import workspace_text
from dilog.wording.words import label

FACETS = ("status", "system", "workspace", "job", "kind", "trigger", "failed_step")
_VALUES_SHOWN, _VALUES_UNFOLDED = 5, 100


def controls(history: History) -> tuple[History, bool]:
    """The history as the search narrows it, and whether to list steps too."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        words = ui.search_box("A name, id, status, table, parameter or error")
        shortest = ui.text_input("At least", "min", placeholder="90s", width=90)
        longest = ui.text_input("At most", "max", placeholder="2h", width=90)
        steps = ui.toggle("Include steps", "steps")
    chosen: dict[str, Any] = {name: params(name) for name in FACETS if name not in CARRIED}
    narrowed = history.filter(
        search=words, min_duration=_seconds(shortest), max_duration=_seconds(longest), **chosen
    )
    return narrowed, steps


def _seconds(typed: str | None) -> float | None:
    try:
        return seconds(typed) if typed else None
    except DilogError as error:
        ui.notice(str(error), tone="warning")
        return None


def facets(counts: Mapping[str, pl.DataFrame]) -> None:
    """Each facet's commonest values with their counts. A click chooses one, or lets it go."""
    # A facet with one value offers no choice, but the status is worth knowing even then.
    rows = {
        label(name): _values(name, values)
        for name, values in counts.items()
        if values.height > (name != "status") or params(name)
    }
    if rows:
        ui.fields(rows)


def _values(name: str, values: pl.DataFrame) -> Html:
    chosen, is_unfolded = params(name), ui.param("more") == name
    most = _VALUES_UNFOLDED if is_unfolded else _VALUES_SHOWN + 2 * (name == "status")
    shown = values.filter((pl.row_index() < most) | pl.col("value").is_in(chosen))
    unmatched = {"value": [value for value in chosen if value not in shown["value"]]}
    listed = pl.concat([shown, pl.DataFrame(unmatched, {"value": pl.String})], how="diagonal")

    def chip(value: str, runs: int | None, text: str) -> Html:
        toggled = [v for v in chosen if v != value] if value in chosen else [*chosen, value]
        return tag(
            "a",
            tag("span", text),
            tag("span", f" {runs or 0:,}", css="note"),
            href=ui.here(**{name: toggled, "page": None}),
            title=text,
            aria_current="true" if value in chosen else None,
        )

    chips = [
        chip(*row) for row in listed.with_columns(text=workspace_text(pl.col("value"))).iter_rows()
    ]
    if is_unfolded:
        chips.append(tag("div", ui.link("fewer", ui.here(more=None))))
    elif hidden := values.height - shown.height:
        chips.append(tag("div", ui.link(f"{hidden:,} more", ui.here(more=name))))
    return tag("div", *chips, css="chips")
