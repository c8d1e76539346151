"""A step that loads other tables in each run. Each load is an item, so that they stay apart."""

import polars as pl

from dilog.analysis.runs.keys import among, key_of, series_key
from dilog.model.datasets import WRITE

_load = key_of(series_key, "source", "target")
_item, _tables = pl.col("item"), pl.col("tables")


def load_items(uses: pl.DataFrame) -> pl.DataFrame:
    """For each thing `said` by such a step, the table that names its `load`."""
    writes = (
        uses.filter("is_current", ~pl.col("is_declared"), _item.is_null(), direction=WRITE)
        .drop_nulls("said")
        .select("said", "dataset", series=series_key)
        .unique()
        .filter(pl.col("dataset").n_unique().over("series") > 1)
        .with_columns(tables=pl.col("dataset").hash().sum().over("said"))
    )
    is_apart = (_tables.n_unique().over("series", "dataset") == 1).all().over("series")
    return (
        writes.filter(is_apart, _tables.n_unique().over("series") > 1)
        .group_by("said", "series")
        .agg(load=pl.col("dataset").min())
    )


def with_load_items(uses: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The uses, with the `load_items` as their item."""
    rows = uses.join(items.select("said", "load"), on="said", how="left")
    return rows.with_columns(_item.fill_null(pl.col("load")))


def item_of_runs(telling: pl.LazyFrame, items: pl.DataFrame) -> pl.Expr:
    """The `item` of rows of the run table, with the `load_items`."""
    if items.is_empty():
        return _item
    loads = (
        telling.filter(among(series_key, items["series"]))
        .select(_load, "said")
        .unique()
        .join(items.lazy(), on="said")
        .group_by("key")
        .agg(pl.col("load").min())
        .collect()
    )
    return _item.fill_null(_load.replace_strict(*loads, default=None))
