"""Cuts the rows of CSV and its relatives into cells, knowing each row's line.

Polars reads many files at a time. From a row that it would reject or misread, a file goes to the
csv module.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, islice
from typing import NamedTuple, TypeVar

import polars as pl

from dilog.model.threads import side_by_side
from dilog.parsing.limits import MAX_EMPTY_CELLS, MAX_RECORD, TOO_LONG
from dilog.parsing.lines import PLACE, Fault, Piece, joined, numbered_lines, occurrences

_Result = TypeVar("_Result")

_ROWS_AT_ONCE, _BLOCK = 50_000, 4 << 20
_REST_OF_ROW = re.compile(rb'(?:[^"\n]++|"[^"]*+")*+\n')
_REST_OF_QUOTED = re.compile(rb'[^"]*+"' + _REST_OF_ROW.pattern)
_COMMENT = re.compile(r"#(?!\d|N/A)")
_ALL_ESCAPED = re.compile(rb'(?:"(?:[^"\\]++|\\["\\])*+"|\\N|[^"\\]++)*+')
_TOO_SHORT = f"the rows so far lack over {MAX_EMPTY_CELLS:,} cells, so the rest was not read"

csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))


class Body(NamedTuple):
    """The rows of a file, and the line of the first."""

    file: int
    line: int
    text: bytes | memoryview


def cells_of(
    bodies: Sequence[Body], separator: str, width: int, wanted: Sequence[int]
) -> tuple[pl.DataFrame, list[tuple[int, Fault]]]:
    """`file`, `line` and the wanted cells, named by their number; and each file's bad rows."""
    schema = PLACE | dict.fromkeys(map(str, wanted), pl.String())
    blocks = [list(_blocks(body)) for body in bodies]
    checked = _in_groups(partial(_strict_lengths, separator, width), [*chain(*blocks)])
    lengths = chain(*checked)
    strict, frames, rows, faults = [], [], [], []
    for body, own in zip(bodies, blocks, strict=True):
        start = _strict_start(own, [*islice(lengths, len(own))])
        rest = bytes(body.text[sum(len(block.text) for block in start) :])
        if b'\\"' in rest:  # if backslashes escape quotes, they escape backslashes above too
            start, rest = [], bytes(body.text)
        strict += start
        line = body.line + sum(block.count for block in start)
        for row in _row_by_row(rest, line, separator, width) if rest else ():
            if isinstance(row, Fault):
                faults.append((body.file, row))
                continue
            line, cells = row
            rows.append(
                (body.file, line, *(cells[n] or None if n < len(cells) else None for n in wanted))
            )
            if len(rows) >= _ROWS_AT_ONCE:
                frames.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
    frames = [
        *_in_groups(partial(_scanned, separator, width, wanted), strict),
        *frames,
        pl.DataFrame(rows, schema, orient="row"),
    ]
    return pl.concat(frames, rechunk=True), faults


