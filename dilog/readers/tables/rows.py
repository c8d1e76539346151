"""Reads delimited text row by row, so that a broken row costs only itself."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dilog.readers.tables.limits import MAX_CELL, TOO_LONG

_MAX_WRAPPED_CELLS = 32
"""In a row. Without a limit, lines that each leave a quote open would take quadratic time."""
_BLANK_LINES = re.compile(rb"[\r\n]*\n")
_REST_OF_CELL = re.compile(rb'(?:[^"]++|"")*+"[^\n]*+\n?')

csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))


@dataclass(slots=True)
class Body:
    """A file's text, with the line and the byte at which its unread rows start."""

    file: int
    line: int
    offset: int
    text: bytes


def loose_cells(row: str, separator: str) -> list[str] | None:
    """The cells of one row, with stray quotes as text."""
    try:
        return next(csv.reader([row], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None


def rows_of(body: Body, separator: str, width: int) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's line with its cells, or with why it has none. The body moves on past the row."""
    text = body.text
    while body.offset < len(text):
        line, end = body.line, text.find(b"\n", body.offset) + 1 or len(text)
        cells: list[str] | str = TOO_LONG
        if end - body.offset <= MAX_CELL:
            row = text[body.offset : end].decode(errors="replace")
            if '"' not in row:
                row = row.rstrip("\r\n").replace("\r", " ")
                cells = row.split(separator) if row else []
                if not row and (blank := _BLANK_LINES.match(text, end)):
                    end = blank.end()
            elif whole := _quoted_row(text, body.offset, separator, width):
                cells, end = whole
            elif row.count('"') % 2:
                cells = "a quote is not closed" if row.endswith("\n") else "the row is cut off"
            else:
                cells = loose_cells(row.rstrip("\r\n").replace("\r", " "), separator) or []
        body.line, body.offset = line + text.count(b"\n", body.offset, end), end
        yield line, cells


def _quoted_row(
    text: bytes, start: int, separator: str, width: int
) -> tuple[list[str], int] | None:
    """The cells and the end of a row whose quotes are in order. It may have several lines."""
    end = start

    def pieces() -> Iterator[str]:
        """The first line, and then up to each line that closes a cell."""
        nonlocal end
        stop = text.find(b"\n", start) + 1 or len(text)
        for _ in range(_MAX_WRAPPED_CELLS):
            piece, end = text[end:stop], stop
            yield piece.decode(errors="replace")
            if not (rest := _REST_OF_CELL.match(text, end, start + MAX_CELL)):
                return
            stop = rest.end()

    try:
        cells = next(csv.reader(pieces(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    if len(cells) != width:
        below = text[start:end].split(b"\n")[1:]
        if any(line.count(separator.encode()) >= width - 1 for line in below):
            return None  # an open quote has swallowed the rows below it
    return cells, end
