"""The fast path for JSON Lines that a machine wrote: the same keys in the same order, all text.

Such a line is a fixed skeleton with strings in its slots. A line is taken only if it has exactly
the skeleton's bytes and its strings are plain ASCII without escapes, which proves that it is valid
JSON and where its values are. All other lines are left to the real decoder.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from dilog.model.schema import Schema

Positions = NDArray[np.int64]

_LONGEST_SAMPLE = 8192


@dataclass(frozen=True)
class Cut:
    """A piece of JSON Lines, cut up."""

    values: Any
    """An Arrow array of the wanted values, field after field."""

    taken: Positions
    """Which lines, counted from 0, gave them."""

    others: list[tuple[int, bytes]]
    """Runs of other lines, each with the number of its first."""

    lines: int


@dataclass(frozen=True, eq=False)
class Layout:
    """Positions are counted in marks: quotes, control characters and bytes beyond ASCII."""

    marks: int
    lead: int
    """The distance from the previous line's end to the first mark."""

    anchors: Positions
    offsets: Positions
    masks: NDArray[np.uint64]
    words: NDArray[np.uint64]
    """The skeleton: the 8 bytes at `offsets` from the `anchors` marks, under `masks`."""

    slots: Positions
    """The mark that opens each wanted value."""

    columns: list[pl.Expr]
    """Builds the fields from the wanted values, which are named by their number."""

    @classmethod
    def learn(cls, line: bytes, fields: Schema) -> Self | None:
        """The layout of one line, with its newline; None if this path does not suit it."""
        if len(line) > _LONGEST_SAMPLE or not line.isascii() or b"\\" in line:
            return None
        tokens = line.split(b'"')
        strings = [
            n for n in range(1, len(tokens) - 1, 2) if not tokens[n + 1].lstrip().startswith(b":")
        ]
        numbered = [b"%d" % n if n in strings else token for n, token in enumerate(tokens)]
        wanted: list[int] = []
        try:
            orjson.loads(line)
            record = orjson.loads(b'"'.join(numbered))
            columns = _columns(record, fields, wanted)
        except (orjson.JSONDecodeError, TypeError):
            return None
        if not wanted or orjson.dumps(record).count(b'"') != len(tokens) - 1:  # a key is repeated
            return None
        marks = _marks(memoryview(line))[1:]
        quotes = np.flatnonzero(np.frombuffer(line, np.uint8)[marks] == ord('"'))
        # A stretch of skeleton runs from a closing quote to the next value's opening quote.
        firsts = [0, *(marks[quotes[n]] for n in strings)]
        lasts = [*(quotes[n - 1] for n in strings), len(marks) - 1]
        checks = [
            (last + 1, *check)
            for first, last in zip(firsts, lasts, strict=True)
            for check in _words(line[first : marks[last] + 1])
        ]
        anchors, offsets, masks, words = zip(*checks, strict=True)
        return cls(
            marks=len(marks),
            lead=int(marks[0]) + 1,
            anchors=np.array(anchors),
            offsets=np.array(offsets),
            masks=np.array(masks, np.uint64),
            words=np.array(words, np.uint64),
            slots=quotes[np.array(wanted) - 1] + 1,
            columns=columns,
        )

    def cut(self, piece: memoryview) -> Cut:
        """Take the wanted values from the lines of `piece`, which ends in a newline."""
        pa = _arrow()
        marks = _marks(piece)
        ends = np.arange(0, len(marks), self.marks)  # each line's last mark, if all lines fit
        if ends[-1] == len(marks) - 1 and self._fit(piece, marks, ends[:-1]).all():
            taken = np.arange(len(ends) - 1)
            others = []
        else:
            ends = np.flatnonzero(np.frombuffer(piece, np.uint8).take(marks) == ord("\n"))
            taken = np.flatnonzero(np.diff(ends) == self.marks)
            taken = taken[self._fit(piece, marks, ends[taken])]
            bounds = np.concatenate([[-1], taken, [len(ends) - 1]])
            gaps, starts = np.flatnonzero(np.diff(bounds) > 1), marks[ends] + 1
            others = [
                (first, bytes(piece[starts[first] : starts[stop]]))
                for first, stop in zip(
                    (bounds[gaps] + 1).tolist(), bounds[gaps + 1].tolist(), strict=True
                )
            ]
        # Seen as Arrow, the piece is a string from each mark to the next, and `take` copies some.
        wanted = (self.slots[:, None] + ends[taken]).ravel()
        marks[wanted] += 1  # past the opening quote
        marks[0] = 0
        buffers = [None, pa.py_buffer(marks), pa.py_buffer(piece)]
        strings = pa.Array.from_buffers(pa.large_string(), len(marks) - 1, buffers)
        places = pa.Array.from_buffers(pa.int64(), len(wanted), [None, pa.py_buffer(wanted)])
        values = pa.compute.take(
            strings, places, boundscheck=False, memory_pool=pa.system_memory_pool()
        )
        return Cut(values, taken, others, len(ends) - 1)

    def frame(self, cuts: list[Cut]) -> pl.DataFrame:
        """The fields of the lines that these cuts took."""
        pa = _arrow()

        def column(number: int) -> pl.Series:
            parts = [cut.values.slice(number * len(cut.taken), len(cut.taken)) for cut in cuts]
            return pl.Series(str(number), pa.concat_arrays(parts, pa.system_memory_pool()))

        return pl.DataFrame([column(n) for n in range(len(self.slots))]).select(self.columns)

    def _fit(self, piece: memoryview, marks: Positions, before: Positions) -> NDArray[np.bool_]:
        """Whether the lines that follow the marks `before` have the skeleton."""
        unaligned = np.ndarray((len(piece) - 7,), "<u8", piece, 0, (1,))
        places = marks.take(before[:, None] + self.anchors)
        places += self.offsets
        differences = unaligned[places]
        differences ^= self.words
        differences &= self.masks
        fits: NDArray[np.bool_] = marks[before + 1] - marks[before] == self.lead
        return fits & ~differences.any(axis=1) if differences.any() else fits


