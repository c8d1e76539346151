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
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from dilog.readers.tables.limits import MAX_CELL, MAX_EMPTY_CELLS, TOO_LONG
from dilog.readers.tables.regular import Numbers, regular_rows

_PROVEN_AT_ONCE = 256 << 10
_CHECKED_AT_ONCE = 16 << 10
"""Less than this is not worth a proof."""
_PARSED_AT_ONCE = 8 << 20
_MAX_WRAPPED_CELLS = 32
"""In a row. Without a limit, lines that each leave a quote open would take quadratic time."""
_BLANK_LINES = re.compile(rb"[\r\n]*\n")
_REST_OF_CELL = re.compile(rb'(?:[^"]++|"")*+"[^\n]*+\n?')
_ESCAPED_CELLS = re.compile(rb'(?:"(?:[^"\\]++|\\["\\])*+"|\\N|[^"\\]++)*+')
_TOO_SHORT = f"the rows so far lack over {MAX_EMPTY_CELLS:,} cells, so the rest was not read"

csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))

Fault = tuple[int, int | None, str, str]
"""File, line, reason and severity."""
_Piece = tuple[int, Numbers | list[int], bytes | memoryview]
"""Regular rows: their file, their lines and their text."""


@dataclass(slots=True)
class Body:
    """A file's text, with the line and the byte at which its unread rows start."""

    file: int
    line: int
    offset: int
    text: bytes


def cells_of(
    bodies: Sequence[Body],
    separator: str,
    width: int,
    wanted: Sequence[int],
    *,
    backslashes: bool = False,
) -> tuple[pl.DataFrame, list[Fault]]:
    """`file`, `line` and the wanted cells, which are named by their number."""
    with ThreadPoolExecutor(1) as parser:
        cutter = _Cutter(separator, width, wanted, parser)
        for body in bodies:
            is_escaped = b"\\" in body.text and (
                (backslashes and _is_all_escaped(body)) or _escapes_quotes(body, separator, width)
            )
            cutter.add(_unescaped(body) if is_escaped else body)
        return cutter.cells(), cutter.faults


def loose_cells(row: str, separator: str) -> list[str] | None:
    """The cells of one row, with stray quotes as text."""
    try:
        return next(csv.reader([row], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None


def with_doubled_quotes(text: bytes) -> bytes:
    """Text that escapes with backslashes, as CSV proper."""
    return b"\\".join(part.replace(b'\\"', b'""') for part in text.split(b"\\\\"))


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
            if left < _CHECKED_AT_ONCE or not self._take_regular(body):
                self._take_checked(body)
            if self._size >= _PARSED_AT_ONCE:
                self._frames.append(self._parser.submit(self._parsed, self._pieces))
                self._pieces, self._size = [], 0

    def cells(self) -> pl.DataFrame:
        last = self._parsed(self._pieces)
        return pl.concat([*(frame.result() for frame in self._frames), last], rechunk=True)

    def _take_regular(self, body: Body) -> bool:
        """Says whether there were enough such rows to go on this way."""
        text = memoryview(body.text)[body.offset : body.offset + _PROVEN_AT_ONCE]
        lines, size = regular_rows(text, self._separator, self._width)
        self._keep(body.file, body.line + lines[:-1], text[:size])
        body.line, body.offset = body.line + int(lines[-1]), body.offset + size
        return size >= _CHECKED_AT_ONCE

    def _take_checked(self, body: Body) -> None:
        stop, lines, text = body.offset + _CHECKED_AT_ONCE, [], io.StringIO()
        writer = csv.writer(text, delimiter=self._separator)
        for line, cells in _rows(body, self._separator, self._width):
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
        if not cells[0].startswith("#"):
            self.faults.append((file, line, reason, severity))
        return severity == "warning"

    def _keep(self, file: int, lines: Numbers | list[int], text: bytes | memoryview) -> None:
        if len(lines):
            self._pieces.append((file, lines, text))
            self._size += len(text)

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


def _rows(body: Body, separator: str, width: int) -> Iterator[tuple[int, list[str] | str]]:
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


def _is_all_escaped(body: Body) -> bool:
    """Whether there are escapes, and every backslash is one."""
    has_escapes = b"\\\\" in body.text or b'\\"' in body.text
    return has_escapes and bool(_ESCAPED_CELLS.fullmatch(body.text, body.offset))


def _escapes_quotes(body: Body, separator: str, width: int) -> bool:
    """Whether the text is no strict CSV, and its rows fit better if a backslash escapes a quote."""
    if (first := body.text.find(b'\\"', body.offset)) < 0:
        return False
    start = max(body.offset, body.text.rfind(b"\n", 0, first) + 1)
    sample = body.text[start : first + _PROVEN_AT_ONCE]

    def misfits(text: bytes) -> int:
        rows = islice(_rows(Body(0, 0, 0, text), separator, width), 300)
        return sum(isinstance(cells, str) or len(cells) != width for _, cells in rows)

    if not (as_given := misfits(sample)) or as_given <= misfits(with_doubled_quotes(sample)):
        return False
    rest = memoryview(body.text.removesuffix(b"\n") + b"\n")[body.offset :]
    while size := regular_rows(rest[:_PROVEN_AT_ONCE], separator, width)[1]:
        rest = rest[size:]
    return bool(rest)


def _unescaped(body: Body) -> Body:
    return replace(body, offset=0, text=with_doubled_quotes(body.text[body.offset :]))
