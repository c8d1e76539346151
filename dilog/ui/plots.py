"""Charts and headline figures on a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
import streamlit as st

from dilog.charts.theme import Chart
from dilog.ui.links import Links, Row
from dilog.ui.text import Html, link, show, tag

Trend = Literal["good", "bad"] | None
_LINKED_BY = ("link", "run_id", "scope", "job", "step", "system", "workspace")


def chart(drawn: Chart, description: str | None = None) -> None:
    """Show a chart. A mark opens the `link` of its row, else its `run_id`, else its `job`.

    `description` is read out by screen readers.
    """
    linked = _linked(drawn, Links())
    # assets/links.js finds the row of a clicked mark, which it can only do in an SVG.
    linked.usermeta = {"embedOptions": {"renderer": "svg"}}
    st.altair_chart(linked, width="stretch", alt=description)


def with_links(rows: pl.DataFrame, link_of: Callable[[Row], str | None]) -> pl.DataFrame:
    """Add the `link` that the mark of each row opens."""
    return rows.with_columns(
        link=pl.Series(map(link_of, rows.iter_rows(named=True)), dtype=pl.String)
    )


def _linked(drawn: Any, links: Links) -> Any:
    copy = drawn.copy(deep=False)
    rows = copy.data
    if isinstance(rows, pl.DataFrame) and {"run_id", "job"} & set(rows.columns):
        subjects = rows.select(name for name in _LINKED_BY if name in rows)
        copy.data = rows.with_columns(with_links(subjects, links.subject)["link"])
    for kind in ("layer", "vconcat", "hconcat"):
        if isinstance(parts := getattr(copy, kind, None), list):
            setattr(copy, kind, [_linked(part, links) for part in parts])
    return copy


@dataclass(frozen=True)
class Figure:
    """A headline number, with a remark under it such as its change."""

    label: str
    value: str
    remark: str | None = None
    tone: Trend = None
    href: str | None = None


def rounded(count: float | None) -> str:
    """A count for a headline: `81,204`, `36.5 million`; empty when unknown."""
    if count is None:
        return ""
    for unit, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if abs(count) >= unit:
            return f"{count / unit:,.1f} {name}"
    return f"{count:,.0f}"


def figures(*shown: Figure) -> None:
    """A row of headline numbers. One with no value is left out."""

    def tile(figure: Figure) -> Html:
        return tag(
            "div",
            tag("div", figure.label, css="note"),
            tag("div", link(figure.value, figure.href), css="value"),
            tag("div", figure.remark, css=f"remark {figure.tone or 'note'}"),
            css="figure",
        )

    show(tag("div", *(tile(figure) for figure in shown if figure.value), css="figures"))
