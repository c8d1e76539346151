"""Reads many files together, so that Polars sees few large frames whatever the files' sizes."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import orjson
import polars as pl

from dilog.model.errors import DilogError
from dilog.model.schema import FILES, LINES, OBSERVATIONS, PROBLEMS, RANK, Schema, complete, stacked
from dilog.model.secrets import without_secrets
from dilog.model.status import is_finished
from dilog.readers import FORMATS, format_of
from dilog.readers.documents import Found, find_records
from dilog.readers.format import Context, Format, Options, Parsed
from dilog.readers.pending import Pending
from dilog.readers.tables import TABLE_FORMATS
from dilog.readers.tables.collecting import Tables
from dilog.readers.tables.containers import grids, is_container
from dilog.readers.tables.table import TableFormat
from dilog.readers.unpacking import (
    CHUNK,
    MAX_DOCUMENT,
    MAX_LINE,
    DamagedError,
    TooLargeError,
    members,
    utf8,
)

_RECORDS_PER_READ = 150_000
_NOT_TEXT = "it is not text"
_NO_RECORDS = "it is an export without records"
UNKNOWN = "it is of no known format"
_JSON = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[{\]])')
_ODI_XML = (
    "it is an XML export of Oracle Data Integrator, which dilog does not read. "
    "Export the repository's tables instead: `dilog odi query` prints the queries"
)
_LONG_LINE = f"the line is longer than {MAX_LINE >> 20} MB"
_LONG_DOCUMENT = f"the document is larger than {MAX_DOCUMENT >> 20} MB; split it"


def versions() -> dict[str, int]:
    """The version of every format, by its name."""
    return {known.name: known.version for known in FORMATS} | {
        known.name: known.version for known in TABLE_FORMATS
    }


@dataclass(frozen=True)
class Reading:
    """What some files hold. Each frame's `origin` is the number its file was added under."""

    observations: pl.DataFrame
    lines: pl.DataFrame
    problems: pl.DataFrame
    files: pl.DataFrame


