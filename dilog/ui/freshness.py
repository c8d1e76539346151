"""Which data is on show and how old it is: the sidebar, and the banner."""

from datetime import UTC, datetime, timedelta

import streamlit as st

from dilog.history.views import CLOCK, LATEST
from dilog.model.errors import DilogError
from dilog.ui import access, filters, visitor
from dilog.ui.links import here, param, url
from dilog.ui.text import badge, link, note, notice, say, tag
from dilog.wording.words import counted, duration

_POLL_SECONDS = 5
_READ_LONG_AGO = timedelta(minutes=15)
_OLD, _REDRAW_AFTER = timedelta(hours=26), timedelta(minutes=5)


def banner() -> None:
    """Say so if the page does not go by the clock, or all the data is old; and offer the other."""
    views = visitor.views()
    newest = f"{filters.when(views.newest_at)}, {ago(views.newest_at)}" if views.newest_at else ""
    if newest and _chosen() == LATEST:
        said = f"As of the newest record: {newest}. What was due since is not judged. "
        notice(said, link("Go by the clock", here(now=CLOCK)))
    elif views.age() > _OLD:
        said = f"The newest record is from {newest}. This page goes by the clock. "
        notice(said, link("Show as of the newest record", here(now=LATEST)), tone="warning")
    shared = visitor.visit().shared
    if visitor.visit().private is None and shared.launch.sources and _chosen() == CLOCK:
        read_at = shared.checked_at()
        if read_at and datetime.now(UTC) - read_at > _READ_LONG_AGO:
            notice(f"The logs were read {ago(read_at)}. Press Refresh to see what has run since.")


def _chosen() -> str:
    return visitor.views().chosen(param("now"))


def show() -> None:
    """Say what is shown, offer a refresh, and redraw when the store has changed."""
    visit, newest = visitor.visit(), visitor.views().newest_at
    shared = visit.shared
    if visit.private is not None:
        files = link(counted(len(visit.sources), "source"), url("sources"))
        say(badge("Your files", "info"), " ", files)
        note("Only you see them, in this tab, until you ", link("save them", url("sources")), ".")
        st.button("Close them", on_click=visit.keep, args=({},))
    elif shared.launch.demo:
        say(badge("Sample data", "warning"))
        if visit.wants_sample:
            st.button("Close the sample", on_click=setattr, args=(visit, "wants_sample", False))
    if newest:
        note("Newest record", tag("br"), filters.when(newest))
    if visit.private is None and not shared.launch.demo:
        _watch()
        has_sources = not shared.shows_store or shared.store.can_refresh()
        if has_sources and st.button("Refresh", icon=":material/refresh:"):
            _refresh()
    if access.uses_oidc():
        st.button("Sign out", on_click=st.logout, type="tertiary")


def _refresh() -> None:
    visit = visitor.visit()
    with visitor.progress_bar("Refreshing") as progress:
        try:
            visit.news = visit.shared.refresh(progress)
        except (DilogError, OSError) as error:
            visit.news = f"Nothing was refreshed. {error}"
    st.rerun()


@st.fragment(run_every=_POLL_SECONDS)
def _watch() -> None:
    shared = visitor.visit().shared
    is_behind = _chosen() == CLOCK and datetime.now(UTC) - visitor.history().now > _REDRAW_AFTER
    if is_behind or shared.cache.views() is not visitor.views():
        st.rerun()
    if checked := shared.checked_at():
        note(f"{'Store loaded' if shared.shows_store else 'Read'} {ago(checked)}")


def ago(time: datetime) -> str:
    """How long before the clock, to the minute."""
    seconds = (datetime.now(UTC) - time).total_seconds()
    if seconds < 60:
        return "just now"
    return f"{seconds // 60:.0f}m ago" if seconds < 3600 else f"{duration(seconds)} ago"
