"""Drift on a page: one series in detail, a job's verdicts, and the findings about one run."""

from typing import Any

import polars as pl
import streamlit as st

from dilog import ui
from dilog.charts import drift_charts
from dilog.history import History
from dilog.history.drift import sentences
from dilog.model.schema import SERIES
from dilog.ui.links import Row
from dilog.ui.text import Tone
from dilog.wording.words import counted, duration, label

_TONES: dict[str, Tone] = {
    "slow_lately": "bad",
    "slower": "bad",
    "more_data": "info",
    "faster": "good",
}
_PARAMETERS = dict(zip(SERIES, ("tool", "in", "name", "step", "item"), strict=True))
_CHAIN_SHOWN = 12


def verdict_badge(row: Row) -> ui.Html:
    """A verdict in its colour."""
    return ui.badge(row["verdict"].replace("_", " "), _TONES.get(row["verdict"], "quiet"))


def series_parameters(row: Row) -> dict[str, str | None]:
    """The parameters of the Drift page that choose this series."""
    return {parameter: row[column] for column, parameter in _PARAMETERS.items()}


def chosen_series(verdicts: pl.DataFrame) -> dict[str, Any] | None:
    """The series that the URL names, if it is among these."""
    if ui.param("name") is None:
        return None
    asked = {column: ui.param(parameter) for column, parameter in _PARAMETERS.items()}
    named = verdicts.filter(
        pl.col(column).eq_missing(value)
        for column, value in asked.items()
        if value is not None or column == "step"
    )
    # A link leaves out what its series lacks, so a namesake that has it comes second.
    has_more = (pl.col(name).is_not_null() for name in ("workspace", "item"))
    return next(named.sort(has_more, maintain_order=True).iter_rows(named=True), None)


def verdict_table(
    verdicts: pl.DataFrame, key: str, chosen: Row | None = None, **options: Any
) -> None:
    """The ranked list. A row opens its series on the Drift page."""

    def opens(row: Row) -> str:
        return (
            ui.here(**series_parameters(row))
            if chosen
            else ui.url("drift", **series_parameters(row))
        )

    is_mixed = verdicts["workspace"].n_unique() > 1
    ui.table(
        verdicts,
        [
            *("verdict", "job", "step", "item", *["workspace"] * is_mixed, "change_pct", "since"),
            *("shape", "before_s", "after_s", "lost_per_day_s", "caveat"),
        ],
        key=key,
        labels={
            "change_pct": label(sentences.change_column(verdicts)),
            "after_s": "Now",
            "lost_per_day_s": "Lost a day",
        },
        links=dict.fromkeys(("job", "step", "item"), opens),
        cells={
            "verdict": verdict_badge,
            **({"since": _since} if verdicts["since"].count() else {}),
        },
        is_marked=lambda row: bool(chosen and all(row[name] == chosen[name] for name in SERIES)),
        **options,
    )


def _since(row: Row) -> str:
    return sentences.day(row["since"], ui.timezone()) if row["since"] else ""


def series_detail(history: History, row: dict[str, Any]) -> None:
    """The verdict, the runs over time and against volume, the split by step and what changed."""
    ui.say(verdict_badge(row), "\N{EN SPACE}", row["sentence"])
    if row["note"]:
        ui.note(row["note"])
    runs, zone = history.drift_runs(row), ui.timezone()
    if runs.is_empty():
        return
    ui.chart(drift_charts.drift(runs, zone), "Duration of each run against the expected range")
    if row["change_pct"] is not None:
        ui.note(_basis(row))
    split = history.drift_split(row) if row["since"] else pl.DataFrame()
    has_volume, has_split = runs["volume"].n_unique() > 1, split.height > 1
    places = iter(st.columns(has_volume + has_split or 1, gap="large"))
    if has_volume:
        with next(places):
            ui.heading("Duration against volume")
            ui.chart(drift_charts.drift_by_volume(runs, zone), "Duration against volume")
    if has_split:
        with next(places):
            ui.heading("Time added to a run, by step")
            ui.chart(drift_charts.drift_by_step(split), "Time added by each step and phase")
    if row["since"]:
        ui.heading("What else changed then")
        empty = "No parameter, attribute, runtime, parallelism, trigger, source or target changed."
        ui.table(history.drift_changes(row), key="changes", empty=empty)


