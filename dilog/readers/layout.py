"""The fast path for JSON Lines that a machine wrote: the same keys in the same order, all text.

Such a line is a fixed skeleton with strings in its slots. A line is taken only if it has exactly
the skeleton's bytes and its strings are plain ASCII without escapes, which proves that it is valid
JSON and where its values are. All other lines are left to the real decoder.
"""

from collections.abc import Iterator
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
_WINDOW = 32
"""NumPy fetches this many bytes from a place as fast as it fetches one."""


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
    """Positions are counted in marks: quotes, backslashes, and all but printable ASCII."""

    marks: int
    lead: int
    """How many bytes come before the first mark."""

    anchors: Positions
    offsets: Positions
    masks: NDArray[np.uint64]
    words: NDArray[np.uint64]
    """The skeleton: the windows at `offsets` from the `anchors` marks, under `masks`."""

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
        marks = _marks(memoryview(line))
        quotes = np.flatnonzero(np.frombuffer(line, np.uint8)[marks] == ord('"'))
        # A stretch of skeleton runs from a closing quote to the next value's opening quote.
        starts = [0, *(marks[quotes[n]] for n in strings)]
        lasts = [*(quotes[n - 1] for n in strings), len(marks) - 1]
        stretches = [line[a : marks[last] + 1] for a, last in zip(starts, lasts, strict=True)]
        if len(b"".join(stretches)) < _WINDOW:
            return None
        anchors, offsets, masks, words = zip(*_windows(stretches, lasts), strict=True)
        return cls(
            marks=len(marks),
            lead=int(marks[0]),
            anchors=np.array(anchors),
            offsets=np.array(offsets),
            masks=np.frombuffer(b"".join(masks), np.uint64),
            words=np.frombuffer(b"".join(words), np.uint64),
            slots=quotes[np.array(wanted) - 1],
            columns=columns,
        )

    def cut(self, piece: memoryview) -> Cut:
        """Take the wanted values from the lines of `piece`, which ends in a newline."""
        marks = _marks(piece)
        ends = np.flatnonzero(np.frombuffer(piece, np.uint8).take(marks) == ord("\n"))
        firsts, starts = (np.concatenate([[0], at + 1]) for at in (ends, marks[ends]))
        taken = np.flatnonzero(np.diff(firsts) == self.marks)
        taken = taken[marks[firsts[taken]] - starts[taken] == self.lead]
        taken = taken[self._fit(piece, marks, firsts[taken])]
        bounds = np.concatenate([[-1], taken, [len(ends)]])
        gaps = np.flatnonzero(np.diff(bounds) > 1)
        runs = zip((bounds[gaps] + 1).tolist(), bounds[gaps + 1].tolist(), strict=True)
        others = [(first, bytes(piece[starts[first] : starts[stop]])) for first, stop in runs]
        values = _between(piece, marks, (self.slots[:, None] + firsts[taken]).ravel())
        return Cut(values, taken, others, len(ends))

    def frame(self, cuts: list[Cut]) -> pl.DataFrame:
        """The fields of the lines that these cuts took."""
        pa = _arrow()

        def column(number: int) -> pl.Series:
            parts = [cut.values.slice(number * len(cut.taken), len(cut.taken)) for cut in cuts]
            return pl.Series(str(number), pa.concat_arrays(parts, pa.system_memory_pool()))

        return pl.DataFrame([column(n) for n in range(len(self.slots))]).select(self.columns)

    def _fit(self, piece: memoryview, marks: Positions, firsts: Positions) -> NDArray[np.bool_]:
        """Whether the lines that begin with the marks `firsts` have the skeleton."""
        if not len(firsts) or len(piece) < _WINDOW:
            return np.zeros(len(firsts), bool)
        windows = np.ndarray((len(piece) - _WINDOW + 1,), f"V{_WINDOW}", piece, 0, (1,))
        places = marks.take(firsts[:, None] + self.anchors)
        places += self.offsets
        fits: NDArray[np.bool_] = np.ones(len(firsts), bool)
        if places.min() < 0 or places.max() >= len(windows):
            fits &= ((places >= 0) & (places < len(windows))).all(axis=1)
            places[~fits] = 0
        differences = windows[places].view(np.uint64)
        differences ^= self.words
        if (np.bitwise_or.reduce(differences) & self.masks).any():
            fits &= ~(differences & self.masks).any(axis=1)
        return fits


def _between(piece: memoryview, marks: Positions, opening: Positions) -> Any:
    """An Arrow array of the text between each of the `opening` marks and the next."""
    pa = _arrow()
    marks[opening] += 1  # past the quote
    buffers = [None, pa.py_buffer(marks), pa.py_buffer(piece)]
    strings = pa.Array.from_buffers(pa.large_string(), len(marks) - 1, buffers)
    places = pa.Array.from_buffers(pa.int64(), len(opening), [None, pa.py_buffer(opening)])
    return pa.compute.take(strings, places, boundscheck=False, memory_pool=pa.system_memory_pool())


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
    data = np.frombuffer(piece, np.uint8)
    # Flipping one bit moves the quote next to the control characters; signed, the rest is below.
    flipped = (data ^ 2).view(np.int8)
    is_mark = np.less_equal(flipped, 32, out=flipped.view(bool))
    is_mark |= data == ord("\\")
    return np.flatnonzero(is_mark)


def _windows(stretches: list[bytes], lasts: list[int]) -> Iterator[tuple[int, int, bytes, bytes]]:
    """Windows that cover each stretch, and stay within a line whose values are all empty.

    Each is the number of the stretch's last mark, the offset from there, a mask and the bytes.
    """
    skeleton, stop = b"".join(stretches), 0
    for stretch, last in zip(stretches, lasts, strict=True):
        start, stop = stop, stop + len(stretch)
        mask = (b"\0" * start + b"\xff" * len(stretch)).ljust(len(skeleton), b"\0")
        for wanted in range(start, stop, _WINDOW):
            at = min(wanted, len(skeleton) - _WINDOW)
            yield last, at + 1 - stop, mask[at : at + _WINDOW], skeleton[at : at + _WINDOW]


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
