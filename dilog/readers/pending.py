"""The records of one format that wait to be read, from lines and from documents."""

from collections.abc import Iterator

import numpy as np
import orjson
import polars as pl

from dilog.readers.decoding import decoded
from dilog.readers.format import Format
from dilog.readers.layout import Cut, Layout, is_flat
from dilog.readers.unpacking import utf8

_FAST_FROM = 32 << 10
_DECODE_AT = 4 << 20
_FOUND = {"file": pl.UInt32(), "line": pl.Int64(), "json": pl.Binary()}


class Pending:
    """Collects records and decodes them in blocks, each of a size that suits the decoder."""

    def __init__(self, known: Format) -> None:
        self.count = 0
        self._format = known
        self._is_flat = is_flat(known.fields)
        self._layout: Layout | None = None
        self._cuts: list[tuple[int, int, Cut]] = []
        self._pieces: list[tuple[int, int, bytes]] = []
        self._found: list[tuple[int, int, bytes]] = []
        self._undecoded = 0
        self._frames: list[pl.DataFrame] = []
        self._strays: list[tuple[int, int, str]] = []

    def add_lines(self, file: int, line: int, piece: memoryview) -> int:
        """Add whole lines, the first of which has the number `line`. Returns how many they are."""
        if (
            len(piece) >= _FAST_FROM
            and self._is_flat
            and (layout := self._layout or self._learn(bytes(piece)))
        ):
            cut = layout.cut(piece)
            self._cuts.append((file, line, cut))
            lines, others = cut.lines, cut.others
            if len(cut.taken) * 2 < lines:
                self._learn(bytes(piece))
        else:
            others = [(0, bytes(piece))]
            lines = _line_count(others[0][1])
        for offset, content in others:
            self._pieces.append((file, line + offset, content))
            self._wait(len(content))
        self.count += lines
        return lines

    def add_record(self, file: int, line: int, record: bytes) -> None:
        """Add a record that is known to be of this format."""
        self._found.append((file, line, record))
        self.count += 1
        self._wait(len(record))

    def strays(self) -> Iterator[tuple[int, int, str]]:
        """Hand over the lines that are blank, broken, wrapped or of another format."""
        self._decode()
        strays, self._strays = self._strays, []
        return iter(strays)

    def take(self) -> pl.DataFrame | None:
        """Hand over the records: `file`, `line` and the format's fields."""
        self._decode()
        self._end_layout()
        frames, self._frames, self.count = self._frames, [], 0
        return pl.concat(frames, rechunk=True) if frames else None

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
            places = {
                "file": np.concatenate(
                    [np.full(len(c.taken), n, np.uint32) for n, _, c in self._cuts]
                ),
                "line": np.concatenate([cut.taken + first for _, first, cut in self._cuts]),
            }
            fields = self._layout.frame([cut for *_, cut in self._cuts])
            self._frames.append(pl.DataFrame(places).hstack(fields))
        self._cuts = []

    def _wait(self, size: int) -> None:
        self._undecoded += size
        if self._undecoded >= _DECODE_AT:
            self._decode()

    def _decode(self) -> None:
        if self._pieces:
            records = decoded(_split(self._pieces), self._format.fields)
            is_claimed = records.select(self._format.claims.fill_null(False)).to_series()
            self._strays += records.filter(~is_claimed).select("file", "line", "json").rows()
            self._frames.append(records.drop("json").filter(is_claimed))
        if self._found:
            found = pl.DataFrame(self._found, _FOUND, orient="row").cast({"json": pl.String})
            self._frames.append(decoded(found, self._format.fields).drop("json"))
        self._pieces, self._found, self._undecoded = [], [], 0


def _line_count(piece: bytes) -> int:
    if len(piece) < _FAST_FROM:
        return piece.count(b"\n")
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))


def _split(pieces: list[tuple[int, int, bytes]]) -> pl.DataFrame:
    """A row per line: `file`, `line`, `json`."""
    files, first_lines, contents = zip(*pieces, strict=True)
    content = b"".join(contents)
    try:
        lines = pl.read_lines(content, name="json")["json"]
    except (pl.exceptions.PolarsError, OSError):  # bytes that are not UTF-8 affect only their line
        each = (
            utf8(line) or line.decode(errors="replace").encode() for line in content.split(b"\n")
        )
        lines = pl.Series(list(each)[:-1], dtype=pl.Binary).cast(pl.String)
    counts = np.array([*map(_line_count, contents)])
    shifts = np.array(first_lines) - (np.cumsum(counts) - counts)
    return pl.DataFrame(
        {
            "file": np.repeat(np.array(files, np.uint32), counts),
            "line": np.repeat(shifts, counts) + np.arange(len(lines)),
            "json": lines,
        }
    )
