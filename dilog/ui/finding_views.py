"""What needs attention: the verdict on the Overview, and one job's share of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import polars as pl
import streamlit as st

from dilog import ui
from dilog.history import DOUBTS, History, Verdict, page_of
from dilog.history.evidence import evidence
from dilog.model.errors import UnknownNameError
from dilog.ui import access, decision_views, visitor
from dilog.ui.filters import whole_history
from dilog.ui.links import Row, carried
from dilog.ui.text import Part, Tone, tag

_FINDINGS_SHOWN, _FINDINGS_UNFOLDED = 7, 50
_TIMES = {"since", "until", "tz", "now"}
_SEVERITIES: dict[str, tuple[str, Tone]] = {
    "critical": ("✕", "bad"),
    "warning": ("!", "warning"),
    "info": ("", "info"),
    "doubt": ("?", "warning"),
}


@contextmanager
def above(draw: Callable[[History], None], history: History) -> Iterator[None]:
    """Draw findings above the block. While they are still being worked out, the block is first."""
    place, is_late = st.container(), visitor.is_analysing()
    if is_late:
        yield
    with place:
        draw(history)
    if not is_late:
        yield


def of_job(own: History) -> None:
    """The worst findings about one job, if it has any, and what was decided about it."""
    verdict = own.verdict()
    rows = pl.concat([verdict.doubts, verdict.findings, verdict.acknowledged])
    _list(own, rows.head(_FINDINGS_SHOWN), with_details=False)
    decision_views.decided(own)


def doubts(history: History) -> bool:
    """Show what could not be judged, and so may hide a failure. Says whether there is any."""
    with suppress(UnknownNameError):  # then no run matches, which the page says
        if (found := history.verdict().doubts).height:
            ui.notice("Not everything could be judged, so failures may be missing.", tone="warning")
            _list(history, found.head(_FINDINGS_SHOWN), with_details=False)
            return True
    return False


def needs_attention(history: History) -> None:
    """The verdict, then its findings, worst first, each a sentence that links to its evidence."""
    try:
        with st.spinner("Looking through the whole history"):
            verdict = history.verdict()
    except UnknownNameError as error:
        ui.empty(str(error))
    _headline(verdict)
    is_unfolded = ui.param("findings") is not None
    live = pl.concat([verdict.doubts, verdict.findings])
    every = pl.concat([live, verdict.acknowledged])
    page = page_of(
        every if is_unfolded or every.height <= _FINDINGS_SHOWN else live,
        number=ui.page_number("findings_page") if is_unfolded else 1,
        size=_FINDINGS_UNFOLDED if is_unfolded else _FINDINGS_SHOWN,
    )
    _list(history, page.rows, with_details=is_unfolded)
    if is_unfolded:
        ui.pages(page, "findings_page")
        ui.note(ui.link("Show fewer", ui.here(findings=None, findings_page=None)))
    elif every.height > page.rows.height:
        aside = verdict.acknowledged.height
        rest = f", with {aside:,} acknowledged" if aside else ""
        ui.note(ui.link(f"Show all {every.height:,}{rest}", ui.here(findings="all")))
    if every.height and not decision_views.may_decide(history):
        ui.note(access.refusal("decide"))
    decision_views.decided(history)


def _headline(verdict: Verdict) -> None:
    """Green only when there is nothing at all to know."""
    scope = " That is within the filters." if carried().keys() - _TIMES else ""
    is_clear = not (verdict.findings.height or verdict.acknowledged.height)
    tones: dict[str, Tone] = {
        "trouble": "bad" if verdict.reaches("critical") else "warning",
        "cannot tell": "warning",
        "fine": "good" if is_clear else "quiet",
    }
    ui.notice(ui.strong(verdict.headline), f" {verdict.coverage}{scope}", tone=tones[verdict.state])


def _list(history: History, findings: pl.DataFrame, *, with_details: bool) -> None:
    if findings.height:
        with st.container(key="findings", gap=None):
            for row in findings.to_dicts():
                with decision_views.line(_finding(row, with_details)):
                    decision_views.buttons(history, row)
    decision_views.ask(history, findings)


def _finding(row: Row, with_details: bool) -> list[Part]:
    sign, tone = _SEVERITIES["doubt" if row["kind"] in DOUBTS else row["severity"]]
    remarks = [*row["also"][:_FINDINGS_SHOWN]] if with_details else []
    if row["owner"]:
        remarks.insert(0, f"Owner: {row['owner']}")
    if row["returned"]:
        remarks.append(f"Since it was acknowledged, it is {row['returned']}.")
    if row["set_aside_until"]:
        who, tone = f" by {row['set_aside_by']}" if row["set_aside_by"] else "", "quiet"
        until = ui.when(row["set_aside_until"])
        remarks.append(f"Acknowledged{who} until {until}. {row['note'] or ''}")
    sentence = [ui.link(decision_views.sentence(row), _evidence(row))]
    sentence += [tag("div", remark, css="note") for remark in remarks]
    badge = ui.badge(f"{sign} {row['kind']}".strip(), tone)
    return [badge, tag("div", *sentence, css="finding")]


def _evidence(finding: Row) -> str:
    """The visitor's filters stay only where they cannot hide it."""
    page, query, section = evidence(finding)
    return ui.url(page, **(query if page == "run" else whole_history() | query)) + section
