"""Work on text that repeats from record to record, such as a job's name."""

from collections.abc import Callable

import polars as pl


def per_value(text: pl.Expr, derive: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Text derived from text, worked out once for each distinct value: for slow patterns."""

    def derived(values: pl.Series) -> pl.Series:
        seen = values.unique().drop_nulls()
        return values.replace(seen, seen.to_frame().select(derive(pl.first())).to_series())

    return text.map_batches(derived, pl.String, is_elementwise=True)
