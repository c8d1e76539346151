"""Tables for people. They are HTML, because a link in `st.dataframe` opens a new session."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import polars as pl
import streamlit as st

from dilog.history import Page, is_sortable, ordered, page_of
from dilog.model.moments import zone
from dilog.ui.filters import history, timezone
from dilog.ui.links import FILTERS, Links, Row, here, param, params
from dilog.ui.text import Html, Part, Tone, badge, breakable, link, note, show, status, tag
from dilog.wording.display import readable
from dilog.wording.exports import exported
from dilog.wording.expressions import clock_text
from dilog.wording.words import label

Frame = pl.DataFrame | pl.LazyFrame
Linker = Callable[[Row], str | None]
Cell = Callable[[Row], Part]

_LONGEST_CELL, _PROSE, _SHORT = 2000, 44, 22
_SUBJECTS = ("name", "id", "cause", "status", "level", "q")
_TIMES, _MOST_PARTS = ("since", "until", "tz", "now"), 5
_QUALIFIERS = ("provisional", "no_final_record", "steps_failed")
_LABELS = {
    "run_id": "Run",
    "median_duration_s": "Usual duration",
    "median_rows_written": "Usual rows",
    "p95_duration_s": "95th percentile",
}


@dataclass(frozen=True)
class Layout:
    """How to draw a page of rows. The fields are the arguments of `table`."""

    columns: Sequence[str]
    key: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[str, Linker] = field(default_factory=dict)
    cells: Mapping[str, Cell] = field(default_factory=dict)
    is_marked: Callable[[Row], bool] | None = None
    is_sortable: bool = True

    def parameter(self, name: str) -> str:
        """The name in the URL of this table's `sort` or `page`."""
        return f"{self.key}_{name}" if self.key else name

    def sort(self, schema: pl.Schema) -> str | None:
        """The order that the URL asks for."""
        asked = param(self.parameter("sort")) or ""
        return asked if is_sortable(schema, asked.removeprefix("-")) else None

    def page(self, default: int = 1) -> int:
        """The page that the URL asks for."""
        return page_number(self.parameter("page"), default)


def page_number(parameter: str = "page", default: int = 1) -> int:
    """The number of a page, from the URL."""
    asked = param(parameter) or ""
    return int(asked[:9]) if asked.isdecimal() else default


def table(
    rows: Frame,
    columns: Sequence[str] | None = None,
    *,
    key: str = "",
    labels: Mapping[str, str] | None = None,
    links: Mapping[str, Linker] | None = None,
    cells: Mapping[str, Cell] | None = None,
    is_marked: Callable[[Row], bool] | None = None,
    page_size: int = 25,
    download: str | None = None,
    empty: str = "Nothing to show.",
) -> None:
    """Show `columns`, but not those that are empty. A second table on a page needs a `key`.

    `labels` replace headings. `links` give a column's link from its row, and `cells` its whole
    content, such as a badge. `is_marked` highlights rows. `download` names a file of all rows.
    """
    schema = rows.collect_schema()
    layout = Layout(columns or list(schema), key, labels or {}, links or {}, cells or {}, is_marked)
    page = page_of(rows, layout.sort(schema), layout.page(), page_size)
    if not page.total:
        note(empty)
        return
    show_page(page, layout)
    if download:
        downloads(ordered(rows.lazy(), layout.sort(schema)), download)


def badges(column: str, tones: Mapping[str, Tone]) -> dict[str, Cell]:
    """The `cells` of a table that show the words of a column as badges, grey if not in `tones`."""
    return {column: lambda row: row[column] and badge(row[column], tones.get(row[column], "quiet"))}


def downloads(rows: Frame, name: str) -> None:
    """Offer all rows as a file, which is made only when asked for."""

    def content(kind: str) -> bytes:
        return exported(rows.lazy().collect(), kind)

    with st.container(horizontal=True, horizontal_alignment="right", key=f"download-{name}"):
        for kind, title in {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}.items():
            st.download_button(
                title,
                partial(content, kind),
                f"{_file_name(name)}.{kind}",
                key=f"download-{name}-{kind}",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )


def _file_name(name: str) -> str:
    """`runs_load-sales_failed_2026-03-01_to_2026-03-31`: what it holds, of what, and when."""
    applies = st.session_state.get(FILTERS, ())
    chosen = [*_SUBJECTS, *(key for key in applies if key not in _TIMES)]
    parts = [name, *(value for key in chosen for value in params(key))]
    parts = [re.sub(r"[^\w.]+", "-", part).strip("-.")[:40] for part in parts[:_MOST_PARTS]]
    if "since" in applies:
        view, local = history(), zone(timezone())
        since, until = view.filters.since, view.filters.until
        last = until - timedelta(microseconds=1) if until else view.now
        parts += [str(since.astimezone(local).date())] if since else []
        parts += ["to", str(last.astimezone(local).date())]
    return "_".join(filter(None, parts))


