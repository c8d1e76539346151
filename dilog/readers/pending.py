"""The records of one format that wait to be read, from lines and from documents."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from dilog.readers.decoding import decoded
from dilog.readers.format import Format
from dilog.readers.layout import Cut, Layout, is_flat
from dilog.readers.unpacking import utf8

Places = NDArray[np.int64]
"""A row for each line: its file and its number."""

_CUT_AT = 1 << 20
_DECODE_AT = 4 << 20
_RECORDS_AT_ONCE = 1000
_FOUND = {"file": pl.UInt32(), "line": pl.Int64(), "json": pl.Binary()}


class Pending:
    """Collects records and decodes them in blocks, each of a size that suits the decoder."""

    def __init__(self, known: Format) -> None:
        self.count = 0
        self._format = known
        self._is_flat = is_flat(known.fields)
        self._layout: Layout | None = None
        self._small: list[tuple[int, int, int, memoryview]] = []
        self._small_bytes = 0
        self._cuts: list[tuple[Places, Cut]] = []
        self._pieces: list[tuple[Places, bytes]] = []
        self._found: dict[str, list[Any]] = defaultdict(list)
        self._undecoded = 0
        self._frames: list[pl.DataFrame] = []
        self._strays: list[pl.DataFrame] = []

    def add_lines(self, file: int, line: int, piece: memoryview) -> int:
        """Add whole lines, the first of which has the number `line`. Returns how many they are."""
        if self._is_flat and len(piece) >= _CUT_AT:
            lines = self._cut(piece, lambda count: _places([(file, line, count)]))
        else:
            lines = _line_count(piece)
            self._small.append((file, line, lines, piece))
            self._small_bytes += len(piece)
            if self._small_bytes >= _DECODE_AT:
                self._join_small()
        self.count += lines
        return lines

    def add_records(self, file: int, lines: Sequence[int], records: Sequence[bytes]) -> None:
        """Add records that are known to be of this format."""
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            some = records[start : start + _RECORDS_AT_ONCE]
            self._found["file"] += [file] * len(some)
            self._found["line"] += lines[start : start + _RECORDS_AT_ONCE]
            self._found["json"] += some
            self._wait(sum(map(len, some)))
        self.count += len(records)

    def strays(self) -> Iterator[tuple[int, int, str]]:
        """Hand over the lines that are broken, wrapped or of another format."""
        self._join_small()
        self._decode()
        strays, self._strays = self._strays, []
        return (row for some in strays for row in some.sort("file", "line").iter_rows())

    def take(self) -> pl.DataFrame | None:
        """Hand over the records: `file`, `line` and the format's fields."""
        self._join_small()
        self._decode()
        self._end_layout()
        frames, self._frames, self.count = self._frames, [], 0
        return pl.concat(frames, rechunk=True) if frames else None

    def _join_small(self) -> None:
        """Small files go together, since each cut has a fixed cost."""
        if not self._small:
            return
        content = b"".join(piece for *_, piece in self._small)
        places = _places([small[:3] for small in self._small])
        self._small, self._small_bytes = [], 0
        if self._is_flat and len(content) >= _CUT_AT // 8:
            self._cut(memoryview(content), lambda _: places)
        else:
            self._leave(places, content)

    def _cut(self, piece: memoryview, places_of: Callable[[int], Places]) -> int:
        layout = self._layout or self._learn(bytes(piece))
        if layout is None:
            lines = _line_count(piece)
            self._leave(places_of(lines), bytes(piece))
            return lines
        cut = layout.cut(piece)
        places = places_of(cut.lines)
        self._cuts.append((places[cut.taken] if cut.others else places, cut))
        if cut.others:
            self._leave(np.delete(places, cut.taken, 0), b"".join(run for _, run in cut.others))
        if len(cut.taken) * 2 < cut.lines:
            self._learn(bytes(piece))
        return cut.lines

    def _leave(self, places: Places, content: bytes) -> None:
        """Leave lines to the real decoder."""
        self._pieces.append((places, content))
        self._wait(len(content))

    def _learn(self, piece: bytes) -> Layout | None:
        self._end_layout()
        start = piece.rfind(b"\n", 0, len(piece) // 2) + 1
        sample = piece[start : piece.index(b"\n", start) + 1]
        self._layout = Layout.learn(sample, self._format.fields)
        if self._layout and not self._format.recognises(orjson.loads(sample)):
            self._layout = None
        return self._layout

    def _end_layout(self) -> None:
        if self._layout and self._cuts:
            places, cuts = zip(*self._cuts, strict=True)
            self._frames.append(_placed(places).hstack(self._layout.frame(list(cuts))))
        self._cuts = []

    def _wait(self, size: int) -> None:
        self._undecoded += size
        if self._undecoded >= _DECODE_AT:
            self._decode()

    def _decode(self) -> None:
        if self._pieces:
            lines = _split(self._pieces)
            has_object = lines["json"].str.contains("{", literal=True)
            records = decoded(lines.filter(has_object), self._format.fields)
            is_claimed = records.select(self._format.claims.fill_null(False)).to_series()
            unclaimed = records[lines.columns].filter(~is_claimed)
            self._strays.append(pl.concat([lines.filter(~has_object), unclaimed]))
            self._frames.append(records.drop("json").filter(is_claimed))
        if self._found:
            found = pl.DataFrame(self._found, _FOUND).cast({"json": pl.String})
            self._frames.append(decoded(found, self._format.fields).drop("json"))
        self._pieces, self._found, self._undecoded = [], defaultdict(list), 0


def _line_count(piece: memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))


def _places(pieces: list[tuple[int, int, int]]) -> Places:
    """From each piece's file, first line and number of lines."""
    places = np.empty((sum(count for *_, count in pieces), 2), np.int64)
    at = 0
    for file, first, count in pieces:
        places[at : at + count, 0] = file
        places[at : at + count, 1] = np.arange(first, first + count)
        at += count
    return places


def _placed(places: Sequence[Places]) -> pl.DataFrame:
    files, lines = np.concatenate(places).T
    return pl.DataFrame({"file": files.astype(np.uint32), "line": lines.astype(np.int64)})


def _split(pieces: list[tuple[Places, bytes]]) -> pl.DataFrame:
    """A row per line that is not blank: `file`, `line`, `json`."""
    places, contents = zip(*pieces, strict=True)
    content = b"".join(contents)
    try:
        lines = pl.read_lines(content, name="json")["json"]
    except (pl.exceptions.PolarsError, OSError):  # bytes that are not UTF-8 affect only their line
        each = (
            utf8(line) or line.decode(errors="replace").encode() for line in content.split(b"\n")
        )
        lines = pl.Series(list(each)[:-1], dtype=pl.Binary).cast(pl.String)
    return _placed(places).with_columns(json=lines).filter(lines.str.contains(r"[^ \t\r]"))
