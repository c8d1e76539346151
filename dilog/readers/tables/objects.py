"""Tables that come as JSON: an object for each row, perhaps in a wrapper."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
import polars as pl

from dilog.readers.syntax import dumped

_MAX_WRAPPING = 3

Object = tuple[int, Mapping[str, Any]]
"""A JSON object and its line."""


def inner_objects(line: int, value: Mapping[str, Any], depth: int = 0) -> Iterator[Object]:
    """The rows that an object wraps: a list of objects, or `columns` with `rows` or `data`."""
    columns, rows = value.get("columns"), value.get("rows", value.get("data"))
    if isinstance(columns, list) and isinstance(rows, list) and rows and isinstance(rows[0], list):
        titles = [
            str(c.get("name", c.get("columnName")) if isinstance(c, dict) else c) for c in columns
        ]
        yield from (
            (line, dict(zip(titles, row, strict=False))) for row in rows if isinstance(row, list)
        )
        return
    for member in value.values() if depth < _MAX_WRAPPING else ():
        for element in member if isinstance(member, list) else [member]:
            if isinstance(element, dict):
                inside = list(inner_objects(line, element, depth + 1)) if _wraps(element) else []
                yield from inside or ([(line, element)] if isinstance(member, list) else [])


def _wraps(value: Mapping[str, Any]) -> bool:
    return len(value) <= 4 and any(isinstance(member, list | dict) for member in value.values())


def object_cells(
    objects: Sequence[Object], titles: Sequence[str], wanted: Sequence[int]
) -> pl.DataFrame:
    """The wanted values of JSON objects as text. A nested value stays JSON."""

    def column(title: str) -> pl.Series:
        values = [row.get(title) for _, row in objects]
        if set(map(type, values)) - {str, type(None)}:
            values = [v if v is None or isinstance(v, str) else dumped(v).decode() for v in values]
        return pl.Series(values, dtype=pl.String, strict=False)

    lines = pl.Series([line for line, _ in objects], dtype=pl.Int64)
    return pl.DataFrame({"line": lines} | {str(cell): column(titles[cell]) for cell in wanted})


def first_object(text: bytes) -> object:
    """The value on the first of several lines, if there is one."""
    try:
        return orjson.loads(text[: text.find(b"\n", 0, len(text) // 2) + 1])
    except orjson.JSONDecodeError:
        return None


def json_lines_schema(text: bytes) -> pl.Schema | None:
    """Every key of any line; None unless each line is one object."""
    lines = pl.read_lines(text).to_series()
    if not (lines.str.starts_with("{") & lines.str.ends_with("}")).all():
        return None
    try:
        return pl.scan_ndjson(text, infer_schema_length=None).collect_schema()
    except pl.exceptions.PolarsError:
        return None


def json_lines_cells(text: bytes, schema: pl.Schema, wanted: Sequence[int]) -> pl.DataFrame:
    """The wanted values as text. Polars' own text for a nested value is not valid JSON."""
    titles = {str(cell): schema.names()[cell] for cell in wanted}
    flat = {title: pl.String for title in titles.values() if not schema[title].is_nested()}
    cells = pl.read_ndjson(text, schema=flat)
    if nested := [title for title in titles.values() if title not in flat]:
        lines = pl.read_lines(text).to_series()
        paths = {title: f"$[{dumped(title).decode()}]" for title in nested}
        cells = cells.with_columns(lines.str.json_path_match(paths[t]).alias(t) for t in nested)
    named = pl.DataFrame({cell: cells[title] for cell, title in titles.items()})
    return named.with_columns(line=pl.int_range(1, cells.height + 1))
