"""A look into a table of no known format, for someone who is about to map its columns."""

import io
from collections.abc import Sequence
from itertools import islice

import polars as pl

from dilog.model.errors import DilogError
from dilog.model.schema import TEXT_MAP
from dilog.parsing.containers import grids
from dilog.parsing.csv_cells import Body, cells_of
from dilog.parsing.csv_start import MAX_PREAMBLE, first_rows, with_newlines
from dilog.parsing.grid import Grid
from dilog.parsing.json_columns import decoded
from dilog.parsing.json_records import find_records, inner_objects
from dilog.parsing.json_values import dumped, parsed, values
from dilog.parsing.limits import DamagedError
from dilog.parsing.unpacking import members, utf8, whole
from dilog.readers.tables.evidence import SAMPLE_ROWS
from dilog.readers.tables.text import cleaned
from dilog.readers.tables.working_out import Guess, worked_out

_ROWS = 1000


def first_table(name: str, data: bytes) -> pl.DataFrame | None:
    """The first rows as text, under their headers; None if the file holds no table."""
    try:
        _, chunks = next(members(name, io.BytesIO(data)), ("", iter(())))
        content, damage = whole(chunks)
        if damage:
            return None
        tables = grids(content)
        table = _of_text(utf8(content) or b"") if tables is None else _of_grids(tables)
    except (DamagedError, DilogError):
        return None
    return table if table is not None and table.width > 1 and table.height else None


def guessed(name: str, table: pl.DataFrame) -> Guess:
    """dilog's reading of a table from `first_table`: a mapping, its doubts, and any refusal."""
    return worked_out(name, table.columns, table.head(SAMPLE_ROWS).rows(), is_named=True)


def _of_grids(tables: Sequence[Grid]) -> pl.DataFrame | None:
    for grid in tables:
        cells = grid.cells().head(_ROWS).drop("line")
        if grid.titles:
            return _titled(cells, grid.titles[: cells.width])
        if rows := cells.head(MAX_PREAMBLE).rows():
            header = max(rows, key=_filled)
            return _titled(cells.slice(rows.index(header) + 1), header)
    return None


def _of_text(text: bytes) -> pl.DataFrame | None:
    if text.lstrip().startswith((b"{", b"[")) and (table := _of_json(text)) is not None:
        return table
    text = with_newlines(text)
    # A title has fewer cells than the header, and the header has at least as many as any row.
    header = max(first_rows(text), key=lambda row: _filled(row.cells), default=None)
    if header is None:
        return None
    rows, width = b"".join(io.BytesIO(text[header.end :]).readlines(1 << 20)), len(header.cells)
    cells, faults = cells_of([Body(0, 1, rows)], header.separator, width, range(width))
    is_prose = not rows or len(faults) > cells.height / 2
    return None if is_prose else _titled(cells.drop("file", "line").head(_ROWS), header.cells)


def _of_json(text: bytes) -> pl.DataFrame | None:
    found = find_records(values(text), lambda _: "object", set()).records.get("object", [])
    objects = [record for _, record in found[:_ROWS]]
    if len(objects) == 1:
        objects = [*map(dumped, islice(inner_objects(parsed(objects[0])), _ROWS))] or objects
    rows = decoded(pl.Series(objects, dtype=pl.Binary).cast(pl.String), TEXT_MAP)
    keys = rows.map.keys().explode().drop_nulls().unique(maintain_order=True).to_list()
    cells = pl.DataFrame({str(n): rows.map.get(key) for n, key in enumerate(keys)})
    return _titled(cells, keys) if keys else None


def _filled(row: Sequence[str | None]) -> int:
    return sum(bool(cell and cell.strip()) for cell in row)


def _titled(cells: pl.DataFrame, titles: Sequence[str | None]) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for title, column in zip(titles, cells, strict=True):
        if title and title.strip():
            columns.setdefault(title.strip(), cleaned(column))
    return pl.DataFrame(columns)
