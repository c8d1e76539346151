"""What a generic pipeline or loop worked on: the `item` of a run."""

from collections.abc import Iterable

import polars as pl

from dilog.model.schema import KEY

# Compared without case or punctuation.
TABLE_PARAMETERS = ("table", "table_name", "p_table", "p_table_name", "target_table", "entity_name")

PER_RUN = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|(?:19|20)\d\d[-/_.]?(?:0\d|1[0-2])[-/_.]?[0-3]\d"
    r"(?:[T _/-]?\d\d(?:[-:_.]?\d\d){0,2}(?:\.\d+)?Z?)?"
    r"|\d{10,}"
)


def stable(name: pl.Expr) -> pl.Expr:
    """A name with its dates and ids replaced by `*`, so that it is the same on every run."""
    return name.str.replace_all(PER_RUN, "*")


def bare(name: pl.Expr) -> pl.Expr:
    """A name without case or punctuation."""
    return name.str.to_lowercase().str.replace_all(r"[\W_]", "")


def named_value(mapping: pl.Series, names: Iterable[str]) -> pl.Expr:
    """The map's value under the first of `names` that it has, however that is spelled."""
    keys = (
        mapping.to_frame()
        .lazy()
        .select(pl.first().map.keys().explode().unique())
        .collect()
        .to_series()
        .drop_nulls()
        .sort()
        .to_frame("key")
    )
    wanted = pl.DataFrame({"name": list(names)}, {"name": pl.String}).select(bare(pl.col("name")))
    found = wanted.join(
        keys.with_columns(name=bare(pl.col("key"))), on="name", maintain_order="left_right"
    )
    values = (pl.col(mapping.name).map.get(key) for key in found["key"])
    return pl.coalesce(*values, pl.lit(None, pl.String))


def named_item(mapping: pl.Series, parameters: Iterable[str]) -> pl.Expr:
    """The item that the first of these parameters names."""
    return stable(named_value(mapping, parameters))


def with_items(runs: pl.DataFrame, parameters: Iterable[str]) -> pl.DataFrame:
    """Take `item` from the first of these parameters that a run has; its steps inherit it."""
    runs = runs.with_columns(item=pl.coalesce(named_item(runs["parameters"], parameters), "item"))
    while True:
        parents = runs.filter(pl.col("item").is_not_null() & ~pl.col("is_leaf"))
        if parents.is_empty():
            return runs
        inherited = runs.select("system", "scope", run_id="parent_run_id").join(
            parents.select(*KEY, "item"), on=KEY, how="left", maintain_order="left"
        )["item"]
        if not (inherited.is_not_null() & runs["item"].is_null()).any():
            return runs
        runs = runs.with_columns(pl.col("item").fill_null(inherited))
