"""The parts of the Overview."""

from collections.abc import Callable

import polars as pl
import streamlit as st

from dilog import ui
from dilog.analysis.paging import page_of
from dilog.history import History
from dilog.model import words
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
_SPELLERS: dict[str, Callable[[float], str]] = {
    "runs": "{:,}".format,
    "failed": "{:,}".format,
    "success_rate": "{:.1%}".format,
    "duration_s": words.duration,
    "rows_written": ui.rounded,
}


def needs_attention(history: History) -> None:
    """The findings, worst first, each a sentence that links to its evidence."""
    with st.spinner("Looking through the whole history"):
        findings = history.check(set_aside=True)
    is_aside = findings["set_aside_until"].is_not_null()
    ui.title("Needs attention")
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


def headline(periods: pl.DataFrame) -> None:
    """The figures of `History.headline()`, each against the period before."""
    now, before = (
        periods.row(0, named=True),
        periods.row(1, named=True) if periods.height > 1 else None,
    )

    def against(name: str, more_is: int = 0) -> tuple[str | None, ui.Trend]:
        if before is None or before[name] is None or now[name] is None:
            return None, None
        earlier = _SPELLERS[name](before[name])
        if earlier == value(name):
            return "no change", None
        change = now[name] - before[name]
        trend: ui.Trend = "good" if change * more_is > 0 else "bad" if more_is else None
        return f"{'▲' if change > 0 else '▼'} from {earlier}", trend

    def value(name: str) -> str:
        return "" if now[name] is None else _SPELLERS[name](now[name])

    ui.figures(
        ui.Figure("Runs", value("runs"), *against("runs"), href=ui.url("runs")),
        ui.Figure("Success rate", value("success_rate"), *against("success_rate", 1)),
        ui.Figure(
            "Failed runs", value("failed"), *against("failed", -1), ui.url("runs", status="failed")
        ),
        ui.Figure("Run time", value("duration_s"), *against("duration_s"), ui.url("consumption")),
        ui.Figure("Rows written", value("rows_written"), *against("rows_written")),
    )


def runs_of_period(row: Row) -> str:
    """A link to the runs that a bar counts."""
    return ui.url(
        "runs",
        status=row["status"],
        since=row["from_at"].isoformat(),
        until=row["to_at"].isoformat(),
    )
