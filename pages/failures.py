"""What failed and why, what became of it, and the trouble that successes hide."""

from dataclasses import replace

import streamlit as st

from dilog import ui
from dilog.history import Filters
from dilog.history.failures import is_of_the_past
from dilog.ui import failure_views as views
from dilog.ui import finding_views
from dilog.wording.words import counted, duration

history = ui.history()
if cause := ui.param("cause"):
    views.one_cause(history, cause)
    st.stop()

ui.title("Failures")
top = st.container()  # filled last, since the doubts wait for every analysis
causes, bursts, trouble = history.failures(), history.bursts(), history.trouble()
pipelines = history.pipelines().row(0, named=True)
failing, new = pipelines["failed_pipelines"], int(causes["is_new"].sum())
cancelled, unknown = (views.with_status(history, status) for status in ("cancelled", "unknown"))
if causes.is_empty() and trouble.is_empty() and not (failing or cancelled or unknown):
    has_doubts = finding_views.doubts(history)
    ui.empty(f"Nothing {'is known to have ' * has_doubts}failed in this period.")

# Only outages that the filters let through are counted, so the words speak of no others.
if is_of_the_past(history):
    still, none = counted(failing, "job") + " had failed by then and never recovered", None
else:
    still = counted(failing, "job is", "jobs are") + " still failing"
    is_whole = replace(history.filters, since=None, until=None) == Filters()
    none = "No job is failing now." if is_whole and not unknown else None
ui.lead(
    ui.strong(counted(int(causes["failures"].sum()), "failure")),
    f" from {counted(causes.height, 'cause')}" if causes.height else None,
    f", {new:,} new in the last 7 days. " if new and not is_of_the_past(history) else ". ",
    *((ui.link(still, ui.here(view="outcomes")), ".") if failing else (none,)),
    *views.beside_failures(history, cancelled, unknown),
)
ui.figures(
    ui.Figure("Active pipelines", f"{pipelines['active_pipelines']:,}"),
    ui.Figure("Failed pipelines", f"{failing:,}", "not recovered", "bad" if failing else None),
    ui.Figure(
        "Resolved pipelines", f"{pipelines['resolved_pipelines']:,}", "failed, then succeeded"
    ),
    ui.Figure("Time to recover", duration(pipelines["median_recover_s"]), "median"),
    ui.Figure("Time lost", duration(float(causes["lost_s"].sum()) or None), "in failed runs"),
)

view = ui.choice(
    "View",
    "view",
    {
        "causes": "Causes",
        "each": "Each failure",
        "breakdown": "Breakdown",
        "outcomes": "Outcomes",
        "bursts": f"Bursts ({bursts.height:,})",
        "cancelled": f"Cancelled ({cancelled:,})",
        "trouble": f"Hidden trouble ({trouble.height:,})",
    },
    "cancelled" if cancelled and causes.is_empty() else None,
)
match view:
    case "causes":
        views.causes(history, causes)
    case "each":
        views.each(history)
    case "breakdown":
        views.breakdown(history)
    case "outcomes":
        views.outcomes(history)
    case "bursts":
        views.bursts(history, bursts)
    case "trouble":
        views.trouble(trouble)
    case "cancelled":
        views.cancelled(history)
with top:
    finding_views.doubts(history)
