"""Everything that ran in a window of time."""

from dataclasses import replace
from datetime import timedelta

import streamlit as st

from dilog import charts, ui
from dilog.model.moments import is_span, span
from dilog.model.schema import happened_at
from dilog.ui import timeline_views
from dilog.ui.filters import typed_time
from dilog.ui.text import tag
from dilog.wording.words import counted, duration

LENGTHS = {"1h": "1 hour", "6h": "6 hours", "24h": "24 hours", "3d": "3 days", "7d": "7 days"}
LONGEST = timedelta(days=3650)

history, zone = ui.history(), ui.timezone()
end = history.filters.until or history.now + timedelta(seconds=1)
if typed := ui.param("to"):
    end = typed_time(typed, end=True)
lengths, marked = dict(LENGTHS), timeline_views.marked_run(history)
if (asked := ui.param("window")) and is_span(asked) and timedelta() < span(asked) <= LONGEST:
    lengths.setdefault(asked, duration(span(asked).total_seconds()).removesuffix(" 00m"))

ui.title("Timeline")
with st.container(horizontal=True, vertical_alignment="bottom"):
    length = span(ui.choice("Window", "window", lengths, default="24h"))
    ui.time_input("Up to", "to", end, zone)
    ui.say(
        ui.link("← Earlier", ui.here(to=(end - length).isoformat(), page=None)),
        " · ",
        ui.link("Later →", ui.here(to=(end + length).isoformat(), page=None))
        if end < history.now
        else tag("span", "Later →", css="note"),
    )

history = history.filter(since=end - length, until=end)
lanes = history.timeline(page=ui.page_number(), around=marked)
if not lanes.jobs.total:
    any_time = history.with_filters(replace(history.filters, since=None, until=None))
    newest = any_time.runs(lazy=True).select(happened_at).drop_nulls().head(1).collect()
    if newest.is_empty():
        ui.empty("No runs match.")
    around = ui.here(to=(newest.item() + length / 4).isoformat(), page=None)
    ui.empty("Nothing ran in this window.", ui.link("Go to the newest run", around))

peak = max(history.concurrency()["peak"], default=0)
ui.lead(
    ui.strong(counted(lanes.jobs.total, "job")),
    f" ran between {ui.when(end - length)} and {ui.when(end)}",
    f", with up to {peak:,} runs at once." if peak > 1 else ".",
)
if marked and marked["from_at"] < end and marked["to_at"] >= end - length:
    ui.say(
        "The shaded time is that of ",
        ui.link(f"the run of {marked['job']}", ui.run_url(marked)),
        f", from {ui.when(marked['from_at'])} to {ui.when(marked['to_at'])}. ",
        "Jobs that overlapped it come first.",
    )
else:
    marked = None
ui.chart(charts.timeline(lanes.marks, zone, (end - length, end), marked), "When each job ran")
ui.pages(lanes.jobs)
