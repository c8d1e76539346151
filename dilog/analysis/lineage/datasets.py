"""What each run read and wrote, and what each series reads and writes as things are now."""

import polars as pl

from dilog.analysis.runs.keys import key_of, series_key
from dilog.model.items import stable
from dilog.model.schema import SERIES, happened_at
from dilog.model.status import is_succeeded

READ, WRITE, EXPOSURE = "read", "write", "exposure"
OF_SERIES = (*SERIES, "environment")
USE = ("direction", "namespace", "name")

# In somebody's own run table, the column `table` is read as the item.
_target = pl.coalesce("target", pl.when(pl.col("system") == "table").then("item"))
_SAID = ("source", "target")
_FORGOTTEN_AFTER, _RUNS_TO_REPLACE = pl.duration(days=35), 3


def _naming(table: pl.LazyFrame) -> pl.LazyFrame:
    return (
        table.with_columns(target=_target)
        .filter(pl.any_horizontal(pl.col(_SAID).is_not_null()), ~pl.col("is_debug"))
        .with_columns(said=key_of(series_key, *_SAID))
    )


def _exploded(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        rows.select(
            pl.exclude(_SAID),
            direction=pl.lit(direction),
            namespace=pl.lit(None, pl.String),
            name=stable(pl.col(column)).str.split(", "),
        )
        .explode("name", empty_as_null=True)
        .drop_nulls("name")
        for column, direction in (("source", READ), ("target", WRITE))
    )


def said(table: pl.LazyFrame) -> pl.DataFrame:
    """A row per series, set of names that its runs `said`, and name; and if it `is_current`."""
    sets = (
        _naming(table)
        .group_by("said")
        .agg(
            pl.col(*OF_SERIES, *_SAID).last(),
            first=happened_at.min(),
            last=happened_at.max(),
            successes=is_succeeded.sum(),
        )
        .collect()
    )
    last, successes = pl.col("last"), pl.col("successes")
    replaced_at = pl.col("first").filter(successes >= _RUNS_TO_REPLACE).max().over(series_key)
    forgotten_at = last.filter(successes > 0).max().over(series_key) - _FORGOTTEN_AFTER
    is_current = (last >= pl.max_horizontal(replaced_at, forgotten_at)).fill_null(True)
    return _exploded(sets.select("said", *OF_SERIES, *_SAID, is_current=is_current))


def of_runs(table: pl.LazyFrame, names: pl.DataFrame) -> pl.LazyFrame:
    """A row per run or step and name, of those that were `said`."""
    runs = _naming(table).drop("name")
    return runs.join(names.lazy().select("said", *USE), on="said", maintain_order="left")
