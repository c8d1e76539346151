"""Gathers the JSON records of many files by format, and decodes them in large blocks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from dilog.model.schema import TEXT_MAP
from dilog.parsing.json_columns import decoded, with_records
from dilog.parsing.json_records import Found
from dilog.parsing.json_values import parsed
from dilog.parsing.limits import MAX_BAD
from dilog.parsing.lines import PLACE, Fault, Piece, numbered_lines, pieces
from dilog.parsing.unpacking import CHUNK
from dilog.readers.format import Format
from dilog.readers.recognition import Recogniser
from dilog.readers.results import Results
from dilog.readers.tables.collecting import Tables

_BYTES_PER_DECODE = 16 << 20
_RECORDS_PER_READ = 150_000
_JUNK = f"over {MAX_BAD:,} lines cannot be read; more that are not of its format go unreported"
_ZEROS = "the line holds only zero bytes, as a crash may leave"
_text = pl.col("text")


class Layout(NamedTuple):
    """What each line of a file holds: a record, or a page with a list of them under `envelope`."""

    format: Format
    envelope: str | None = None

    @property
    def shape(self) -> pl.DataType:
        """Of a line. A record is a struct of the format's fields, or a map of a table's cells."""
        record = TEXT_MAP if self.format.columns else pl.Struct(self.format.fields)
        return pl.Struct({self.envelope: pl.List(record)}) if self.envelope else record


class JsonFiles:
    """Add files, then `read`."""

    def __init__(self, recogniser: Recogniser, results: Results, tables: Tables) -> None:
        self._recogniser, self._results, self._tables = recogniser, results, tables
        self._pieces: dict[Layout, list[Piece]] = defaultdict(list)
        self._found: dict[Format, list[tuple[int, int, bytes]]] = defaultdict(list)
        self._records: dict[Format, list[pl.DataFrame]] = defaultdict(list)
        self._undecoded_bytes = 0
        self._bad_lines: Counter[int] = Counter()

    def layout_of(self, start: bytes) -> Layout | None:
        """How a file is laid out, if it begins as JSON Lines. The first line may be broken."""
        at = 0
        for _ in range(2):
            end = start.find(b"\n", at)
            line = start[at : end if end >= 0 else None].strip()
            value = (line.startswith(b"{") and line.endswith(b"}") and parsed(line)) or {}
            if known := self._recogniser.record(value):
                return Layout(known)
            for key in sorted(self._recogniser.envelopes.intersection(value)):
                if isinstance(page := value[key], list) and 0 <= end < len(start) - 1 and page:
                    return (
                        Layout(known, key) if (known := self._recogniser.record(page[0])) else None
                    )
            if end < 0 or line.endswith((b"[", b"{", b":")):
                break
            at = end + 1
        return None

    def add_lines(self, file: int, layout: Layout, chunks: Iterator[bytes]) -> None:
        """Take JSON Lines of any length, piece by piece."""
        for piece in pieces(file, chunks, partial(self._results.lose, file)):
            self._add_piece(layout, piece)

    def add_text(self, file: int, layout: Layout, text: bytes) -> None:
        """Take JSON Lines that were read whole. Pages may be as long as any document's line."""
        start = text.rstrip().rfind(b"\n") + 1
        if layout.envelope and (page := self._recogniser.records(text[start:]).open_page):
            self._results.report(file, text.count(b"\n", 0, start) + 1, *page[1:])
        line, start = 1, 0
        while start < len(text):
            end = text.find(b"\n", start + CHUNK) + 1 or len(text)
            self._add_piece(layout, piece := Piece(file, line, memoryview(text)[start:end]))
            line, start = line + piece.count, end

    def add_found(self, file: int, found: Found[Format]) -> None:
        """Take what a document holds."""
        for fault in found.faults + found.foreign:
            self._results.lose(file, fault)
        for warning in filter(None, [*found.warnings, found.open_page]):
            self._results.report(file, *warning)
        for known, records in found.records.items():
            for line, record in records:
                self._found[known].append((file, line, record))
                self._wait(len(record))

    def read(self) -> None:
        """Hand all that was added to the readers, or to the tables."""
        self._decode()
        self._read()

    def _add_piece(self, layout: Layout, piece: Piece) -> None:
        self._pieces[layout].append(piece)
        self._wait(len(piece.text))

    def _wait(self, size: int) -> None:
        self._undecoded_bytes += size
        if self._undecoded_bytes >= _BYTES_PER_DECODE:
            self._decode()
            if sum(len(f) for frames in self._records.values() for f in frames) > _RECORDS_PER_READ:
                self._read()

    def _read(self) -> None:
        while self._records:
            known, frames = self._records.popitem()
            records = pl.concat(frames, rechunk=True).unnest("record")
            del frames
            self._results.read(known, records)

    def _decode(self) -> None:
        self._undecoded_bytes = 0
        while self._pieces:
            layout, some = self._pieces.popitem()
            lines = numbered_lines(
                some, partial(with_records, shape=layout.shape, styles=layout.format.styles)
            )
            strays = self._keep_fitting(layout, lines)
            for stray in strays.filter(_text.str.contains(r"[^ \t\r]")).iter_rows():
                self._add_stray(*stray, is_page=bool(layout.envelope))
        while self._found:
            known, rows = self._found.popitem()
            found = pl.DataFrame(rows, PLACE | {"text": pl.Binary()}, orient="row")
            texts = found["text"].cast(pl.String)
            records = decoded(texts, Layout(known).shape, known.styles)
            self._keep(known, found.with_columns(digest=texts.hash(), record=records))

    def _keep_fitting(self, layout: Layout, lines: pl.DataFrame) -> pl.DataFrame:
        """Keep the lines that fit the layout, and give back the others.

        Of the records that have the same fields filled, the format is asked about one.
        """
        lines = lines.with_row_index("at")
        records = _on_pages(lines, layout.envelope) if layout.envelope else lines
        shapes = _shapes(records["record"])
        is_sample = shapes.is_first_distinct() & (shapes != 0)
        samples = zip(
            lines["text"].gather(records["at"].filter(is_sample)),
            shapes.filter(is_sample),
            strict=True,
        )
        fitting = [shape for text, shape in samples if self._fits(text, layout)]
        misfits = records["at"].filter(
            ~shapes.is_in(pl.Series(fitting, dtype=shapes.dtype).implode())
        )
        if len(misfits := misfits.unique().sort()):
            records = records.filter(~records["at"].is_in(misfits.implode()))
        self._keep(layout.format, records)
        return lines["file", "line", "text"][misfits]

    def _fits(self, line: str, layout: Layout) -> bool:
        value = parsed(line)
        records = (
            value.get(layout.envelope) if layout.envelope and isinstance(value, dict) else [value]
        )
        return isinstance(records, list) and {*map(self._recogniser.record, records)} == {
            layout.format
        }

    def _keep(self, known: Format, records: pl.DataFrame) -> None:
        if records.height:
            keep = self._tables.add_objects if known.columns else self._keep_records
            keep(known, records[[*PLACE, "digest", "record"]])

    def _keep_records(self, known: Format, records: pl.DataFrame) -> None:
        self._records[known].append(records)

    def _add_stray(self, file: int, line: int, text: str, *, is_page: bool) -> None:
        """Take a line that is broken, wrapped or of another format."""
        if self._bad_lines[file] > MAX_BAD:
            self._results.accounts.count("rejected", file)
            return
        found = self._recogniser.records(text.encode())
        for known, records in found.records.items():
            self._found[known] += [(file, line, record) for _, record in records]
        if "\0" in text and not text.strip("\0 \r"):
            self._results.report(file, line, _ZEROS, "warning")
        for warning in filter(None, [*found.warnings, None if is_page else found.open_page]):
            self._results.report(file, line, *warning[1:])
        for fault in (found.faults + found.foreign)[:1]:
            self._bad_lines[file] += 1
            self._results.lose(
                file, Fault(line, _JUNK if self._bad_lines[file] > MAX_BAD else fault.reason)
            )


def _on_pages(lines: pl.DataFrame, key: str) -> pl.DataFrame:
    """A row for each record, with a `digest` that tells it from the file's others."""
    records = lines.drop("text").with_columns(record=lines["record"].struct[key])
    records = records.explode("record", empty_as_null=True)
    return records.with_columns(digest=records["record"].hash())


def _shapes(records: pl.Series) -> pl.Series:
    """A number for each record, which stands for the fields that it has; 0 if it has none."""
    if records.dtype == TEXT_MAP:
        keys = records.map.keys().list.join("\0")
        return (keys.hash() | 1) * keys.is_not_null()
    fields = records.struct.unnest().get_columns()
    inner = [
        inner for field in fields if field.dtype == pl.Struct for inner in field.struct.unnest()
    ]
    shapes = pl.repeat(1, len(records), dtype=pl.UInt64, eager=True)
    for field in (field for field in fields + inner if 0 < field.count() < len(field)):
        shapes = shapes * 3 + field.is_null()
    return (
        shapes * pl.select(pl.any_horizontal(field.is_not_null() for field in fields)).to_series()
    )