def show_page(page: Page, layout: Layout) -> None:
    """Draw one page of a result, with links to sort it and to turn the page."""
    rows = page.rows
    needed = [name for name in rows.columns if name in (*layout.columns, *_QUALIFIERS)]
    texts = readable(rows.select(needed), timezone())
    names = [
        name
        for name in layout.columns
        if name in layout.cells or (name in texts and (texts[name] != "").any())
    ]
    styles = {name: _style(rows[name], texts[name]) if name in texts else None for name in names}
    linkers = {**_linkers(rows, names), **layout.links}

    def cell(name: str, row: Row, text: str) -> Html:
        content: Part = text[:_LONGEST_CELL]
        if name.endswith(("step", "file", "caused_by")):
            content = breakable(text[:_LONGEST_CELL])
        if name in layout.cells:
            return tag("td", layout.cells[name](row), css=styles[name])
        if text and name.endswith("status"):
            content = status(text)
        elif name.endswith("run_id") and len(text) > _SHORT:
            content = text[:8]
        elif name == "started_at" and not text and (seen := _time_seen(row)):
            content = text = seen
        if text and name in linkers:
            content = link(content, linkers[name](row))
        hint = text[:_LONGEST_CELL] if len(text) > _SHORT else None
        return tag("td", tag("div", content, title=hint), css=styles[name])

    body = [
        tag(
            "tr",
            *(cell(name, row, text.get(name, "")) for name in names),
            css="marked" if layout.is_marked and layout.is_marked(row) else None,
        )
        for row, text in zip(rows.to_dicts(), texts.to_dicts(), strict=True)
    ]
    head = tag("tr", *(_heading(name, rows.schema, layout, styles[name]) for name in names))
    grid = tag("table", tag("thead", head), tag("tbody", *body))
    show(tag("div", grid, css="table"), _pager(page, layout.parameter("page")))


def _time_seen(row: Row) -> str | None:
    """In place of a start that the log does not give."""
    time = row.get("ended_at") or row.get("last_seen_at")
    return time and "by " + pl.select(clock_text(pl.lit(time), timezone(), "%Y-%m-%d %H:%M")).item()


def _style(values: pl.Series, texts: pl.Series) -> str | None:
    if values.dtype.is_numeric():
        return "number"
    if values.dtype == pl.Datetime:
        return "time"
    longest = max(map(len, texts), default=0)
    if longest <= _SHORT or values.name.endswith(("status", "run_id")):
        return None
    if longest <= _PROSE:
        return "name"
    return "prose path" if values.name.endswith(("job", "step", "file")) else "prose"


def _heading(name: str, schema: pl.Schema, layout: Layout, style: str | None) -> Html:
    text = layout.labels.get(name, _LABELS.get(name) or label(name))
    if schema.get(name) == pl.Datetime and name not in layout.cells:
        text += f" ({timezone().rpartition('/')[2].replace('_', ' ')})"
    if not (layout.is_sortable and is_sortable(schema, name)):
        return tag("th", text, css=style)
    up, down, now = name, f"-{name}", layout.sort(schema)
    first, second = (down, up) if schema[name].is_numeric() else (up, down)
    following = {first: second, second: None}.get(now or "", first)
    href = here(**{layout.parameter("sort"): following, layout.parameter("page"): None})
    arrow, order = {up: (" ↑", "ascending"), down: (" ↓", "descending")}.get(now or "", ("", None))
    return tag("th", link(text + arrow, href), css=style, aria_sort=order)


def pages(page: Page, parameter: str = "page") -> None:
    """Links to the other pages of what a chart shows; `page_number` reads the choice."""
    if page.pages > 1:
        show(_pager(page, parameter))


def _pager(page: Page, parameter: str) -> Html | None:
    if page.pages == 1:
        return None
    first = (page.number - 1) * page.size
    turns = {"First": 1, "Previous": page.number - 1, "Next": page.number + 1}
    place = f"{first + 1:,} to {first + page.rows.height:,} of "
    if page.is_counted:
        turns["Last"] = page.pages

    def turn(text: str, to: int) -> Html:
        is_other = 0 < to <= page.pages and to != page.number
        return link(text, here(**{parameter: to}) if is_other else None)

    return tag(
        "nav",
        tag("span", place, None if page.is_counted else "at least ", f"{page.total:,}"),
        *(turn(text, to) for text, to in turns.items()),
        css="pager",
        aria_label="Pages",
    )


def _linkers(rows: pl.DataFrame, shown: Sequence[str]) -> dict[str, Linker]:
    """The links that the columns of a result allow."""
    links = Links()

    def to_run(*ids: str) -> Linker:
        return lambda row: next((links.run(row, name) for name in ids if row.get(name)), None)

    linkers: dict[str, Linker] = {
        "job": links.job,
        "step": links.subject,
        "failed_step": to_run("failed_run_id", "run_id"),
        "error_message": to_run("failed_run_id", "run_id"),
        "last_status": to_run("last_run_id"),
        "status": to_run("run_id"),
        **{name: to_run(name) for name in shown if name.endswith("run_id")},
    }
    for name in (name for name in shown if rows.schema.get(name) == pl.Datetime):
        own = name.removesuffix("_at").removesuffix("_run") + "_run_id"
        linkers[name] = to_run(own if own in rows else "run_id")
    return linkers
