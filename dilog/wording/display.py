"""Result tables as people read them. A column's name says how: `_s`, `_pct`, `_rate`, `bytes`."""

from collections.abc import Callable
from typing import Any

import polars as pl

from dilog.wording import words
from dilog.wording.expressions import clock_text

_SHORT_OCID = r"^ocid1\.\w+\..*(\w{8})$"


def status_text(columns: list[str]) -> pl.Expr:
    """The status with what qualifies it, as far as `columns` tell."""
    status = pl.col("status").cast(pl.String)
    notes = {
        "no_final_record": (pl.col("no_final_record"), pl.lit("no final record")),
        "provisional": (pl.col("provisional"), status + " (provisional)"),
        "steps_failed": (
            (status == "succeeded") & (pl.col("steps_failed") > 0),
            status + " (a step failed)",
        ),
    }
    return pl.coalesce(
        *(pl.when(test).then(text) for name, (test, text) in notes.items() if name in columns),
        status,
    ).alias("status")


def workspace_text(workspace: pl.Expr) -> pl.Expr:
    """An OCID by its last characters, as Oracle's console shows it."""
    return workspace.str.replace(_SHORT_OCID, "…$1")


def readable(frame: pl.DataFrame, timezone: str = "UTC", *, short: bool = True) -> pl.DataFrame:
    """Every column as text, under its own name; unknown is empty. `short` shortens OCIDs."""
    if "status" in frame:
        frame = frame.with_columns(status_text(frame.columns))
    if short and "workspace" in frame:
        frame = frame.with_columns(workspace_text(pl.col("workspace")))
    return pl.DataFrame([_as_text(column, timezone).fill_null("") for column in frame])


def _as_text(column: pl.Series, timezone: str) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.to_frame().select(clock_text(pl.first(), timezone)).to_series()
    spell = _speller(column)
    if column.dtype.is_float():
        column = column.set(~column.is_finite(), None)
    return pl.Series(
        column.name, [None if v is None else spell(v) for v in column.to_list()], pl.String
    )


def _speller(column: pl.Series) -> Callable[[Any], str]:
    name, dtype = column.name, column.dtype
    is_number = dtype.is_numeric()
    spellers: list[tuple[bool, Callable[[Any], str]]] = [
        (is_number and name.endswith("_s"), words.duration),
        (is_number and "bytes" in name, words.size),
        (is_number and name.endswith("_pct"), "{:+z.0f}%".format),
        (is_number and "cost" in name.split("_"), words.money),
        (name == "attainment", words.share_kept),
        (is_number and name.endswith("_rate"), "{:.1%}".format),
        (
            is_number and name != "line",
            lambda v: f"{v:,.0f}" if abs(v) >= 100 or v == int(v) else f"{v:.3g}",
        ),
        (dtype == pl.Boolean, lambda v: "yes" if v else "no"),
        (dtype == pl.List, lambda v: ", ".join(map(str, v))),
        (dtype == pl.Map, lambda v: ", ".join(f"{key}={value}" for key, value in v.items())),
    ]
    return next((spell for applies, spell in spellers if applies), str)
