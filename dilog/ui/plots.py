"""Charts and headline figures on a page."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
import streamlit as st

from dilog.charts.theme import Chart
from dilog.ui.links import Links
from dilog.ui.text import Html, link, show, tag

_LINKED_BY = ("link", "run_id", "scope", "job", "step", "system", "workspace")


def chart(drawn: Chart, description: str | None = None) -> None:
    """Show a chart. A mark opens the `link` of its row, else its `run_id`, else its `job`.

    `description` is read out by screen readers.
    """
    linked = _with_links(drawn, Links())
    # assets/links.js finds the row of a clicked mark, which it can only do in an SVG.
    linked.usermeta = {"embedOptions": {"renderer": "svg"}}
    st.altair_chart(linked, width="stretch", alt=description)


def _with_links(drawn: Any, links: Links) -> Any:
    copy = drawn.copy(deep=False)
    rows = copy.data
    if isinstance(rows, pl.DataFrame) and {"run_id", "job"} & set(rows.columns):
        subjects = rows.select(name for name in _LINKED_BY if name in rows).iter_rows(named=True)
        copy.data = rows.with_columns(link=pl.Series(map(links.subject, subjects), dtype=pl.String))
    for kind in ("layer", "vconcat", "hconcat"):
        if isinstance(parts := getattr(copy, kind, None), list):
            setattr(copy, kind, [_with_links(part, links) for part in parts])
    return copy


@dataclass(frozen=True)
class Figure:
    """A headline number, with a remark under it such as its change."""

    label: str
    value: str
    remark: str | None = None
    tone: Literal["good", "bad"] | None = None
    href: str | None = None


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