def _basis(row: Row) -> str:
    overhead = row["overhead_rate"]
    change, low, high = (f"{row[f'change{end}_pct']:+z.0f}%" for end in ("", "_low", "_high"))
    facts = (
        f"{change}{' at equal volume' if row['measure'] else ''} (95% interval {low} to {high}),",
        f"from {counted(row['runs'], 'comparable run')}.",
        overhead is not None and f"About {overhead:.0%} of a run is fixed overhead.",
        row["calendar"] and f"Allows for effects of: {row['calendar']}.",
        "The band holds 19 runs in 20.",
    )
    return " ".join(fact for fact in facts if fact)


def job_drift(history: History, job: str) -> None:
    """For the Job page: the job's own series in detail, and the steps that have changed."""
    verdicts = history.drift(ui.timezone())
    is_own = pl.when(pl.col("step").is_null()).then("job").otherwise("step")
    is_own = (is_own == job) | is_own.str.ends_with(f"/{job}")
    own = verdicts.filter(is_own).sort(
        pl.col("since").is_null(), pl.col("runs").neg(), maintain_order=True
    )
    ui.heading("Drift")
    if own.is_empty():
        ui.note("This job has no runs to compare.")
        return
    row = own.row(0, named=True)
    if own.height > 1:
        ui.note(f"Of its {own.height} series, this is {sentences.name(row)}.")
    series_detail(history, row)
    is_shown = pl.all_horizontal(pl.col(name).eq_missing(row[name]) for name in SERIES)
    others = verdicts.filter(pl.col("since").is_not_null(), ~is_shown)
    if others.height:
        ui.heading("Steps and items that changed")
        verdict_table(others, "drift", page_size=10)


def run_findings(explained: pl.DataFrame) -> None:
    """For the Run page: a run and its steps against what was expected."""
    if caller := explained["step"][0]:
        explained = explained.with_columns(pl.col("step").str.strip_prefix(f"{caller}/"))
    run, steps = explained.row(0, named=True), explained.slice(1)
    ui.heading("Against earlier runs")
    if run["unusual"] or run["before_run_id"]:
        ui.notice(run["sentence"], tone="info" if run["unusual"] == "fast" else "warning")
    else:
        ui.say(run["sentence"])
    if steps.filter("is_leaf")["expected_s"].count():
        ui.chart(drift_charts.run_against_usual(explained), "Steps against their expected range")
    if steps.height > 1 and run["duration_s"] is not None:
        _chain(steps.filter("on_chain", "is_leaf"))
    if steps["expected_s"].count():
        with st.expander("Every step against its usual time"):
            ui.table(
                steps,
                ["step", "item", "duration_s", "expected_s", "extra_s", "unusual", "on_chain"],
                key="usual",
                labels={"on_chain": "Set the length"},
            )


def _chain(chain: pl.DataFrame) -> None:
    longest = chain.filter(pl.col("duration_s").rank("ordinal", descending=True) <= _CHAIN_SHOWN)
    links = (
        f"{step['item'] or step['name']} ({duration(step['duration_s'])})"
        if chain["name"].n_unique() < chain["item"].n_unique()
        else f"{step['name']} ({duration(step['duration_s'])})"
        for step in longest.sort("started_at").to_dicts()
    )
    shorter = chain.height - longest.height
    if longest.height:
        rest = f", and {counted(shorter, 'shorter step')}" if shorter else ""
        ui.say(ui.strong("What set its length: "), " → ".join(links), rest, ".")
