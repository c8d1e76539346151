"""What needs attention: the list on the Overview, and one job's share of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from dilog import ui
from dilog.history import History, page_of
from dilog.ui import visitor
from dilog.ui.links import Row, carried
from dilog.ui.text import Part, Tone, tag

_FINDINGS_SHOWN, _FINDINGS_UNFOLDED = 7, 50
_SECTIONS = {"drift": "#drift", "timeliness": "#schedule"}
_TIMES = {"since", "until", "tz"}
_SEVERITIES: dict[str, tuple[str, Tone]] = {
    "critical": ("✕", "bad"),
    "warning": ("!", "warning"),
    "info": ("", "info"),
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
    """The worst findings about one job, if it has any."""
    if (findings := own.check()).height:
        ui.items(_finding(row, False) for row in findings.head(_FINDINGS_SHOWN).to_dicts())


def needs_attention(history: History) -> None:
    """The findings, worst first, each a sentence that links to its evidence."""
    with st.spinner("Looking through the whole history"):
        findings = history.check(set_aside=True)
    is_aside = findings["set_aside_until"].is_not_null()
    if is_aside.all():
        scope = (
            "Among what the filters let through, nothing"
            if carried().keys() - _TIMES
            else "Nothing"
        )
        ui.notice(f"{scope} is failing, late, short of rows or newly slow.", tone="good")
    is_unfolded = ui.param("findings") is not None
    page = page_of(
        findings if is_unfolded else findings.filter(~is_aside),
        number=ui.page_number("findings_page") if is_unfolded else 1,
        size=_FINDINGS_UNFOLDED if is_unfolded else _FINDINGS_SHOWN,
    )
    if page.total:
        ui.items(_finding(row, is_unfolded) for row in page.rows.to_dicts())
    if is_unfolded:
        ui.pages(page, "findings_page")
        ui.note(ui.link("Show fewer", ui.here(findings=None, findings_page=None)))
    elif findings.height > page.rows.height:
        aside = f", with {is_aside.sum():,} set aside" if is_aside.any() else ""
        ui.note(ui.link(f"Show all {findings.height:,}{aside}", ui.here(findings="all")))


def _finding(row: Row, with_details: bool) -> list[Part]:
    sign, tone = _SEVERITIES[row["severity"]]
    sentence = [ui.link(row["sentence"], _evidence(row))]
    if with_details:
        remarks = [*row["also"][:_FINDINGS_SHOWN]]
        if row["set_aside_until"]:
            tone = "quiet"
            remarks.append(f"Set aside until {ui.when(row['set_aside_until'])}. {row['note']}")
        else:
            remarks.append(f"To set it aside: dilog ack {row['finding_id']} --until 7d")
        sentence += [tag("div", remark, css="note") for remark in remarks]
    return [ui.badge(f"{sign} {row['kind']}".strip(), tone), tag("div", *sentence, css="finding")]


def _evidence(finding: Row) -> str:
    if finding["run_id"]:
        return ui.run_url(finding)
    if finding["job"] and finding["page"] in _SECTIONS:
        return ui.job_url(finding, step=finding["step"]) + _SECTIONS[finding["page"]]
    return ui.url(finding["page"], cause=finding["cause_id"])
