"""Cells that hold JSON."""

import polars as pl

from dilog.readers.decoding import decoded


def parsed_json(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Each cell in the shape of `dtype`; null where it is not JSON."""
    is_json = (text.str.starts_with("{") | text.str.starts_with("[")).fill_null(False)
    is_json &= ~text.is_in(["{}", "[]"]).fill_null(True)
    if not is_json.any():
        return pl.repeat(None, len(text), dtype=dtype, eager=True).alias(text.name)
    cells = pl.DataFrame({"json": '{"value":' + text.filter(is_json) + "}"})
    values = decoded(cells, {"value": dtype})["value"].alias(text.name)
    return values if is_json.all() else values.gather((is_json.cum_sum() - 1).set(~is_json, None))
