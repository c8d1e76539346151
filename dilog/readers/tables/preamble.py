"""Where the table begins in delimited text: its header, below any title, and its separator."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from dilog.readers.tables.escapes import with_doubled_quotes
from dilog.readers.tables.headers import Header
from dilog.readers.tables.limits import MAX_COLUMNS
from dilog.readers.tables.rows import loose_cells

SEPARATORS = (",", ";", "\t", "|")
MAX_PREAMBLE = 30
"""The header is among this many first lines that are not blank."""

_MAX_START = 1 << 20


@dataclass(frozen=True)
class Start:
    """How a file's table begins."""

    header: Header
    separator: str
    line: int
    offset: int
    """The line and the byte at which the rows begin."""


def with_newlines(text: bytes) -> bytes:
    """Old Macs end a line with CR alone, and Python on Windows is apt to write CR CR LF."""
    end = text.find(b"\r", 0, _MAX_START)
    if end < 0 or text[end + 1 : end + 2] == b"\n" or text.find(b"\n", 0, end) >= 0:
        return text
    return text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def first_rows(text: bytes) -> Iterator[tuple[list[str], str, int, int, int]]:
    """Each way to read each early line: its cells, separator, last line, start and end."""
    text = text[:_MAX_START]
    lines = io.BytesIO(text)
    filled = (
        (n, line, lines.tell()) for n, line in enumerate(lines, 1) if line.strip(b" \r\n,;\t")
    )
    for number, line, end in islice(filled, MAX_PREAMBLE):
        start = end - len(line)
        more = _wrapped(line, text, end)
        row = (line + more).decode(errors="replace").strip("\r\n")
        last = number + more.count(b"\n")
        for separator in sorted(filter(row.count, SEPARATORS), key=row.count, reverse=True):
            for version in dict.fromkeys((row, with_doubled_quotes(row.encode()).decode())):
                if cells := loose_cells(version, separator):
                    yield cells[: MAX_COLUMNS + 1], separator, last, start, end + len(more)


def _wrapped(line: bytes, text: bytes, end: int) -> bytes:
    """The lines that close a quote which this one opens, as a wrapped header cell does."""
    more = b""
    for _ in range(5):
        if with_doubled_quotes(line + more).count(b'"') % 2 == 0:
            return more
        more = text[end : text.find(b"\n", end + len(more)) + 1]
    return b""


def start_of(
    text: bytes,
    headed: Callable[[Sequence[str]], Header | None],
    unheaded: Callable[[list[str]], Header | None],
) -> Start | None:
    """Find the header, or the first row of a format that needs none."""
    for cells, separator, line, start, end in first_rows(text):
        if header := unheaded(cells):
            return Start(header, separator, text.count(b"\n", 0, start) + 1, start)
        if header := headed(cells):
            return Start(header, separator, line + 1, end)
    return None