class Batch:
    """Add files, then `finish`. Never raises on bad content: that becomes a problem."""

    def __init__(self, options: Options, *, keep_lines: bool = True) -> None:
        self._options, self._keep_lines = options, keep_lines
        self._names: list[str] = []
        self._origins: list[int] = []
        self._pending: dict[Format, Pending] = {}
        self._tables = Tables(options)
        self._results: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._problems: list[tuple[int, int | None, str, str]] = []
        self._unknown: dict[int, str] = {}

    def add(self, origin: int, name: str, file: IO[bytes]) -> None:
        """Read one file, which may be an archive of many."""
        for member, chunks in members(name, file):
            self._add_content(self._numbered(origin, member), chunks)

    def refuse(self, origin: int, name: str, reason: str) -> None:
        """Report a file that could not be fetched."""
        self._problems.append((self._numbered(origin, name), None, reason, "error"))

    def finish(self) -> Reading:
        """Everything that was added."""
        self._read()
        for known, parsed in self._tables.read(self._names):
            self._keep(known, parsed)
        with_records = {file for tally in self._results["files"] for file in tally["file"]}
        for number in self._tables.without_rows() - with_records:
            self._unknown[number] = _NO_RECORDS
        files = self._stacked("files", FILES).group_by("file", "format", "kind").sum()
        ignored = files.filter(pl.col("kind").is_null().all().over("file"))
        files = files.drop_nulls("kind")
        for number in ignored["file"]:
            self._unknown[number] = "it holds other logs, not run logs"
        self._problems += [(number, None, why, "skipped") for number, why in self._unknown.items()]
        schema = PROBLEMS | {"file": pl.UInt32()}
        self._results["problems"].append(pl.DataFrame(self._problems, schema, orient="row"))
        return Reading(
            observations=self._named(self._stacked("observations", OBSERVATIONS)),
            lines=self._named(self._stacked("lines", LINES)),
            problems=self._named(without_secrets(self._stacked("problems", PROBLEMS))),
            files=self._named(files),
        )

    def _numbered(self, origin: int, name: str) -> int:
        self._names.append(name)
        self._origins.append(origin)
        return len(self._names) - 1

    def _stacked(self, table: str, schema: Schema) -> pl.DataFrame:
        return stacked(self._results[table], schema | {"file": pl.UInt32()})

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(
            file=pl.Series(self._names, dtype=pl.String).gather(frame["file"]),
            origin=pl.Series(self._origins, dtype=pl.UInt32).gather(frame["file"]),
        )

    def _add_content(self, file: int, chunks: Iterator[bytes]) -> None:
        try:
            first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        except DamagedError as error:
            self._problems.append((file, 1, str(error), "error"))
            return
        if known := _format_of_lines(first):
            self._add_lines(file, known, chain([first], chunks))
        else:
            self._add_document(file, chain([first], chunks))

    def _add_lines(self, file: int, known: Format, chunks: Iterator[bytes]) -> None:
        """JSON Lines of any length pass through in pieces."""
        line, rest, is_too_long = 1, bytearray(), False
        try:
            for chunk in chunks:
                if is_too_long:
                    _, newline, chunk = chunk.partition(b"\n")
                    line, is_too_long = line + len(newline), not newline
                if end := chunk.rfind(b"\n") + 1:
                    start = chunk.index(b"\n") + 1 if rest else 0
                    for piece in (bytes(rest + chunk[:start]), memoryview(chunk)[start:end]):
                        line = self._add_piece(file, line, known, piece) if piece else line
                    rest.clear()
                rest += chunk[end:]
                if len(rest) > MAX_LINE:
                    self._problems.append((file, line, _LONG_LINE, "error"))
                    rest, is_too_long = bytearray(), True
        except DamagedError as error:
            self._problems.append((file, line, str(error), "error"))
        else:
            if rest:
                self._add_piece(file, line, known, bytes(rest + b"\n"))

    def _add_piece(self, file: int, line: int, known: Format, piece: bytes | memoryview) -> int:
        line += self._waiting(known).add_lines(file, line, memoryview(piece))
        self._read_if_due()
        return line

    def _waiting(self, known: Format) -> Pending:
        if known not in self._pending:
            self._pending[known] = Pending(known)
        return self._pending[known]

    def _add_document(self, file: int, chunks: Iterator[bytes]) -> None:
        parts: list[bytes] = []
        size, unbroken, is_cut = 0, 0, False
        try:
            for chunk in chunks:
                parts.append(chunk)
                size += len(chunk)
                unbroken = 0 if b"\n" in chunk else unbroken + len(chunk)
                if unbroken > MAX_LINE or size > MAX_DOCUMENT:
                    raise TooLargeError(_LONG_LINE if unbroken else _LONG_DOCUMENT)
        except DamagedError as error:
            line = sum(part.count(b"\n") for part in parts) + 1
            self._problems.append((file, line, str(error), "error"))
            if isinstance(error, TooLargeError):
                return
            is_cut = True
        content = b"".join(parts)
        del parts
        if is_container(content):
            reason_unknown = self._add_container(file, content)
        else:
            reason_unknown = self._add_text(file, content, is_cut=is_cut)
        if reason_unknown and not is_cut:
            self._unknown[file] = reason_unknown

    def _add_container(self, file: int, content: bytes) -> str | None:
        """Take the tables of a Parquet file or a workbook, or say why it is not a run log."""
        try:
            taken = [self._tables.add_grid(file, grid) for grid in grids(content)]
        except (DamagedError, DilogError) as error:
            self._problems.append((file, None, str(error), "error"))
            return None
        return None if any(taken) else UNKNOWN

    def _add_text(self, file: int, content: bytes, *, is_cut: bool) -> str | None:
        """Take the records of a whole document, or say why it is not a run log."""
        if (text := utf8(content)) is None:
            return _NOT_TEXT
        if b"\0" in text[:CHUNK].rstrip(b"\0"):  # fixed-width exports pad their cells with it
            return None if self._tables.add_text(file, text.replace(b"\0", b"")) else _NOT_TEXT
        if not text or text.isspace():
            return "it is empty"
        if text is not content and (known := _format_of_lines(text)):
            self._add_lines(file, known, iter([text]))
            return None
        if _JSON.match(text):
            return None if self._tables.add_json(file, text) else self._add_json(file, text)
        if b"<SunopsisExport" in text[:1024]:
            self._problems.append((file, None, _ODI_XML, "error"))
            return None
        if self._tables.add_text(file, text[: text.rfind(b"\n") + 1] if is_cut else text):
            return None
        return self._add_json(file, text)

    def _add_json(self, file: int, text: bytes) -> str | None:
        found = find_records(text)
        if self._add_found(file, found):
            self._problems += [(file, *fault, "error") for fault in found.faults + found.foreign]
            self._read_if_due()
        elif found.faults and _JSON.match(text):
            self._problems.append((file, *found.faults[0], "error"))
        else:
            return _NO_RECORDS if found.is_empty_export and not found.foreign else UNKNOWN
        return None

    def _add_stray(self, file: int, line: int, text: str) -> None:
        found = find_records(text.encode())
        if "\0" in text and not found.warnings and not text.strip("\0 \r"):
            found.warnings.append((line, "the line holds only zero bytes, as a crash may leave"))
        self._add_found(file, found, line)
        for _, reason in (found.faults + found.foreign)[:1]:
            self._problems.append((file, line, reason, "error"))

    def _add_found(self, file: int, found: Found, at: int | None = None) -> bool:
        """Take the records and table rows, which then no longer count as `foreign`."""
        for known, records in found.records.items():
            for line, record in records:
                self._waiting(known).add_record(file, at or line, record)
        objects = [(at or line, value) for line, value in found.others]
        strangers = self._tables.add_objects(file, objects)
        if has_rows := strangers is not None:
            lines = {line for line, _ in found.others} - {1 if at else n for n in strangers or ()}
            found.foreign = [entry for entry in found.foreign if entry[0] not in lines]
        if at or found.records or has_rows or found.is_empty_export:
            self._problems += [(file, at or line, why, "warning") for line, why in found.warnings]
        return bool(found.records) or has_rows

    def _read_if_due(self) -> None:
        if sum(pending.count for pending in self._pending.values()) >= _RECORDS_PER_READ:
            self._read()

    def _read(self) -> None:
        for pending in list(self._pending.values()):
            for stray in pending.strays():
                self._add_stray(*stray)
        for known, pending in self._pending.items():
            if (records := pending.take()) is not None:
                self._keep(known, known.read(records, Context(self._options, self._names)))

    def _keep(self, known: Format | TableFormat, parsed: Parsed) -> None:
        for observations in filter(len, parsed.observations):
            self._results["observations"].append(without_secrets(_ranked(observations, known)))
        if parsed.lines is not None and self._keep_lines:
            lines = complete(_keyed(parsed.lines, known).lazy(), LINES | {"file": pl.UInt32()})
            self._results["lines"].append(without_secrets(lines.collect()))
        for problems in parsed.problems:
            self._results["problems"].append(_with_defaults(problems, severity=pl.lit("error")))
        tally = parsed.kinds.group_by("file", "kind").agg(records=pl.len().cast(pl.Int64))
        self._results["files"].append(tally.with_columns(format=pl.lit(known.name)))


