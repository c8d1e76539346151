"""Text as numbered lines, of many files at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from dilog.model.schema import Schema
from dilog.parsing.limits import MAX_RECORD, DamagedError
from dilog.parsing.unpacking import utf8

PLACE: Schema = {"file": pl.UInt32(), "line": pl.Int64()}
"""Where a record is. Files go by number, since an archive holds many under one name."""

_LONG_LINE = f"the line is longer than {MAX_RECORD >> 20} MB"


class Fault(NamedTuple):
    """Why something on a line could not be read, or was read with a doubt."""

    line: int
    reason: str
    severity: str = "error"


@dataclass
class Piece:
    """Lines of one file, and the number of the first."""

    file: int
    line: int
    text: bytes | memoryview

    def __post_init__(self) -> None:
        self.is_ended = self.text[-1:] == b"\n"
        self.count = occurrences(self.text, "\n") + (not self.is_ended)


def occurrences(text: bytes | memoryview, character: str) -> int:
    """Three times as fast as `bytes.count`, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def pieces(file: int, chunks: Iterator[bytes], report: Callable[[Fault], None]) -> Iterator[Piece]:
    """Content of any length in pieces of whole lines. A line that is too long is left out."""
    line, rest, is_too_long = 1, bytearray(), False
    try:
        for chunk in chunks:
            if is_too_long:
                _, newline, chunk = chunk.partition(b"\n")
                line, is_too_long = line + len(newline), not newline
            if end := chunk.rfind(b"\n") + 1:
                start = chunk.index(b"\n") + 1 if rest else 0
                texts: list[bytes | memoryview] = [
                    bytes(rest + chunk[:start]),
                    memoryview(chunk)[start:end],
                ]
                for text in filter(None, texts):
                    yield (piece := Piece(file, line, text))
                    line += piece.count
                rest.clear()
            rest += chunk[end:]
            if len(rest) > MAX_RECORD:
                report(Fault(line, _LONG_LINE))
                rest, is_too_long = bytearray(), True
    except DamagedError as error:
        report(Fault(line, str(error)))
    else:
        if rest:
            yield Piece(file, line, bytes(rest))


def joined(first_line: bytes, some: Sequence[Piece]) -> tuple[bytes, pl.DataFrame]:
    """The pieces as one text below a first line, and the `file` and `line` of each of theirs.

    The first line keeps Polars from taking a file's first bytes for a sign of compression.
    """
    texts = (text for piece in some for text in (piece.text, b"" if piece.is_ended else b"\n"))
    counts = np.array([piece.count for piece in some], np.int64)
    firsts = np.array([piece.line for piece in some], np.int64) - (counts.cumsum() - counts)
    places = {
        "file": np.repeat(np.array([piece.file for piece in some], np.uint32), counts),
        "line": np.repeat(firsts, counts) + np.arange(counts.sum()),
    }
    return b"".join([first_line, *texts]), pl.DataFrame(places)


def numbered_lines(
    some: Sequence[Piece], collect: Callable[[pl.LazyFrame], pl.DataFrame] = pl.LazyFrame.collect
) -> pl.DataFrame:
    """`file`, `line` and `text`, or what else `collect` makes of the text.

    Bytes that are not UTF-8 affect only their line.
    """
    content, places = joined(b"\n", some)
    try:
        lines = collect(pl.scan_lines(content, name="text"))
    except (pl.exceptions.PolarsError, OSError):
        each = (
            utf8(line) or line.decode(errors="replace").encode() for line in content.split(b"\n")
        )
        texts = pl.Series("text", list(each)[:-1], pl.Binary).cast(pl.String)
        lines = collect(texts.str.strip_suffix("\r").to_frame().lazy())
    return places.hstack(lines[1:])
