"""What surrounds every page: the menu, the filter bar, the age of the data, and errors."""

import logging
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from dilog.history import lookups
from dilog.model.errors import DilogError
from dilog.ui import access, filters, freshness, source_views, text, visitor
from dilog.ui.links import CARRIED, FILTERS, PAGE, url
from dilog.ui.served import served
from dilog.ui.text import Html, tag

_ANY_PERIOD = tuple(name for name in CARRIED if name not in ("since", "until"))
_ASSETS = Path(__file__).parent / "assets"


@dataclass(frozen=True)
class Place:
    """A page: the filters that apply to it, and its section of the menu if it is listed."""

    section: str | None
    filters: tuple[str, ...] = CARRIED
    within: str | None = None
    """The entry of the menu that is marked for a page that has none."""


PAGES = {
    "overview": Place(""),
    "runs": Place("What ran"),
    "jobs": Place("What ran"),
    "timeline": Place("What ran", filters=_ANY_PERIOD),
    "logs": Place("What ran"),
    "failures": Place("How it went"),
    "drift": Place("How it went", filters=_ANY_PERIOD),
    "timeliness": Place("How it went"),
    "completeness": Place("How it went"),
    "consumption": Place("How it went"),
    "lineage": Place("Data", filters=("system", "workspace", "tz")),
    "sources": Place("Data", filters=()),
    "job": Place(None, filters=("since", "tz"), within="jobs"),
    "run": Place(None, filters=("tz",), within="runs"),
}


def show(folder: Path) -> None:
    """Draw the page that the URL names. `folder` holds a script for each of PAGES."""
    st.set_page_config(page_icon=_ASSETS / "logo.svg", layout="wide", initial_sidebar_state=200)
    st.html(_ASSETS / "style.css")
    pages = [
        st.Page(
            folder / f"{name}.py", title=f"{name.capitalize()} · dilog", default=name == "overview"
        )
        for name in PAGES
    ]
    page = st.navigation(pages, position="hidden")
    name = st.session_state[PAGE] = page.url_path or "overview"
    st.session_state[FILTERS] = PAGES[name].filters
    access.require_login(served().settings)
    if visitor.visit().wants_sources:
        visitor.visit().wants_sources = False
        st.switch_page(pages[list(PAGES).index("sources")])
    with st.sidebar:
        text.show(_menu(PAGES[name].within or name))
        st.space("small")
        status = st.container()
        script = (_ASSETS / "links.js").read_text(encoding="utf-8")
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    # One container, so that a progress bar does not move the page to another place in the tree.
    with st.container(key="frame"):
        has_runs = lookups.extent(visitor.catch_up()).runs > 0
        if has_runs and PAGES[name].filters:
            filters.bar(PAGES[name].filters)
        if has_runs and name != "sources":
            freshness.banner()
        if news := visitor.visit().news:
            visitor.visit().news = None
            text.notice(news)
    with status:
        freshness.show()
    with st.container(key=f"page-{name}"):
        if has_runs or name == "sources":
            page.run()
        else:
            source_views.welcome()


def _menu(current: str) -> Html:
    entries, section = [tag("h1", "dilog", style="margin: 0 0.7rem 0.6rem")], ""
    for name, place in PAGES.items():
        if place.section is None:
            continue
        if place.section != section:
            section = place.section
            entries.append(tag("div", section, css="note"))
        mark = "page" if name == current else None
        entries.append(tag("a", name.capitalize(), href=url(name), aria_current=mark))
    return tag("nav", *entries, css="menu", aria_label="Menu")


def explain(error: Exception) -> bool:
    """Show an error as a plain message. A traceback goes only to the server's log."""
    if isinstance(error, DilogError | OSError):
        start_over = text.link("Start over", "./")
        text.notice(f"{error} ", start_over, tone="bad")
    else:
        logging.getLogger("dilog").error("A page failed", exc_info=error)
        text.notice("Something went wrong on this page. The server's log says what.", tone="bad")
    return True
