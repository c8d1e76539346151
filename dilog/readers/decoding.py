"""Decodes JSON records into columns. A record that will not decode costs only itself."""

import json
from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl

from dilog.model.schema import Schema

_BLOCK = 512
_text = pl.col("json")


def decoded(records: pl.DataFrame, fields: Schema) -> pl.DataFrame:
    """Add the fields to records (`file`, `line`, `json`). They are null where `json` is no object.

    A value of another shape than declared is converted where that loses nothing (an object as
    text, JSON inside a string) and is null otherwise.
    """
    shape = pl.Struct(fields)
    texts = records["json"]
    if (values := _strictly(texts, shape)) is None:
        odd = records.select(_likely_odd(shape)).to_series().arg_true()
        texts = texts.clone().scatter(odd, _conformed(texts.gather(odd), shape))
        if (values := _strictly(texts, shape)) is None:
            blocks = (texts.slice(start, _BLOCK) for start in range(0, len(texts), _BLOCK))
            values = pl.concat(_leniently(block, shape) for block in blocks)
    return records.hstack(values.struct.unnest())


def _strictly(texts: pl.Series, shape: pl.Struct) -> pl.Series | None:
    try:
        values = texts.str.json_decode(shape)
    except pl.exceptions.PolarsError:
        return None
    # Polars decodes all rows as one array, so `{},{}` gives two values and two halves give one.
    is_whole = texts.str.starts_with("{") & texts.str.ends_with("}")
    return values if len(values) == len(texts) and is_whole.all() else None


def _leniently(texts: pl.Series, shape: pl.Struct) -> pl.Series:
    values = _strictly(texts, shape)
    return _conformed(texts, shape).str.json_decode(shape) if values is None else values


def _likely_odd(shape: pl.Struct) -> pl.Expr:
    """Spots the usual misfits, so that they alone are converted one by one."""
    odd = ~(_text.str.starts_with("{") & _text.str.ends_with("}"))
    nested = dict(_nested_fields(shape))
    if maps := [name for name, dtype in nested.items() if dtype == pl.Map(pl.String, pl.String)]:
        odd |= _text.str.contains(rf'"(?:{"|".join(maps)})"\s*:\s*\{{[^}}]*:\s*[\[{{]')
    if nested:
        odd |= _text.str.contains(rf'"(?:{"|".join(nested)})"\s*:\s*"')
    return odd


def _nested_fields(shape: pl.Struct) -> Iterator[tuple[str, Any]]:
    for field in shape.fields:
        if field.dtype.is_nested():
            yield pl.escape_regex(field.name), field.dtype
        if isinstance(field.dtype, pl.Struct):
            yield from _nested_fields(field.dtype)


def _conformed(texts: pl.Series, shape: pl.Struct) -> pl.Series:
    values = (_fitted(text, shape) for text in texts)
    return pl.Series(
        [None if v is None else orjson.dumps(v).decode() for v in values], dtype=pl.String
    )


def _fitted(value: Any, dtype: Any) -> Any:
    """The value in the declared shape."""
    if value is None:
        return None
    if not dtype.is_nested():
        return orjson.dumps(value).decode() if isinstance(value, dict | list) else value
    if isinstance(value, str):
        value = _parsed(value)
    if isinstance(dtype, pl.List):
        elements = [value] if isinstance(value, dict) else value
        return [_fitted(v, dtype.inner) for v in elements] if isinstance(elements, list) else None
    if not isinstance(value, dict):
        return None
    if isinstance(dtype, pl.Map):
        return {key: _fitted(member, dtype.value) for key, member in value.items()}
    return {f.name: _fitted(value[f.name], f.dtype) for f in dtype.fields if f.name in value}


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:  # the standard parser also takes NaN and raw tabs, which loggers do write
        return orjson.loads(
            json.dumps(json.loads(text, strict=False, parse_constant=lambda _: None))
        )
    except (ValueError, RecursionError):
        return None