@cache
def _arrow() -> Any:
    """PyArrow, which small inputs need not wait for."""
    import pyarrow.compute

    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it
    # maps fresh pages for each piece, which takes a tenth of the time of reading.
    np.empty(24 << 20, np.uint8)
    return pyarrow


def is_flat(fields: Any) -> bool:
    """Whether the fields are all text or structs of text, which is all that a layout can give."""
    return all(
        is_flat(dtype.to_schema()) if isinstance(dtype, pl.Struct) else dtype == pl.String
        for dtype in dict(fields).values()
    )


def _marks(piece: memoryview) -> Positions:
    """Where the marks are, after a first one at -1 that stands for the line before."""
    data = np.frombuffer(piece, np.uint8)
    is_mark = np.empty(len(data) + 1, bool)
    is_mark[0] = True
    # Flipping one bit moves the quote next to the control characters; signed, the rest is below.
    np.bitwise_xor(data, 2, out=is_mark[1:].view(np.uint8))
    np.less_equal(is_mark[1:].view(np.int8), 32, out=is_mark[1:])
    if b"\\" in piece.obj:  # type: ignore[operator]
        is_mark[1:] |= data == ord("\\")
    marks = np.flatnonzero(is_mark)
    marks -= 1
    return marks


def _words(stretch: bytes) -> list[tuple[int, int, int]]:
    """8-byte words that cover a stretch: offset from its last byte, mask and value."""
    padded = stretch.rjust(8, b"\0")
    mask = int.from_bytes((b"\xff" * min(len(stretch), 8)).rjust(8, b"\0"), "little")
    starts = {*range(0, len(padded) - 8, 8), len(padded) - 8}
    return [
        (at + 1 - len(padded), mask, int.from_bytes(padded[at : at + 8], "little")) for at in starts
    ]


def _columns(record: Any, fields: Any, wanted: list[int]) -> list[pl.Expr]:
    """Expressions for the fields of a record whose strings were replaced by their token numbers."""
    if not isinstance(record, dict):
        raise TypeError
    columns = []
    for name, dtype in dict(fields).items():
        value = record.get(name)
        if value is None:
            column = pl.lit(None, dtype)
        elif isinstance(dtype, pl.Struct):
            column = pl.struct(_columns(value, dtype.to_schema(), wanted))
        elif dtype == pl.String and isinstance(value, str):
            column = pl.col(str(len(wanted)))
            wanted.append(int(value))
        else:
            raise TypeError
        columns.append(column.alias(name))
    return columns
