"""Search the log lines of all runs."""

import streamlit as st

from dilog import ui
from dilog.history import lookups
from dilog.ui import run_views
from dilog.wording.words import counted

LEVELS = {"all": "All levels", "error": "Errors", "warn": "Warnings", "info": "Info"}

ui.title("Logs")
with st.container(horizontal=True, vertical_alignment="bottom"):
    words = ui.search_box("Words in a message, job, step or workspace")
    chosen = ui.choice("Level", "level", LEVELS)

history, level = ui.history().filter(search=words), None if chosen == "all" else chosen
lines = lookups.newest_logs(history, level=level, page=ui.page_number(), size=50)
if not lines.total:
    if history.tables.lines.head(1).collect().is_empty():
        ui.empty(
            "There are no log lines.",
            "These sources record runs only, or their lines were purged. ",
            ui.link("Search the runs", ui.url("runs", q=words)),
        )
    ui.empty("No log lines match.")

total = counted(lines.total, "line")
ui.lead(
    ui.strong(total if lines.is_counted else f"At least {total}"),
    f" {ui.period_text()}, newest first.",
)
run_views.log_lines(lines, ["job", "step"])
ui.downloads(history.logs(level=level, lazy=True), "logs")
