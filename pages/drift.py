"""Drift: which jobs are slower for the same data, since when, and where."""

import polars as pl
import streamlit as st

from dilog import ui
from dilog.history.drift import sentences
from dilog.ui import drift_views

history = ui.history()
ui.title("Drift")
verdicts = history.drift(ui.timezone())
if verdicts.is_empty():
    ui.empty("No jobs match.")

ui.lead(sentences.overall(verdicts))
for episode in history.slowed_together().head(3).to_dicts():
    ui.notice(sentences.episode(episode, ui.timezone()), tone="warning")

views = {"changed": "Changed", "slower": "Slower", "stable": "Stable", "all": "All"}
if not verdicts["since"].count():
    views = {"all": "All"}
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    view = ui.choice("Show", "show", views)
    with_steps = ui.toggle("Every step", "steps")
tests = {
    "changed": pl.col("since").is_not_null(),
    "slower": pl.col("verdict").is_in(["slower", "slow_lately"]),
    "all": pl.lit(True),
}
listed = verdicts.filter(tests.get(view, pl.col("verdict") == view))
outermost = listed.filter(pl.col("step").is_null() | pl.col("is_lead"))
if not with_steps and outermost.height:
    listed = outermost

chosen = drift_views.chosen_series(verdicts) or next(listed.iter_rows(named=True), None)
drift_views.verdict_table(listed, "", chosen, page_size=8, download="drift", empty="No such jobs.")
ui.note("Verdicts come from the whole history. Choose a row to see its runs below.")
if chosen:
    ui.heading(ui.link(sentences.name(chosen), ui.job_url(chosen, step=chosen["step"])))
    drift_views.series_detail(history, chosen)
