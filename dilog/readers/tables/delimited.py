"""Cuts CSV and its relatives into cells, knowing each row's line.

Polars fills a short row with nulls and fails a whole file for one stray quote. So it gets only text
that is proven to be regular, and Python's csv module gets the blocks that are not.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from dilog.readers.tables.headers import Header
from dilog.readers.unpacking import MAX_LINE

SEPARATORS = (",", ";", "\t", "|")
MAX_PREAMBLE = 30
"""The header is among this many first lines that are not blank."""

_MAX_HEADER = 64 << 10
_BLOCK = 128 << 10
_QUOTED = r'"(?:[^"]|"")*"'
_ESCAPED_CELLS = re.compile(rb'(?:"(?:[^"\\]|\\["\\])*+"|\\N|[^"\\])*+')

csv.field_size_limit(MAX_LINE)

Fault = tuple[int, int | None, str, str]
"""File, line, reason and severity."""


@dataclass(frozen=True, slots=True)
class Body:
    """Rows of text that start at a line of a file."""

    file: int
    line: int
    text: bytes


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
    end = text.find(b"\r", 0, _MAX_HEADER)
    if end < 0 or text[end + 1 : end + 2] == b"\n" or b"\n" in text[:end]:
        return text
    return text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def first_rows(text: bytes) -> Iterator[tuple[list[str], str, int, int, int]]:
    """Each way to read each early line: its cells, separator, number, start and end."""
    lines = io.BytesIO(text[: _MAX_HEADER * 4])
    filled = (
        (n, line, lines.tell()) for n, line in enumerate(lines, 1) if line.strip(b" \r\n,;\t")
    )
    for number, line, end in islice(filled, MAX_PREAMBLE):
        start, further = end - len(line), 0
        while (
            _with_doubled_quotes(line).count(b'"') % 2
            and further < 5
            and (stop := text.find(b"\n", end) + 1)
        ):
            line, end, further = line + text[end:stop], stop, further + 1  # a wrapped header cell
        row = line[:_MAX_HEADER].decode(errors="replace").strip("\r\n")
        for separator in sorted(filter(row.count, SEPARATORS), key=row.count, reverse=True):
            for version in dict.fromkeys((row, _with_doubled_quotes(row.encode()).decode())):
                if cells := _row(version, separator):
                    yield cells, separator, number + further, start, end


def start_of(
    text: bytes,
    headed: Callable[[Sequence[str]], Header | None],
    unheaded: Callable[[list[str]], Header | None],
) -> Start | None:
    """Find the header, below any title."""
    for cells, separator, line, start, end in first_rows(text):
        if header := unheaded(cells):
            return Start(header, separator, text.count(b"\n", 0, start) + 1, start)
        if header := headed(cells):
            return Start(header, separator, line + 1, end)
    return None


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
        bodies = [_unescaped(body) if _is_escaped(body.text) else body for body in bodies]
    regular, others = _sorted(bodies, separator, width)
    mended, others = _sorted([_mended(body, separator, width) for body in others], separator, width)
    blocks, others = _sorted([b for body in others for b in _blocks(body)], separator, width)
    faults: list[Fault] = []
    rows = [
        (body.file, line, *(cells[cell] or None for cell in wanted))
        for body in _rejoined(others)
        for line, cells in _irregular_rows(body, separator, width, faults)
    ]
    schema = {"file": pl.UInt32(), "line": pl.Int64()} | {str(n): pl.String() for n in wanted}
    frame = pl.DataFrame(rows, schema, orient="row")
    if regular := regular + mended + blocks:
        parsed = _regular_rows(regular, separator, width, wanted)
        is_in_order = not (rows or mended or blocks)
        frame = parsed if is_in_order else pl.concat([parsed, frame]).sort("file", "line")
    return frame, faults


def _sorted(bodies: Sequence[Body], separator: str, width: int) -> tuple[list[Body], list[Body]]:
    """The bodies that are strict CSV of this width throughout, and the others."""
    if not bodies:
        return [], []
    mark = re.escape(separator) if separator != "\t" else separator
    cell = rf'(?:{_QUOTED}|[^"{mark}\r\n]*)'
    texts = pl.Series([body.text for body in bodies], dtype=pl.Binary).cast(pl.String)
    fits = texts.str.contains(rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}(?:\r?\n|\z))*\z")
    kinds: tuple[list[Body], list[Body]] = [], []
    for body, is_regular in zip(bodies, fits.to_list(), strict=True):
        kinds[not is_regular].append(body)
    return kinds


def _regular_rows(
    bodies: Sequence[Body], separator: str, width: int, wanted: Sequence[int]
) -> pl.DataFrame:
    texts = [body.text if body.text.endswith(b"\n") else body.text + b"\n" for body in bodies]
    text = b"".join(texts)
    # A leading row keeps Polars from taking the first cell for a byte-order mark or a zlib header.
    is_plain = text[:1] != b"x" and text[:1].isascii()
    frame = pl.read_csv(
        text if is_plain else b"-" + separator.encode() * (width - 1) + b"\n" + text,
        has_header=False,
        separator=separator,
        schema={str(cell): pl.String() for cell in range(width)},
        columns=list(wanted),
    ).slice(0 if is_plain else 1)
    counts = np.array([piece.count(b"\n") for piece in texts])
    files = np.repeat(np.array([body.file for body in bodies], np.uint32), counts)
    shifts = np.array([body.line for body in bodies]) - (np.cumsum(counts) - counts)
    lines = np.repeat(shifts, counts) + np.arange(len(files))
    if len(lines) != frame.height:  # some cells hold line breaks
        data = np.frombuffer(text, np.uint8)
        quotes_before = np.searchsorted(np.flatnonzero(data == 34), np.flatnonzero(data == 10))
        begins_row = np.append(True, quotes_before[:-1] % 2 == 0)
        files, lines = files[begins_row], lines[begins_row]
        if b"\r" in text:
            frame = frame.select(pl.all().str.replace_all("\r\n", "\n", literal=True))
    return pl.DataFrame({"file": files, "line": lines}).hstack(frame)


def _is_escaped(text: bytes) -> bool:
    """Whether there are escapes, and every backslash is one."""
    has_escapes = b"\\" in text and (b"\\\\" in text or b'\\"' in text)
    return has_escapes and bool(_ESCAPED_CELLS.fullmatch(text))


def _with_doubled_quotes(text: bytes) -> bytes:
    return b"\\".join(part.replace(b'\\"', b'""') for part in text.split(b"\\\\"))


def _unescaped(body: Body) -> Body:
    return Body(body.file, body.line, _with_doubled_quotes(body.text))


def _mended(body: Body, separator: str, width: int) -> Body:
    """With doubled quotes for backslashed ones, if that is how the file escapes them."""
    if b'\\"' not in body.text:
        return body

    def misfits(version: Body) -> int:
        start = version.text.rfind(b"\n", 0, body.text.index(b'\\"')) + 1
        sample = version.text[start : start + _BLOCK].decode(errors="replace")
        return sum(cells is None or len(cells) != width for _, _, cells in _rows(sample, separator))

    return min(body, _unescaped(body), key=misfits)


def _blocks(body: Body) -> Iterator[Body]:
    """Cut between rows, so that one odd row slows only its neighbours."""
    text, start, line = body.text, 0, body.line
    while start < len(text):
        end = text.find(b"\n", start + _BLOCK) + 1 or len(text)
        quotes = text.count(b'"', start, end)
        while quotes % 2 and end < min(len(text), start + 8 * _BLOCK):
            stop = text.find(b"\n", end) + 1 or len(text)
            quotes, end = quotes + text.count(b'"', end, stop), stop
        yield Body(body.file, line, text[start:end])
        start, line = end, line + text.count(b"\n", start, end)


def _rejoined(blocks: Sequence[Body]) -> Iterator[Body]:
    """After a stray quote, a cut may have fallen inside a cell."""
    run: list[Body] = []
    for block in (*blocks, Body(-1, 0, b"")):
        if run and (block.file, block.line) != (run[-1].file, _next_line(run[-1])):
            yield Body(run[0].file, run[0].line, b"".join(part.text for part in run))
            run = []
        run.append(block)


def _next_line(body: Body) -> int:
    return body.line + body.text.count(b"\n")


def _irregular_rows(
    body: Body, separator: str, width: int, faults: list[Fault]
) -> Iterator[tuple[int, list[str]]]:
    text = body.text.decode(errors="replace").replace("\r\n", "\n")
    for offset, is_unended, cells in _rows(text, separator, width):
        line, reason, severity = body.line + offset, "", "error"
        if cells is None:
            reason = "the row is cut off" if is_unended else "a quote is not closed"
        elif any(cell.strip() for cell in cells[width:]):
            reason = (
                f"the row has {len(cells)} cells and the header {width}: "
                f"a cell that holds {separator!r} needs quotes"
            )
        elif len(cells) < width and sum(bool(cell.strip()) for cell in cells) > 1:
            reason = f"the row has {len(cells)} of {width} cells"
            if is_unended:
                reason = f"the row is cut off: it has {len(cells)} of {width} cells"
            else:
                reason, severity = f"{reason}; the rest were taken as empty", "warning"
        if reason and not (cells and cells[0].startswith("#")):
            faults.append((body.file, line, reason, severity))
        if cells and not (reason and severity == "error"):
            yield line, cells + [""] * (width - len(cells))


def _rows(
    text: str, separator: str, width: int = 0
) -> Iterator[tuple[int, bool, list[str] | None]]:
    """Each row's line from 0, whether the text ends within it, and its cells if it has any."""
    lines = io.StringIO(text, newline="\n").readlines()
    at = 0
    while at < len(lines):
        first = at
        rest = (lines[number] for number in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = first + reader.line_num
                if end - at > 1 and width and len(cells) < width / 2:
                    break  # an open quote has swallowed the rows below it
                yield at, not lines[end - 1].endswith("\n"), cells
                at = end
            else:
                return
        except csv.Error:
            pass
        row = lines[at].replace("\r", " ").rstrip("\n")
        is_open = width == 0 or row.count('"') % 2
        yield at, not lines[at].endswith("\n"), None if is_open else _row(row, separator)
        at += 1


def _row(text: str, separator: str) -> list[str] | None:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None
