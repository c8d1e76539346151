"""Cells that hold JSON."""

import polars as pl

from dilog.readers.decoding import decoded


def parsed_json(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Each cell in the shape of `dtype`; null where it is not JSON."""
    is_json = (text.str.starts_with("{") | text.str.starts_with("[")).fill_null(False)
    is_json &= ~text.is_in(["{}", "[]"]).fill_null(True)
    if not is_json.any():
        return pl.repeat(None, len(text), dtype=dtype, eager=True).alias(text.name)
    # Parameters and errors repeat from run to run, and are decoded once.
    distinct = text.filter(is_json).unique()
    values = decoded(pl.DataFrame({"json": '{"value":' + distinct + "}"}), {"value": dtype})[
        "value"
    ]
    rows = text.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=None)
    return values.gather(rows).alias(text.name)
