"""Decodes JSON records into columns. A record that will not decode costs only itself."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from dilog.model.schema import Schema
from dilog.readers.syntax import dumped, parsed

_BLOCK = 512
# ConvertTo-Json writes what lies below its depth as `@{dataRead=20; dataWritten=20}`.
_POWERSHELL = re.compile(r"(?:^@\{|; )(\w+)=([^;]*?)(?=; |\}$)")
_text = pl.col("json")
# Polars decodes all rows as one array, so `{},{}` gives two values and two halves give one.
# It also turns half of a surrogate pair into a zero byte.
_is_misread = ~(_text.str.starts_with("{") & _text.str.ends_with("}")) | _text.str.contains(
    r"\\u[dD][89abAB]..(?:[^\\]|\\[^u])"
)
# An object and then a value that is no key, as in any list of objects.
_NEXT_VALUE = r'\}\s*,\s*(?:[^"\s]|"(?:[^"\\]|\\.)*"\s*[^:\s])'


def decoded(records: pl.DataFrame, fields: Schema) -> pl.DataFrame:
    """Add the fields to records (`file`, `line`, `json`). They are null where `json` is no object.

    A value of another shape than declared is converted where that loses nothing (an object as
    text, JSON inside a string) and is null otherwise.
    """
    texts = records["json"]
    shape = pl.Struct(fields)
    if (values := _strictly(texts, shape)) is None:
        texts = texts.str.strip_chars(" \t\r")
        odd = texts.to_frame().select(_likely_odd(shape)).to_series().arg_true()
        texts = texts.clone().scatter(odd, _conformed(texts.gather(odd), shape))
        if (values := _strictly(texts, shape)) is None:
            blocks = (texts.slice(start, _BLOCK) for start in range(0, len(texts), _BLOCK))
            values = pl.concat(_leniently(block, shape) for block in blocks)
    return records.hstack(values.struct.unnest())


def _strictly(texts: pl.Series, shape: pl.Struct) -> pl.Series | None:
    if texts.to_frame().select(_is_misread.any()).item():
        return None
    try:
        if texts.str.contains(_NEXT_VALUE).any():
            # Two values on a line and one on two would keep the count, but fail as members.
            members = pl.select(pl.concat_str(pl.lit('{"v":'), pl.lit(texts), pl.lit("}")))
            values = members.to_series().str.json_decode(pl.Struct({"v": shape})).struct[0]
        else:
            values = texts.str.json_decode(shape)
    except pl.exceptions.PolarsError:
        return None
    return values if len(values) == len(texts) else None


def _leniently(texts: pl.Series, shape: pl.Struct) -> pl.Series:
    values = _strictly(texts, shape)
    return _conformed(texts, shape).str.json_decode(shape) if values is None else values


def _likely_odd(shape: pl.Struct) -> pl.Expr:
    """Spots the usual misfits, so that they alone are converted one by one."""
    odd = _is_misread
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
    fit = _fitter(shape)
    values = (None if text is None else fit(parsed(text)) for text in texts)
    return pl.Series("json", [v if v is None else dumped(v).decode() for v in values], pl.String)


def _fitter(dtype: Any) -> Callable[[Any], Any]:
    """A function that puts a parsed value in the declared shape."""
    if isinstance(dtype, pl.List):
        fit, elements = _fitter(dtype.inner), _listed if dtype.inner == pl.String else _unquoted
        return lambda value: None if (found := elements(value)) is None else [*map(fit, found)]
    if isinstance(dtype, pl.Map):
        fit = _fitter(dtype.value)
        return lambda value: _if_object(value, lambda o: {k: fit(v) for k, v in o.items()})
    if isinstance(dtype, pl.Struct):
        fits = {field.name: _fitter(field.dtype) for field in dtype.fields}
        return lambda value: _if_object(
            value, lambda o: {k: fits[k](v) for k, v in o.items() if k in fits}
        )
    return lambda value: dumped(value).decode() if isinstance(value, dict | list) else value


def _listed(value: Any) -> list[Any] | None:
    """PowerShell writes a list of one as its element."""
    return value if value is None or isinstance(value, list) else [value]


def _unquoted(value: Any) -> list[Any] | None:
    """A list of objects may be JSON inside a string."""
    return _listed(parsed(value) if isinstance(value, str) and value[:1] in "[" else value)


def _if_object(value: Any, fit: Callable[[dict[str, Any]], Any]) -> Any:
    if isinstance(value, str):
        value = dict(_POWERSHELL.findall(value)) if value.startswith("@{") else parsed(value)
    return fit(value) if isinstance(value, dict) else None
