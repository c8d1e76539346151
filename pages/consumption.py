"""What the runs used, who used most, and how many ran at once."""

from functools import partial

import polars as pl
import streamlit as st

from dilog import ui
from dilog.charts.consumption_charts import concurrency, consumption_over_time, largest
from dilog.history.consumption import BILLED, GROUPS, fitting_period
from dilog.ui import cost_views
from dilog.ui.links import Row
from dilog.wording.words import counted, duration, label, size

MOST_BARS = 1500


def in_hundredths(name: str, row: Row) -> str:
    """So that the figures of a column line up."""
    return "" if row[name] is None else f"{row[name]:,.2f}"


history, zone = ui.history(), ui.timezone()
ui.title("Consumption")
totals = history.consumption(None).row(0, named=True)
if not totals["runs"]:
    ui.empty("No runs match.")

billed = [name for name in totals if name.startswith(BILLED)]
top = history.consumption("job").row(0, named=True)
hours = totals["hours"] or 0
in_all = f"{hours:,.1f} hours" if hours >= 1 else duration(hours * 3600)
ui.lead(
    ui.strong(counted(totals["runs"], "run")),
    *(
        (
            f" took {in_all}. ",
            ui.link(top["job"], ui.job_url(top)),
            f" took the most: {top['share_rate']:.0%}.",
        )
        if hours
        else (", of unknown length.",)
    ),
)
rows, read = totals["rows_written"], totals["bytes_read"]
ui.figures(
    ui.Figure("Rows written", "" if rows is None else ui.rounded(rows)),
    ui.Figure("Bytes read", size(read)),
    *(ui.Figure(label(name), f"{totals[name]:,.1f}") for name in billed),
)
if "cost" in totals:
    cost_views.headline(history)

measures = [
    "cost",
    "hours",
    "runs",
    "rows_read",
    "rows_written",
    "bytes_read",
    "bytes_written",
    *billed,
]
known = {name: label(name) for name in measures if totals.get(name) is not None}
days = history.consumption(None, period="day", timezone=zone)["period"].drop_nulls()
fitting = fitting_period(days[0], days[-1]) if days.len() else "day"
periods = ["hour", "day", "week", "month"]
if days.len() and (days[-1] - days[0]).days * 24 > MOST_BARS:
    periods.remove("hour")
with st.container(horizontal=True):
    measure = ui.select("Measure", "measure", known, next(iter(known)), width=220) or "runs"
    by = ui.select("By", "by", {name: label(name) for name in GROUPS}, "job", width=180) or "job"
    period = ui.select("Per", "per", {p: label(p) for p in periods}, fitting, width=140) or fitting

over_time = history.consumption(None, period=period, timezone=zone).tail(MOST_BARS)
ui.chart(consumption_over_time(over_time, period, measure, zone), f"{label(measure)} by {period}")

ui.heading(f"By {by}")
groups = history.costs(by) if measure == "cost" else history.consumption(by)
groups = groups.sort(measure, descending=True, nulls_last=True, maintain_order=True)
if groups.height > 1:
    ui.chart(largest(groups, measure), f"{label(measure)} by {by}")
names = [name for name in reversed(GROUPS[by]) if name != "system" or by == "system"]
used = ["runs", "hours", "share_rate", "rows_written", "bytes_read", *billed, "cost"]
shown = cost_views.columns(groups) if measure == "cost" else used
ui.table(
    groups if by == "job" else groups.with_columns(pl.col(names[0]).fill_null("(none)")),
    [*names, *shown],
    labels={"share_rate": "Share of time"},
    cells={name: partial(in_hundredths, name) for name in ("hours", *billed)},
    page_size=15,
    download=f"{'cost' if measure == 'cost' else 'consumption'}-by-{by}",
)
if "cost" in known:
    ui.heading("Cost by month")
    months = history.costs(None, period="month", timezone=zone).reverse()
    month = pl.col("period").dt.convert_time_zone(zone).dt.to_string("%Y-%m")
    ui.table(
        months.with_columns(month=month),
        ["month", *cost_views.columns(months)],
        key="months",
        page_size=12,
        download="cost-by-month",
    )
    ui.note("Part of a month is compared with the same part of the month before.")

ui.heading("How many ran at once")
are_steps = ui.choice("Count", "count", {"runs": "Runs", "steps": "Steps"}) == "steps"
levels = history.concurrency(period, steps=are_steps, timezone=zone).tail(MOST_BARS)
if levels.is_empty():
    ui.note("These logs do not say when runs started and ended.")
else:
    peak = levels.sort("peak", "period").row(-1, named=True)
    ui.say(
        "At most ",
        ui.strong(counted(peak["peak"], "step" if are_steps else "run")),
        " at once, as on ",
        ui.when(peak["peak_at"]),
        ".",
    )
    ui.chart(
        concurrency(levels, period, zone), f"The peak and average number under way by {period}"
    )
