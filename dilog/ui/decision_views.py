"""What a visitor can decide about a finding: acknowledge it, retire its jobs, or accept it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import polars as pl
import streamlit as st

from dilog import ui
from dilog.history import DOUBTS, Filters, History
from dilog.history.decisions import RETIRED
from dilog.model.errors import DilogError
from dilog.model.moments import moment, zone
from dilog.ui import access, mapping, visitor
from dilog.ui.links import Row
from dilog.ui.served import served
from dilog.ui.text import Part, tag
from dilog.wording.words import counted

_LABELS = {"ack": "Acknowledge", "retire": "Mark retired", "accept": "This is normal now"}
_EFFECTS = {
    "ack": "It comes back sooner if it gets worse, changes its cause, or recurs after a recovery.",
    "retire": "What has stopped is no longer expected, unless it runs again.",
    "accept": "Later runs are compared with how it is now.",
}
_DECISIONS_SHOWN = 50


@contextmanager
def line(parts: list[Part]) -> Iterator[None]:
    """A row of a list, with the buttons that the block draws at its end."""
    with st.container(horizontal=True, wrap=False):
        ui.items([parts])
        with st.container(horizontal=True, width="content", wrap=False):
            yield


def sentence(finding: Row) -> str:
    """A doubt says what to do about it: here on a page, not in a terminal."""
    said: str = finding["sentence"]
    return mapping.worded(said) if finding["kind"] in DOUBTS else said


def may_decide(history: History) -> bool:
    """What a visitor decides about files of their own concerns nobody else."""
    visit = visitor.visit()
    is_own = visit.private is not None and history.folder == visit.folder
    return is_own or access.may("decide", served().settings)


def _require_right(history: History) -> None:
    if not may_decide(history):
        raise DilogError(access.refusal("decide"))


def buttons(history: History, finding: Row) -> None:
    """What can be decided about a finding, or undone."""
    if not may_decide(history):
        return
    key = finding["finding_id"]
    for action in filter(None, (finding["offers"], None if finding["set_aside_until"] else "ack")):
        _button(_LABELS[action], f"{action}-{key}", _open, action, key)
    if finding["set_aside_until"]:
        _button("Undo", f"unack-{key}", _undo, history, History.unack, key)


def decided(history: History) -> None:
    """What has been retired or accepted, the latest first, to be taken back."""
    asked = history.filters
    named = Filters(job=asked.job, system=asked.system, workspace=asked.workspace)
    rows = named.apply(history.accepted().lazy()).collect()
    if rows.is_empty():
        return
    latest = rows.sort("decided_at", descending=True).unique("finding_id", maintain_order=True)
    with (
        st.expander(f"Retired or accepted as normal: {latest.height:,}"),
        st.container(key="decisions", gap=None),
    ):
        for row in latest.head(_DECISIONS_SHOWN).to_dicts():
            key, who = row["finding_id"], f" by {row['decided_by']}" if row["decided_by"] else ""
            jobs = rows.filter(finding_id=key)["job"].n_unique()
            remark = f"Decided{who} on {ui.when(row['decided_at'])}"
            remark += f", for {counted(jobs, 'job')}. " if jobs > 1 else ". "
            said = tag("div", row["sentence"], tag("div", remark, row["note"], css="note"))
            with line([ui.badge(RETIRED if row["kind"] == RETIRED else "normal now"), said]):
                if may_decide(history):
                    _button("Undo", f"take-back-{key}", _undo, history, History.take_back, key)


def ask(history: History, findings: pl.DataFrame) -> None:
    """Show the dialog that a button opened. It stays when the page is drawn again behind it."""
    visit = visitor.visit()
    action, key = visit.deciding or ("", "")
    if found := findings.filter(finding_id=key).to_dicts():
        st.dialog(_LABELS[action], on_dismiss=_close)(_form)(history, action, found[0])
    else:
        _close()


def _form(history: History, action: str, finding: Row) -> None:
    ui.say(sentence(finding))
    timezone, key = ui.timezone(), finding["finding_id"]
    today = max(history.now, datetime.now(UTC)).astimezone(zone(timezone)).date()
    with st.form(f"form-{action}-{key}", border=False):
        last_day = today + timedelta(days=7)
        if action == "ack":
            last_day = st.date_input("Until, inclusive", last_day, today, format="YYYY-MM-DD")
        note = st.text_input("Note", placeholder="Why, for whoever looks next", max_chars=500)
        ui.note(_EFFECTS[action])
        if not st.form_submit_button("Save", type="primary"):
            return
    try:
        _require_right(history)
        if action == "ack":
            end = moment(last_day, history.now, timezone, end=True)
            history.ack(key, end, note, access.login())
        elif action == "retire":
            history.retire(key, note=note, by=access.login())
        else:
            history.accept(key, note, access.login())
    except (DilogError, OSError) as error:
        ui.notice(f"Nothing was saved. {error}", tone="bad")
    else:
        _close()
        st.rerun()


def _button(label: str, key: str, on_click: Callable[..., None], *args: object) -> None:
    st.button(label, key=key, on_click=on_click, args=args, type="tertiary")


def _open(action: str, key: str) -> None:
    visitor.visit().deciding = (action, key)


def _close() -> None:
    visitor.visit().deciding = None


def _undo(history: History, take_back: Callable[[History, str], object], key: str) -> None:
    try:
        _require_right(history)
        take_back(history, key)
    except (DilogError, OSError) as error:
        visitor.visit().news = f"Nothing was undone. {error}"
