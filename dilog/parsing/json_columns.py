"""Decodes JSON into columns with Polars. Only what that refuses is first reshaped in Python."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from dilog.model.schema import TEXT_MAP
from dilog.parsing.json_values import dumped, parsed
from dilog.parsing.spellings import Style, spellings

_BYTES_AT_ONCE = 2 << 20
"""Decoding takes ten times as much memory, which can be used again if it is no more than this."""
# ConvertTo-Json writes what lies below its depth as `@{dataRead=20; dataWritten=20}`.
_POWERSHELL = re.compile(r"(?:^@\{|; )(\w+)=([^;]*?)(?=; |\}$)")
_text = pl.col("text")
# Polars decodes all rows as one array, so `{},{}` gives two values and two halves give one.
# It also turns half of a surrogate pair into a zero byte.
_is_misread = ~(_text.str.starts_with("{") & _text.str.ends_with("}")) | _text.str.contains(
    r"\\u[dD][89abAB]..(?:[^\\]|\\[^u])"
)
# An object and then a value that is no key, as in any list of objects.
_NEXT_VALUE = r'\}\s*,\s*(?:[^"\s]|"(?:[^"\\]|\\.)*"\s*[^:\s])'


def with_records(
    lines: pl.LazyFrame, shape: pl.DataType, styles: Sequence[Style] = ()
) -> pl.DataFrame:
    """The lines with their `text` as a `record`, as `decoded` gives it, and a `digest` of it.

    Objects without lists are decoded as they are scanned, while they are in the processor's cache.
    For deeper ones, the pieces of a scan are too small.
    """
    lines = lines.with_columns(digest=_text.hash())
    is_plain = ~(_is_odd(shape, styles) | _text.str.contains(_NEXT_VALUE))
    record = pl.when("is_plain").then(_text).str.json_decode(shape)
    rows = None
    if not any(dtype == pl.List for _, dtype in fields_of(shape)):
        with suppress(pl.exceptions.PolarsError):
            rows = lines.with_columns(is_plain=is_plain).with_columns(record=record).collect()
    if rows is None:
        rows = lines.collect().rechunk()
        return rows.with_columns(record=_of_objects(rows["text"], shape, styles))
    rest = rows.drop_in_place("is_plain").not_().arg_true()
    records = _of_objects(rows["text"].gather(rest), shape, styles)
    if not records.count():
        return rows
    places = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
    places.scatter(rest, places.head(len(rest)) + rows.height)
    every = pl.concat([rows["record"], records], rechunk=True)
    return rows.with_columns(record=every.gather(places))


def _of_objects(texts: pl.Series, shape: pl.DataType, styles: Sequence[Style]) -> pl.Series:
    if not (has_object := texts.str.contains("{", literal=True)).any():
        return pl.Series(dtype=shape).clear(len(texts))
    return decoded(texts.set(~has_object, None), shape, styles)


def decoded(texts: pl.Series, shape: pl.DataType, styles: Sequence[Style] = ()) -> pl.Series:
    """Each text as a struct or map of this shape, whose leaves are text; null if it is no object.

    A value of another shape than declared is converted where that loses nothing (an object as
    text, JSON inside a string) and is null otherwise. Keys may come in any of the `styles`.
    """
    fit = fitter(shape, styles)

    def reshaped(some: pl.Series, is_odd: pl.Expr) -> pl.Series:
        odd = some.to_frame("text").select(is_odd.arg_true()).to_series()
        if odd.is_empty():
            return some
        fitted = (fit(parsed(text)) for text in some.gather(odd))
        return some.clone().scatter(
            odd,
            pl.Series([v if v is None else dumped(v).decode() for v in fitted], dtype=pl.String),
        )

    def values_of(block: pl.Series) -> pl.Series:
        if (values := _strictly(block, shape, has_lists=has_lists)) is None:
            block = reshaped(block, _is_likely_odd(shape))
            if (values := _strictly(block, shape, has_lists=has_lists)) is None:
                values = reshaped(block, _text.is_not_null()).str.json_decode(shape)
        return values

    texts = reshaped(texts, _is_odd(shape, styles))
    has_lists = texts.str.contains(_NEXT_VALUE).any()
    rows = (
        len(texts) * _BYTES_AT_ONCE // max(int(texts.str.len_bytes().cast(pl.Int64).sum()), 1) + 1
    )
    return pl.concat(values_of(texts.slice(at, rows)) for at in range(0, max(len(texts), 1), rows))


def _is_odd(shape: pl.DataType, styles: Sequence[Style]) -> pl.Expr:
    names = {name for name, _ in fields_of(shape)}
    respelled = [f'"{name}"' for name in spellings(styles, *names) - names]
    return _is_misread | _text.str.contains_any(respelled) if styles else _is_misread


def _strictly(texts: pl.Series, shape: pl.DataType, *, has_lists: bool) -> pl.Series | None:
    try:
        if has_lists:
            # Two values on a line and one on two would keep the count, but fail as members.
            members = pl.select(pl.concat_str(pl.lit('{"v":'), pl.lit(texts), pl.lit("}")))
            values = members.to_series().str.json_decode(pl.Struct({"v": shape})).struct[0]
        else:
            values = texts.str.json_decode(shape)
    except pl.exceptions.PolarsError:
        return None
    return values if len(values) == len(texts) else None


def _is_likely_odd(shape: pl.DataType) -> pl.Expr:
    """Spots the usual misfits, so that they alone are converted one by one."""
    if shape == TEXT_MAP:
        return _text.str.contains(r'"\s*:\s*[\[{]')
    nested = {pl.escape_regex(name): dtype for name, dtype in fields_of(shape) if dtype.is_nested()}
    maps = "|".join(name for name, dtype in nested.items() if dtype == TEXT_MAP)
    return _text.str.contains(
        rf'"(?:{"|".join(nested)})"\s*:\s*"|"(?:{maps})"\s*:\s*\{{[^}}]*:\s*[\[{{]'
    )


def fields_of(dtype: Any) -> Iterator[tuple[str, Any]]:
    """The name and type of the fields at every depth."""
    if isinstance(dtype, pl.Struct):
        for field in dtype.fields:
            yield field.name, field.dtype
            yield from fields_of(field.dtype)
    elif dtype.is_nested():
        yield from fields_of(dtype.value if isinstance(dtype, pl.Map) else dtype.inner)


def fitter(dtype: Any, styles: Sequence[Style]) -> Callable[[Any], Any]:
    """A function that puts a parsed value in the declared shape."""
    if isinstance(dtype, pl.List):
        fit = fitter(dtype.inner, styles)
        elements = _listed if dtype.inner == pl.String else _unquoted
        return lambda value: None if (found := elements(value)) is None else [*map(fit, found)]
    if isinstance(dtype, pl.Map):
        fit = fitter(dtype.value, styles)
        return lambda value: _if_object(value, lambda o: {k: fit(v) for k, v in o.items()})
    if isinstance(dtype, pl.Struct):
        fits = {field.name: fitter(field.dtype, styles) for field in dtype.fields}
        names = {key: name for name in fits for key in spellings(styles, name)}
        return lambda value: _if_object(
            value,
            lambda o: {
                n: fits[n](v) for k, v in o.items() if v is not None and (n := names.get(k))
            },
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