def _format_of_lines(content: bytes) -> Format | None:
    """The format, if this is a record on each line. The first line may be broken."""
    start = 0
    for _ in range(2):
        end = content.find(b"\n", start)
        try:
            known = format_of(orjson.loads(memoryview(content)[start : end if end >= 0 else None]))
        except orjson.JSONDecodeError:
            known = None
        if (
            known
            or end < 0
            or content[max(end - 80, 0) : end].rstrip().endswith((b"[", b"{", b":"))
        ):
            return known
        start = end + 1
    return None


def _with_defaults(frame: pl.DataFrame, **defaults: pl.Expr) -> pl.DataFrame:
    return frame.with_columns(**{k: value for k, value in defaults.items() if k not in frame})


def _keyed(frame: pl.DataFrame, known: Format | TableFormat) -> pl.DataFrame:
    return _with_defaults(frame, system=pl.lit(known.system), scope=pl.lit(""))


def _ranked(observations: pl.DataFrame, known: Format | TableFormat) -> pl.DataFrame:
    ranked = _with_defaults(
        _keyed(observations, known),
        final=is_finished.fill_null(False) if "status" in observations else pl.lit(False),
        exactness=pl.lit(known.exactness),
        mention=pl.lit(False),
    )
    types = OBSERVATIONS | {"file": pl.UInt32()}
    ranked = ranked.cast({name: types[name] for name in ranked.columns})
    filled = [c.name for c in ranked if c.count() or c.name in RANK]
    # Text is copied, since a slice of it would keep all the records' text in memory.
    return ranked.select(filled).with_columns(pl.col(pl.String).exclude("system", "scope") + "")
