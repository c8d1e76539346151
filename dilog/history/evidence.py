"""Where on the dashboard a finding is borne out, for the pages' links and those of alerts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dilog.analysis.findings.thresholds import AT_RISK, OUTGROWING
from dilog.model.schema import SERIES

Row = Mapping[str, Any]

_MOST_JOBS = 20
_SECTIONS = {"drift": "#drift", "timeliness": "#schedule", "completeness": "#schedule"}
_OFF_SCHEDULE = ("missed", "late", "moved")


class Evidence(NamedTuple):
    """A page, the parameters of its address that have a value, and a section such as `#drift`."""

    page: str
    query: dict[str, Any]
    section: str = ""


def evidence(finding: Row) -> Evidence:
    """Findings heed no period, so any page but a run's opens on all time."""
    page, query, section = _place(finding)
    query = query if page == "run" else {**query, "since": "all"}
    return Evidence(page, {name: value for name, value in query.items() if value}, section)


def series_key(row: Row) -> str:
    """A job, step and item in an address."""
    return "|".join(row[name] or "" for name in SERIES)


def _place(finding: Row) -> Evidence:
    kind, page, job = finding["kind"], finding["page"], finding["job"]
    jobs = job or (finding["jobs"] if len(finding["jobs"]) <= _MOST_JOBS else None)
    own = {"system": finding["system"], "workspace": finding["workspace"], "job": jobs}
    # Fewer rows than were declared can be neither accepted nor over. The schedule lists that.
    is_unusual_load = page == "completeness" and (finding["offers"] or finding["is_over"])
    if kind == "burst":
        return Evidence(page, {"view": "bursts", "burst": finding["burst_id"]})
    if kind == "stale table":
        return Evidence(page, {**own, "view": "tables"})
    if kind == "never seen":
        return Evidence("jobs", {})
    if is_unusual_load:
        return Evidence(page, {**own, "asset": series_key(finding)})
    if job and page in _SECTIONS:
        place = {"tool": finding["system"], "in": finding["workspace"], "step": finding["step"]}
        section = "" if kind in (AT_RISK, OUTGROWING) else _SECTIONS[page]  # forecasts come first
        return Evidence("job", {"name": job, **place}, section)
    if finding["run_id"] and page in ("failures", "sources"):
        return Evidence("run", {"id": finding["run_id"], "in": finding["workspace"], "of": job})
    if page == "sources":
        return Evidence(page, {}, "" if kind == "old data" else "#unread")
    return Evidence(page, {**own, "view": "late" if kind in _OFF_SCHEDULE else None})
