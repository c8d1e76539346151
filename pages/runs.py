"""Search the runs."""

import streamlit as st

from dilog import charts, ui
from dilog.history import ordered, page_of
from dilog.ui import search_views
from dilog.ui.tables import Layout, show_page
from dilog.wording.words import counted

COLUMNS = ["started_at", "job", "status", "step", "item", "workspace", "duration_s"]
VIEWS = {"list": "List", "elapsed": "Elapsed time", "spread": "Step time by job"}
JOBS_DRAWN = 25

ui.title("Runs")
history, steps = search_views.controls(ui.history())
layout = Layout([*COLUMNS, *([] if steps else ["rows_written"]), "error_message"])
sort = layout.sort(history.table.collect_schema())
found = history.search(facets=search_views.FACETS, steps=steps, sort=sort, page=layout.page())
search_views.facets(found.facets)
if not found.page.total:
    ui.empty("No runs match.")

with st.container(horizontal=True, vertical_alignment="center"):
    total = counted(found.page.total, *(("run or step", "runs and steps") if steps else ("run",)))
    ui.lead(ui.strong(total), f" {ui.period_text()}.")
    view = ui.choice("View", "view", VIEWS)

if view == "list":
    show_page(found.page, layout)
elif view == "elapsed":
    ui.chart(charts.elapsed(found.page.rows, ui.timezone()), "The elapsed time of each run")
    ui.pages(found.page)
elif (spread := history.step_time()).is_empty():
    ui.note("None of these runs has a duration.")
else:
    jobs = page_of(spread, None, ui.page_number(), JOBS_DRAWN)
    ui.note("The box holds half of a job's runs. Its line is the median, the diamond the average.")
    ui.chart(charts.step_time(jobs.rows), "The spread of each job's summed step time")
    ui.pages(jobs)
ui.downloads(ordered(history.runs(steps=steps, lazy=True), sort), "runs")
