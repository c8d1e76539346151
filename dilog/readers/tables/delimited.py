"""Cuts CSV and its relatives into cells, knowing each row's line.

Polars fills a short row with nulls and fails a whole file for one stray quote. So it gets rows
that are proven to be regular as they are, and the others once Python's csv module has read,
checked and rewritten them.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import polars as pl

from dilog.readers.tables.escapes import escapes_quotes, is_all_escaped, unescaped
from dilog.readers.tables.limits import MAX_EMPTY_CELLS
from dilog.readers.tables.regular import PROVEN_AT_ONCE, Numbers, regular_rows
from dilog.readers.tables.rows import Body, rows_of

_PROVEN_FROM = 4 << 10
_CHECKED_AT_ONCE = 16 << 10
"""After an odd row. Trying a proof after each of many would take longer than checking them."""
_PARSED_AT_ONCE = 8 << 20
_COMMENT = re.compile(r"#(?!\d|N/A)")
_TOO_SHORT = f"the rows so far lack over {MAX_EMPTY_CELLS:,} cells, so the rest was not read"


Fault = tuple[int, int | None, str, str]
"""File, line, reason and severity."""
_Piece = tuple[int, Numbers | list[int], bytes | memoryview]
"""Regular rows: their file, their lines and their text."""


def cells_of(
    bodies: Sequence[Body],
    separator: str,
    width: int,
    wanted: Sequence[int],
    *,
    backslashes: bool = False,
) -> tuple[pl.DataFrame, list[Fault]]:
    """`file`, `line` and the wanted cells, which are named by their number."""
    if backslashes:
        bodies = [unescaped(body) if is_all_escaped(body) else body for body in bodies]
    with ThreadPoolExecutor(1) as parser:
        cutter = _Cutter(separator, width, wanted, parser)
        for group in _groups(bodies):
            if not (len(group) > 1 and cutter.add_if_regular(group)):
                for body in group:
                    is_escaped = escapes_quotes(body, separator, width)
                    cutter.add(unescaped(body) if is_escaped else body)
        return cutter.cells(), cutter.faults


class _Cutter:
    """Gathers regular text, and the file and line of each of its rows, for Polars to parse."""

    def __init__(self, separator: str, width: int, wanted: Sequence[int], parser: Executor) -> None:
        self.faults: list[Fault] = []
        self._separator, self._width, self._wanted = separator, width, list(wanted)
        self._parser = parser
        self._frames: list[Future[pl.DataFrame]] = []
        self._pieces: list[_Piece] = []
        self._size = self._lacking = 0

    def add(self, body: Body) -> None:
        self._lacking = 0
        while (left := len(body.text) - body.offset) > 0:
            if left < _PROVEN_FROM or not self._take_regular(body):
                self._take_checked(body)

    def add_if_regular(self, bodies: Sequence[Body]) -> bool:
        """Take small files with one proof for all, or take none."""
        texts = [body.text[body.offset :].removesuffix(b"\n") + b"\n" for body in bodies]
        joined = b"".join(texts)
        lines, size = regular_rows(memoryview(joined), self._separator, self._width)
        first_lines = np.cumsum([0, *(text.count(b"\n") for text in texts)])
        first_rows = np.searchsorted(lines, first_lines)
        if size < len(joined) or (lines[first_rows] != first_lines).any():
            return False
        for body, text, (start, stop) in zip(bodies, texts, pairwise(first_rows), strict=True):
            self._keep(body.file, lines[start:stop] + (body.line - lines[start]), text)
        return True

    def cells(self) -> pl.DataFrame:
        last = self._parsed(self._pieces)
        return pl.concat([*(frame.result() for frame in self._frames), last], rechunk=True)

    def _take_regular(self, body: Body) -> bool:
        """Says whether there were enough such rows to go on this way."""
        text = memoryview(body.text)[body.offset : body.offset + PROVEN_AT_ONCE]
        lines, size = regular_rows(text, self._separator, self._width)
        self._keep(body.file, body.line + lines[:-1], text[:size])
        body.line, body.offset = body.line + int(lines[-1]), body.offset + size
        return size >= _CHECKED_AT_ONCE

    def _take_checked(self, body: Body) -> None:
        stop, lines, text = body.offset + _CHECKED_AT_ONCE, [], io.StringIO()
        writer = csv.writer(text, delimiter=self._separator)
        for line, cells in rows_of(body, self._separator, self._width):
            is_unended = body.text[body.offset - 1] != ord("\n")
            if isinstance(cells, str):
                self.faults.append((body.file, line, cells, "error"))
            elif cells and self._is_usable(body.file, line, cells, is_unended=is_unended):
                lines.append(line)
                writer.writerow(cells[: self._width])
                self._lacking += max(self._width - len(cells), 0)
            if self._lacking > max(MAX_EMPTY_CELLS, body.offset):
                self.faults.append((body.file, line, _TOO_SHORT, "error"))
                body.offset = len(body.text)
            if body.offset >= stop or body.offset == len(body.text):
                break
        self._keep(body.file, lines, text.getvalue().encode())

    def _is_usable(self, file: int, line: int, cells: list[str], *, is_unended: bool) -> bool:
        count, width, severity = len(cells), self._width, "error"
        if count > width and any(cell.strip() for cell in cells[width:]):
            reason = (
                f"the row has {count} cells and the header {width}: "
                f"a cell that holds {self._separator!r} needs quotes"
            )
        elif count >= width or sum(bool(cell.strip()) for cell in cells) <= 1:
            return True  # a single cell may be a footer
        elif is_unended:
            reason = f"the row is cut off: it has {count} of {width} cells"
        else:
            reason = f"the row has {count} of {width} cells; the rest were taken as empty"
            severity = "warning"
        if not _COMMENT.match(cells[0]):
            self.faults.append((file, line, reason, severity))
        return severity == "warning"

    def _keep(self, file: int, lines: Numbers | list[int], text: bytes | memoryview) -> None:
        if len(lines):
            self._pieces.append((file, lines, text))
            self._size += len(text)
        if self._size >= _PARSED_AT_ONCE:
            self._frames.append(self._parser.submit(self._parsed, self._pieces))
            self._pieces, self._size = [], 0

    def _parsed(self, pieces: list[_Piece]) -> pl.DataFrame:
        # A leading row keeps Polars from taking the first cell for a byte-order mark or a zlib
        # header, and the first row's length for that of all.
        leading = 0, [0], f"-{self._separator * (self._width - 1)}\n".encode()
        files, lines, texts = zip(leading, *pieces, strict=True)
        text = b"".join(texts)
        cells = pl.read_csv(
            text,
            has_header=False,
            separator=self._separator,
            schema={str(cell): pl.String() for cell in range(self._width)},
            columns=self._wanted,
        )
        if b"\r" in text:
            wrapped = [c.name for c in cells if c.str.contains("\r", literal=True).any()]
            cells = cells.with_columns(pl.col(wrapped).str.replace_all("\r\n", "\n", literal=True))
        places = {
            "file": np.repeat(np.array(files, np.uint32), list(map(len, lines))),
            "line": np.concatenate(lines),
        }
        return pl.DataFrame(places).hstack(cells).slice(1)


def _groups(bodies: Sequence[Body]) -> Iterator[Sequence[Body]]:
    start = size = 0
    for number, body in enumerate(bodies):
        if (size := size + len(body.text)) > PROVEN_AT_ONCE:
            yield bodies[start:number]
            start, size = number, len(body.text)
    yield bodies[start:]
