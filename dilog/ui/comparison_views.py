"""One run beside another, on the Run page. `against` in the URL is the other's id."""

import polars as pl
import streamlit as st

from dilog import ui
from dilog.history import History, lookups
from dilog.model.errors import DilogError
from dilog.ui.links import Row
from dilog.ui.widgets import bound
from dilog.wording.words import duration

_EARLIER_RUNS, _LATER_RUNS = 30, 10
_COLUMNS = (
    *("step", "item", "duration_s", "other_duration_s", "difference_s", "change_pct"),
    *("rows_read", "other_rows_read", "differences"),
)


def comparison(history: History, run_id: str, before: str | None) -> None:
    """The choice of another run, and the two side by side. `before` is from before a slowdown."""
    asked = (ui.param("against") or "").strip() or None
    others = history.other_runs(run_id).with_columns(is_before=pl.col("run_id").eq_missing(before))
    others = lookups.told_apart(others)
    ui.heading("Comparison")
    _choose(others, asked)
    for usual in others.filter("is_before", pl.col("run_id").ne_missing(asked))["run_id"].head(1):
        there = ui.here(against=usual, compared_page=None) + "#comparison"
        ui.say(ui.link("Compare with a run from before it slowed", there))
    if asked:
        try:
            _side_by_side(history, history.compare(run_id, asked))
        except DilogError as error:
            ui.notice(str(error), tone="warning")


def _choose(others: pl.DataFrame, asked: str | None) -> None:
    is_earlier = pl.col("is_earlier").fill_null(False)
    is_near = (
        pl.when(is_earlier)
        .then(is_earlier.cum_sum() <= _EARLIER_RUNS)
        .otherwise((~is_earlier).cum_sum(reverse=True) <= _LATER_RUNS)
    )
    offered = others.filter(is_near | pl.col("is_before") | pl.col("run_id").eq_missing(asked))
    labels = {run["run_id"]: _label(run) for run in offered.to_dicts()}
    st.selectbox(
        "Compare with",
        labels | ({asked: asked} if asked and asked not in labels else {}),
        index=None,
        format_func=lambda run_id: labels.get(run_id, run_id),
        placeholder="Choose a run of this job, or type the id of any run",
        accept_new_options=True,
        filter_mode="prefix",
        width=560,
        **bound("against", asked),
    )


def _label(run: Row) -> str:
    remark = "before it slowed" if run["is_before"] else None
    facts = (ui.when(run["started_at"]), run["status"], duration(run["duration_s"]), remark)
    return " · ".join(filter(None, facts))


def _side_by_side(history: History, compared: pl.DataFrame) -> None:
    def other_url(row: Row) -> str | None:
        run = {"run_id": row["other_run_id"], "scope": row["other_scope"]}
        return ui.run_url(run) if run["run_id"] else None

    head = compared.row(0, named=True)
    other = history.find_runs(head["other_run_id"], scope=head["other_scope"]).row(0, named=True)
    name = other["name" if other["depth"] else "job"]
    when = ui.when(other["started_at"] or other["ended_at"])
    told = ui.link(", ".join(filter(None, (name, when))), other_url(head))
    ui.say("Against ", told, " (", ui.code(other["run_id"]), "). ", ui.strong(head["sentence"]))
    ui.table(
        compared,
        _COLUMNS,
        key="compared",
        labels={"duration_s": "This run", "other_duration_s": when or "Other run"},
        links={"other_duration_s": other_url},
        cells={"step": lambda row: row["step"] or ui.strong("The whole run")},
    )
