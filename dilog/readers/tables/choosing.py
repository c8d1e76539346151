"""Chooses each table's reading: a saved mapping, else a mapping that knows it, else a guess."""

from collections import defaultdict
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache

from dilog.parsing.limits import MAX_COLUMNS
from dilog.readers.file_jobs import file_job
from dilog.readers.format import Format
from dilog.readers.results import Results
from dilog.readers.tables import run_table
from dilog.readers.tables.evidence import NO_HEADER
from dilog.readers.tables.headers import Header, placed
from dilog.readers.tables.mappings import mapped_formats
from dilog.readers.tables.samples import Rows
from dilog.readers.tables.saved import DISMISSED, NO_RUN_LOG, Saved, Table, key_of, saved_mapping
from dilog.readers.tables.working_out import Guess, worked_out


class _Fate(IntEnum):
    READ, DISMISSED, REFUSED = range(3)


def is_mappable(known: Format) -> bool:
    """Whether its tables are read by a mapping, and not by a vendor's reader."""
    return known is run_table.FORMAT or bool(known.mapping)


class Chooser:
    """Ask it about each table, then `finish`."""

    def __init__(self, results: Results, saved: Saved) -> None:
        self._results, self._saved = results, saved
        self.named: set[int] = set()
        """The files that the user named, as against those that lay in a folder."""

        self.had_header: set[int] = set()
        """The files that were read by a header before. A guess would give them other jobs."""

        self.refusals: dict[int, str] = {}
        """Why a file's table was not read."""

        self.guessed: set[int] = set()
        self.keeps_rows = False
        self._lack_header: set[int] = set()
        self._seen: dict[int, dict[str | None, tuple[_Fate, Table]]] = defaultdict(dict)

    def header(
        self,
        file: int,
        titles: tuple[str, ...],
        rows: Rows,
        known: Format | None = None,
        *,
        key: str | None = None,
        sheet: str | None = None,
        may_guess: bool = True,
    ) -> Header | None:
        """How to read a table. With None it is read as the `known` format says, or not at all."""
        if not 0 < len(titles) <= MAX_COLUMNS:
            return None
        name = self._results.names[file]
        if titles[:1] == (f"{NO_HEADER} 1",):  # only its file's name tells it from others as wide
            key = key_of([*titles, file_job(name).job])
        if known and known.mapping:
            guess = Guess(dict(known.mapping), is_plain=True)
        else:
            guess = worked_out(name, titles, rows, is_named=file in self.named)
        if file in self.had_header and guess.lacks_header:
            guess.refusal = "its first line is no header"
        kept = rows if self.keeps_rows else ()
        table = Table(key or key_of(titles), titles, guess.mapping, kept, sheet)
        entry = self._saved.get(table.key)
        if entry and entry["mapping"]:
            self._note(file, table, _Fate.READ)
            return _header(titles, *mapped_formats([saved_mapping(table, entry)]))
        is_refused = bool(guess.refusal) or not may_guess
        table = replace(table, is_refused=is_refused)
        self._note(
            file, table, _Fate.DISMISSED if entry else _Fate.REFUSED if is_refused else _Fate.READ
        )
        if entry:
            return Header(NO_RUN_LOG, titles, {})
        if guess.refusal:
            self.refusals.setdefault(file, guess.refusal)
        if is_refused or (known and known.mapping):
            return None
        if not guess.is_plain:
            self.guessed.add(file)
        if guess.lacks_header:
            self._lack_header.add(file)
        for doubt in guess.doubts:
            self._results.report(file, None, doubt, "warning")
        return _header(titles, *mapped_formats([guess.mapping]))

    def has_chosen(self, file: int) -> bool:
        """Whether a table of the file was taken or dismissed."""
        return any(fate is not _Fate.REFUSED for fate, _ in self._seen.get(file, {}).values())

    def tables(self, file: int) -> list[Table]:
        """First those that were read, then the dismissed, then the widest."""
        seen = sorted(self._seen[file].values(), key=lambda one: (one[0], -len(one[1].titles)))
        return [table for _, table in seen]

    def finish(self) -> None:
        """Tell the results which tables each file has, and which files were dismissed."""
        for file, seen in self._seen.items():
            keys = dict.fromkeys(table.key for table in self.tables(file))
            self._results.accounts.tables[file] = list(keys), file in self._lack_header
            if min(fate for fate, _ in seen.values()) is _Fate.DISMISSED:
                self._results.skip(file, DISMISSED)

    def _note(self, file: int, table: Table, fate: _Fate) -> None:
        """Several rows may be tried as a table's header. The first that fares best stands."""
        seen = self._seen[file]
        if table.sheet not in seen or fate < seen[table.sheet][0]:
            seen[table.sheet] = fate, table


@lru_cache(maxsize=512)
def _header(titles: tuple[str, ...], known: Format) -> Header:
    """One object for equal readings, so that their files are read together."""
    return replace(placed(titles, known), doubts=placed(titles, run_table.FORMAT).doubts)
