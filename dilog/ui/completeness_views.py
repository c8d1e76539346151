"""The parts of the Completeness page."""

from dataclasses import replace

import polars as pl

from dilog import ui
from dilog.charts.health_charts import load_volumes
from dilog.history import History
from dilog.history.completeness import items_left_out
from dilog.history.evidence import series_key
from dilog.model.schema import SERIES
from dilog.ui.job_views import named
from dilog.ui.text import Part, Tone
from dilog.wording.words import counted

_TONES: dict[str, Tone] = {
    "complete": "good",
    "empty load": "bad",
    **dict.fromkeys(("low volume", "rows lost", "null values"), "warning"),
}


def lead(assets: pl.DataFrame, loops: pl.DataFrame) -> None:
    """The answer in a sentence, and the headline figures."""
    short, gaps = assets.filter(pl.col("verdict") != "complete"), loops.filter("is_latest")
    parts: list[Part] = []
    if short.height:
        subject = f"The last load of {counted(short.height, 'asset')} fell short"
        parts += [ui.strong(subject), *named(short)]
    if gaps.height:
        parts += [ui.strong(f"{counted(gaps.height, 'loop')} left out items"), *named(gaps)]
    which = "the one asset" if assets.height == 1 else f"each of {assets.height:,} assets"
    ui.lead(*(parts or [f"The last load of {which} was whole."]))

    def summed(column: str) -> str:
        return ui.rounded(float(assets[column].sum())) if assets[column].count() else ""

    ui.figures(
        ui.Figure("Loads", summed("loads")),
        ui.Figure("Fell short", summed("short_loads")),
        ui.Figure("Loops with gaps", f"{loops.height:,}"),
        ui.Figure("Rows written", summed("rows_written")),
        ui.Figure("Rows rejected", summed("rows_rejected")),
    )


def asset_volumes(history: History, assets: pl.DataFrame) -> None:
    """The loads of the chosen asset, by default the worst, then all assets."""
    key = pl.concat_str([pl.col(name).fill_null("") for name in SERIES], separator="|")
    chosen = (
        assets.filter(key == (ui.param("asset") or "")).vstack(assets.head(1)).row(0, named=True)
    )
    names = dict.fromkeys(
        chosen[name] for name in ("job", "step", "target", "item") if chosen[name]
    )
    ui.heading(" · ".join(names))
    own = history.with_filters(replace(history.filters, job=(chosen["job"],)))
    loads = own.loads().filter(key == series_key(chosen))
    ui.chart(load_volumes(loads, ui.timezone()), "The rows of each load")
    ui.note(
        "The grey line is the usual volume for that time of the week. "
        if loads["usual_rows"].count()
        else "There are too few loads to say what is usual. ",
        "Choose another asset below." if assets.height > 1 else None,
    )
    shown = assets.with_columns(asset=pl.coalesce("target", "item", "step", "job"))
    columns = ["asset", "job", "workspace", "verdict", "last_rows", "usual_rows", "short_loads"]
    shares = {
        f"{name}_rate": name.capitalize() for name in ("written", "rejected", "null", "transformed")
    }
    ui.table(
        shown,
        [*columns, *shares],
        labels=shares
        | {
            "verdict": "Last load",
            "last_rows": "Rows",
            "usual_rows": "Usual",
            "short_loads": "Fell short",
        },
        links={"asset": lambda row: ui.here(asset=series_key(row))},
        cells=ui.badges("verdict", _TONES),
        is_marked=lambda row: series_key(row) == series_key(chosen),
        download="completeness",
    )


def shortfalls(history: History, loops: pl.DataFrame) -> None:
    """The loops that left out items and the loads that fell short, if there are any."""
    if loops.height:
        ui.heading("Missing from a loop")
        items = items_left_out(history).with_columns(
            now=pl.when("is_ongoing").then(pl.lit("missing")).otherwise(pl.lit("back"))
        )
        ui.table(
            items,
            ["item", "now", "last_loaded_at", "since", "runs", "job", "step"],
            key="loops",
            labels={"since": "First left out", "runs": "Runs without it"},
            cells=ui.badges("now", {"missing": "warning"}),
            page_size=10,
            download="missing-items",
        )
    if (short := history.loads(short=True)).height:
        ui.heading("Loads that fell short")
        columns = ["loaded_at", "job", "step", "item", "verdict", "detail"]
        ui.table(
            short,
            columns,
            key="short",
            cells=ui.badges("verdict", _TONES),
            page_size=5,
            download="short-loads",
        )