def loose_cells(row: str, separator: str) -> list[str] | None:
    """The cells of one row, with stray quotes as text."""
    try:
        return next(csv.reader([row], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None


def with_doubled_quotes(text: bytes) -> bytes:
    """Text in which a backslash escapes a quote, as ADF and MySQL write it, as CSV proper."""
    return b"\\".join(part.replace(b'\\"', b'""') for part in text.split(b"\\\\"))


def without_escapes(text: bytes) -> bytes:
    """For a tool that is known to escape: CSV proper, if every backslash is an escape."""
    has_escapes = b"\\" in text and (b"\\\\" in text or b'\\"' in text)
    return with_doubled_quotes(text) if has_escapes and _ALL_ESCAPED.fullmatch(text) else text


def _blocks(body: Body) -> Iterator[Piece]:
    """Pieces that end where a row does, if the quotes above are sound."""
    line, text = body.line, memoryview(body.text)
    while text:
        end = len(text)
        if end > _BLOCK:
            is_quoted = occurrences(text[:_BLOCK], '"') % 2
            row = (_REST_OF_QUOTED if is_quoted else _REST_OF_ROW).match(text, _BLOCK)
            end = row.end() if row else end
        yield (block := Piece(body.file, line, text[:end]))
        line, text = line + block.count, text[end:]


def _in_groups(work: Callable[[list[Piece]], _Result], blocks: list[Piece]) -> list[_Result]:
    """Small files go together and a large one in parts, so that all cores have work."""
    groups: dict[int, list[Piece]] = defaultdict(list)
    for block, end in zip(blocks, accumulate(len(block.text) for block in blocks), strict=True):
        groups[end // _BLOCK].append(block)
    return side_by_side(work, groups.values(), rows=sum(block.count for block in blocks))


def _strict_start(blocks: list[Piece], lengths: list[int]) -> list[Piece]:
    """A file's blocks, up to the first row that is not strict."""
    for at, (block, length) in enumerate(zip(blocks, lengths, strict=True)):
        if length < len(block.text):
            return blocks[:at] + [replace(block, text=block.text[:length])] * bool(length)
    return blocks


def _strict_lengths(separator: str, width: int, bodies: Sequence[Piece]) -> list[int]:
    """How many bytes of each are rows of strict CSV with `width` cells.

    Left to itself, Polars would fill a short row with nulls, and join rows at stray quotes.
    """
    mark = pl.escape_regex(separator)
    cell = rf'(?:[^"\r\n{mark}]*|"(?:[^"]|"")*")'
    rows = rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}(?:\r?\n|\z))*"
    try:
        texts = pl.Series([bytes(body.text) for body in bodies]).cast(pl.String)
        rests = texts.str.replace(rows, "")
    except pl.exceptions.PolarsError:  # thousands of columns make the pattern too large
        return [0] * len(bodies)
    return (texts.str.len_bytes() - rests.str.len_bytes()).to_list()


def _scanned(
    separator: str, width: int, wanted: Sequence[int], bodies: Sequence[Piece]
) -> pl.DataFrame:
    text, places = joined(f"-{separator * (width - 1)}\n".encode(), bodies)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    rows = pl.scan_csv(text, has_header=False, separator=separator, schema=schema)
    cells = rows.select(map(str, wanted)).collect()[1:]
    if cells.height < places.height:  # some cells have line breaks
        quotes = numbered_lines(bodies)["text"].str.count_matches('"', literal=True)
        places = places.filter((quotes.cum_sum() - quotes) % 2 == 0)
        if b"\r" in text:
            cells = cells.select(pl.all().str.replace_all("\r\n", "\n", literal=True))
    return places.hstack(cells)


def _row_by_row(
    text: bytes, first_line: int, separator: str, width: int
) -> Iterator[tuple[int, list[str]] | Fault]:
    """A broken row costs only itself. Backslashes escape quotes if more rows are whole that way."""

    def misfits(version: bytes) -> int:
        rows = _rows(version, separator, width)
        return sum(not row.is_strict or len(row.cells) != width for row in rows)

    if b'\\"' in text:
        text = min(text, with_doubled_quotes(text), key=misfits)
    lacking = 0
    for row in _rows(text, separator, width):
        line = first_line + row.line
        if isinstance(row.cells, str):
            yield Fault(line, row.cells)
            continue
        fault = _misfit(line, row.cells, separator, width, is_unended=row.is_unended)
        if fault and not _COMMENT.match(row.cells[0]):
            yield fault
        if not fault or fault.severity == "warning":
            lacking += max(width - len(row.cells), 0)
            yield line, row.cells
        if lacking > max(MAX_EMPTY_CELLS, len(text)):
            yield Fault(line, _TOO_SHORT)
            return


class _Row(NamedTuple):
    line: int
    """From 0."""

    cells: list[str] | str
    """Or why it has none."""

    is_strict: bool
    is_unended: bool


def _rows(text: bytes, separator: str, width: int) -> Iterator[_Row]:
    lines = text.decode(errors="replace").replace("\r\n", "\n").split("\n")
    # Without a budget, lines that each leave a quote open would take quadratic time.
    at, budget = 0, 20 * len(lines) + 10_000
    while at < len(lines):
        first, length, is_strict = lines[at], 1, True
        cells: list[str] | str = TOO_LONG
        if len(first) <= MAX_RECORD:
            below = (lines[n] + "\n" for n in range(at + 1, len(lines) if budget > 0 else 0))
            reader = csv.reader(
                chain([first + "\n"], below),
                delimiter=separator,
                skipinitialspace=True,
                strict=True,
            )
            try:
                cells, length = next(reader), reader.line_num
                others = lines[at + 1 : at + length] if len(cells) != width else ()
                is_strict = all(line.count(separator) < width - 1 for line in others)
            except csv.Error:
                is_strict = False
            if not is_strict:  # a stray quote, or an open one that has swallowed the rows below it
                budget, length = budget - reader.line_num, 1
                if first.count('"') % 2:
                    cells = "a quote is not closed" if at + 1 < len(lines) else "the row is cut off"
                else:
                    cells = loose_cells(first.replace("\r", " "), separator) or []
        if cells:
            yield _Row(at, cells, is_strict, at + length == len(lines))
        at += length


def _misfit(
    line: int, cells: list[str], separator: str, width: int, *, is_unended: bool
) -> Fault | None:
    """What is wrong with a row of this many cells."""
    count = len(cells)
    if count > width and any(cell.strip() for cell in cells[width:]):
        advice = f"a cell that holds {separator!r} needs quotes"
        return Fault(line, f"the row has {count} cells and the header {width}: {advice}")
    if count >= width or sum(bool(cell.strip()) for cell in cells) <= 1:
        return None  # a single cell may be a footer
    if is_unended:
        return Fault(line, f"the row is cut off: it has {count} of {width} cells")
    reason = f"the row has {count} of {width} cells; the rest were taken as empty"
    return Fault(line, reason, "warning")
