"""Tables that come as JSON: an object for each row, perhaps in a wrapper."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
import polars as pl

from dilog.readers.syntax import dumped
from dilog.readers.tables.headers import Header, placed
from dilog.readers.tables.table import TableFormat

MAX_KEYS = 1000
"""Objects make one table, with a column for each key that any has, up to this width."""
_MAX_WRAPPING = 3
_LINES_AT_ONCE = 1000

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


@dataclass
class _Pool:
    """Objects that spell each column alike."""

    titles: dict[str, str] = field(default_factory=dict)
    keys: dict[str, None] = field(default_factory=dict)
    rows: list[tuple[int, Object]] = field(default_factory=list)

    def takes(self, titles: Mapping[str, str]) -> bool:
        is_alike = all(self.titles.get(name, title) == title for name, title in titles.items())
        return is_alike and len(self.keys) < MAX_KEYS


def object_tables(
    known: TableFormat, found: Sequence[tuple[int, Object]]
) -> Iterator[tuple[Header, pl.DataFrame]]:
    """Files' objects as few tables. They leave out what is empty, so their keys are pooled."""
    by_keys: dict[tuple[str, ...], list[tuple[int, Object]]] = defaultdict(list)
    for entry in found:
        by_keys[tuple(entry[1][1])].append(entry)
    pools: list[_Pool] = []
    for keys, rows in by_keys.items():
        header = placed(keys, known)
        titles = {name: place.title for name, place in header.places.items()}
        if (pool := next((pool for pool in pools if pool.takes(titles)), None)) is None:
            pools.append(pool := _Pool())
        pool.titles |= titles
        pool.keys |= dict.fromkeys(keys[cell] for cell in header.used)
        pool.rows += rows
    for pool in pools:
        header = placed(tuple(pool.keys), known)
        cells = object_cells([row for _, row in pool.rows], header.titles, header.wanted)
        files = pl.Series([file for file, _ in pool.rows], dtype=pl.UInt32)
        yield header, cells.with_columns(file=files)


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


def json_lines_keys(text: bytes) -> list[str] | None:
    """Every key of any line; None unless each line is one object."""
    lines = pl.read_lines(text).to_series()
    if not (lines.str.starts_with("{") & lines.str.ends_with("}")).all():
        return None
    keys: dict[str, object] = {}
    # Polars takes the time of lines times keys, and each line may have keys of its own.
    for start in range(0, len(lines), _LINES_AT_ONCE):
        some = lines.slice(start, _LINES_AT_ONCE).str.join("\n").cast(pl.Binary).item()
        try:
            keys |= pl.scan_ndjson(some, infer_schema_length=None).collect_schema()
        except pl.exceptions.PolarsError:
            return None
        if len(keys) > MAX_KEYS:
            return None
    return list(keys)


def json_lines_cells(text: bytes, header: Header) -> pl.DataFrame | None:
    """The wanted values as text; None if one is nested too deeply for Polars."""
    titles = {str(cell): header.titles[cell] for cell in header.wanted}
    found = pl.read_ndjson(text, schema=dict.fromkeys(titles.values(), pl.String))
    cells = {cell: found[title] for cell, title in titles.items()}
    lines = None
    for cell, values in cells.items():
        # Polars' own text for a nested value is not valid JSON.
        if len(nested := (values.str.starts_with("{") | values.str.starts_with("[")).arg_true()):
            lines = pl.read_lines(text).to_series() if lines is None else lines
            exact = lines[nested].str.json_path_match(f"$[{dumped(titles[cell]).decode()}]")
            if exact.has_nulls():
                return None
            values.scatter(nested, exact)
    return pl.DataFrame(cells).with_columns(line=pl.int_range(1, found.height + 1))
