"""Finds the tables in files, and reads all that have the same header in one go."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from dilog.parsing.csv_cells import Body, cells_of, without_escapes
from dilog.parsing.csv_start import MAX_PREAMBLE, first_rows, with_newlines
from dilog.parsing.grid import Grid
from dilog.parsing.json_records import Found
from dilog.parsing.limits import MAX_COLUMNS, MAX_RECORD, TOO_LONG, TOO_WIDE
from dilog.parsing.lines import PLACE, Fault
from dilog.readers.format import Format
from dilog.readers.recognition import Recogniser
from dilog.readers.results import Results
from dilog.readers.tables.cells import named, typed
from dilog.readers.tables.choosing import Chooser, is_mappable
from dilog.readers.tables.headers import Header
from dilog.readers.tables.mappings import as_toml
from dilog.readers.tables.objects import object_tables
from dilog.readers.tables.samples import (
    csv_tables,
    first_cells,
    grid_tables,
    json_tables,
    object_rows,
    object_samples,
    sample_rows,
)
from dilog.readers.tables.saved import NO_RUN_LOG, first_keys

_Start = tuple[Header, str, int]
"""A table's header, its separator, and the byte at which its rows begin."""


class Tables:
    """Add files' tables, then `read`. Each `add` says whether there was one of a known format."""

    def __init__(self, recogniser: Recogniser, chooser: Chooser, results: Results) -> None:
        self._recogniser, self._chooser, self._results = recogniser, chooser, results
        self._starts: dict[bytes, _Start] = {}
        self._bodies: dict[tuple[Header, str], list[Body]] = defaultdict(list)
        self._cells: dict[tuple[Header, str], list[pl.DataFrame]] = defaultdict(list)
        self._objects: dict[Format, list[pl.DataFrame]] = defaultdict(list)

    def add_text(self, file: int, text: bytes) -> bool:
        """Take CSV, with any separator."""
        text = with_newlines(text)
        first_line = text[: text.find(b"\n", 0, 8192) + 1]
        if (start := self._starts.get(first_line) or self._start_of(text)) is None:
            return False
        header, separator, offset = start
        if first_line and offset == len(first_line) and self._recogniser.is_enough(header):
            self._starts[first_line] = start
        if is_mappable(header.format):
            rows = sample_rows(text, offset, separator)
            header = self._chooser.header(file, header.titles, rows, header.format) or header
        self._add_body(file, text, (header, separator, offset))
        return True

    def add_other_text(self, file: int, text: bytes) -> bool:
        """Take CSV of no known format, if it can be worked out."""
        text = with_newlines(text)
        for row, rows in csv_tables(text):
            if header := self._chooser.header(file, tuple(row.cells), rows):
                self._add_body(file, text, (header, row.separator, row.end))
                return True
        return False

    def other_objects(self, file: int, text: bytes) -> Found[Format] | None:
        """The rows in JSON of no known format, if they can be worked out."""
        for found in json_tables(text):
            records = found.records["row"]
            sample = object_rows(record for _, record in records)
            if header := self._chooser.header(file, *sample, key=first_keys(*sample)):
                if header.format is NO_RUN_LOG:
                    return Found()
                return replace(found, records={header.format: records})  # type: ignore[return-value, dict-item]
        return None

    def _add_body(self, file: int, text: bytes, start: _Start) -> None:
        header, separator, offset = start
        if offset < len(text) and self._fits(file, header):
            rows = (
                without_escapes(text[offset:])
                if header.format.backslashes
                else memoryview(text)[offset:]
            )
            self._bodies[header, separator].append(
                Body(file, text.count(b"\n", 0, offset) + 1, rows)
            )

    def add_grids(self, file: int, grids: Sequence[Grid]) -> bool:
        """Take a Parquet table or a workbook's sheets: only those that mappings name, if any."""
        names, found = [grid.name for grid in grids], []
        for grid in grids:
            header, above = _headed(grid, self._recogniser.for_sheet(grid.name, names))
            found += [(grid, header, above)] if header else []
        named = [(g, h, n) for g, h, n in found if h.format.mapping.get("sheet", "") == g.name]
        for grid, header, above in named or found:
            better = None
            if is_mappable(header.format):
                rows, known = first_cells(grid, above), header.format
                better = self._chooser.header(file, header.titles, rows, known, sheet=grid.name)
            self._add_cells(file, grid, better or header, above)
        others = [grid for grid in grids if all(grid is not one for one, *_ in found)]
        taken = [self._add_other_grid(file, grid, may_guess=not found) for grid in others]
        return bool(found) or any(taken)

    def _add_other_grid(self, file: int, grid: Grid, *, may_guess: bool) -> bool:
        for titles, above, rows in grid_tables(grid):
            header = self._chooser.header(file, titles, rows, sheet=grid.name, may_guess=may_guess)
            if header:
                self._add_cells(file, grid, header, above)
                return True
        return False

    def _add_cells(self, file: int, grid: Grid, header: Header, above: int) -> None:
        if self._fits(file, header):
            self.add_rows(file, header, grid.cells(header.wanted).slice(above))

    def add_rows(self, file: int, header: Header, cells: pl.DataFrame) -> None:
        """Take rows that are cut already: the wanted cells, named by their numbers, and `line`."""
        cells = cells.with_columns(file=pl.lit(file, pl.UInt32))
        self._cells[header, str(cells.dtypes)].append(cells)

    def add_objects(self, known: Format, rows: pl.DataFrame) -> None:
        """Take rows that came as JSON: `file`, `line` and `record`, a map of text."""
        self._objects[known].append(rows)

    def read(self) -> None:
        """Hand the rows to their readers, once for each header."""
        for header, cells, separator in self._all_cells():
            known, rows = header.format, named(self._within_limit(cells), header)
            del cells
            if known.concerns is not None:
                concerns = known.concerns(header.places.keys()).fill_null(False)
                self._results.leave_out(rows.filter(~concerns), "passed_over")
                rows = rows.filter(concerns)
            if known.mapping:
                self._explain(header, rows["file"].unique())
            for doubt in header.doubts:
                for file in rows["file"].unique():
                    self._results.report(file, None, doubt, "warning")
            options = self._results.options.changed(known.options)
            readable, problems = typed(rows, header, options, separator=separator)
            self._results.report_all(problems)
            if readable.height < rows.height:
                self._results.leave_out(rows.join(readable, on="file", how="anti"), "rejected")
            self._results.read(known, readable)

    def _explain(self, header: Header, files: Iterable[int]) -> None:
        roles = {name: header.titles_of(name) for name in header.places}
        others = {"other_cells": roles.pop("other_cells")} if "other_cells" in roles else {}
        told = json.dumps(roles | others, ensure_ascii=False), as_toml(header.format.mapping)
        for file in files:
            self._results.accounts.explain(file, *told, is_worked_out=file in self._chooser.guessed)

    def _all_cells(self) -> Iterator[tuple[Header, pl.DataFrame, str | None]]:
        while self._bodies:
            (header, separator), bodies = self._bodies.popitem()
            cells, faults = cells_of(bodies, separator, len(header.titles), header.wanted)
            del bodies
            for file, fault in faults:
                self._results.lose(file, fault)
            yield header, cells, separator
        for (header, _), frames in self._cells.items():
            yield header, pl.concat(frames), None
        self._work_out_objects()
        for known, frames in self._objects.items():
            rows = pl.concat(frames).sort(*PLACE, maintain_order=True)
            is_wide = rows["record"].map.len() > MAX_COLUMNS
            for file, line in rows.filter(is_wide).select(*PLACE).rows():
                self._results.lose(file, Fault(line, TOO_WIDE))
            for header, cells in object_tables(known, rows.filter(~is_wide)):
                yield header, cells, None

    def _work_out_objects(self) -> None:
        """JSON that was known by its keys gets its reading too, file by file."""
        waiting = {f: self._objects.pop(f) for f in list(self._objects) if is_mappable(f)}
        chosen = set(filter(self._chooser.has_chosen, range(len(self._results.names))))
        for known, frames in waiting.items():
            rows = pl.concat(frames).sort(*PLACE, maintain_order=True)
            for file, places, sample in object_samples(rows):
                header = None
                if file not in chosen:
                    header = self._chooser.header(file, *sample, known, key=first_keys(*sample))
                self._objects[header.format if header else known].append(rows[places])
        self._objects.pop(NO_RUN_LOG, None)

    def _start_of(self, text: bytes) -> _Start | None:
        widths: dict[int, int] = {}
        for row in first_rows(text):
            above = max((width for at, width in widths.items() if at < row.start), default=0)
            if header := self._recogniser.missing_header(row.cells, above):
                return header, row.separator, row.start
            if header := self._recogniser.header(
                row.cells, partial(sample_rows, text, row.end, row.separator)
            ):
                return header, row.separator, row.end
            widths.setdefault(row.start, sum(map(bool, row.cells)))
        return None

    def _fits(self, file: int, header: Header) -> bool:
        if len(header.titles) > MAX_COLUMNS:
            self._results.report(file, None, TOO_WIDE)
        return len(header.titles) <= MAX_COLUMNS and header.format is not NO_RUN_LOG

    def _within_limit(self, cells: pl.DataFrame) -> pl.DataFrame:
        lengths = pl.col(pl.String).str.len_bytes()
        is_long = cells.select("file", is_long=pl.max_horizontal(0, lengths) > MAX_RECORD)[
            "is_long"
        ]
        for file, line in cells[list(PLACE)].filter(is_long).rows():
            self._results.lose(file, Fault(line, TOO_LONG))
        return cells.filter(~is_long)


def _headed(grid: Grid, recogniser: Recogniser) -> tuple[Header | None, int]:
    """A table's header, and the number of rows above its runs."""
    if grid.titles:
        return recogniser.header(grid.titles, partial(first_cells, grid, 0)), 0
    above = 0
    for number, row in enumerate(grid.cells().head(MAX_PREAMBLE).drop("line").rows()):
        if header := recogniser.header(row, partial(first_cells, grid, number + 1)):
            return header, number + 1
        if header := recogniser.missing_header(row, above):
            return header, number
        above = max(above, sum(map(bool, row)))
    return None, 0
