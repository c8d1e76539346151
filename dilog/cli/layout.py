"""Fitting text and tables to a width. rich measures and wraps; its Table is slow on many rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import zip_longest

import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

GAP = 2
_PROSE = (
    *("error", "error_message", "message", "cause", "detail", "reason", "sentence", "note"),
    *("caveat", "differences", "job_names", "sources"),
)
_STATES = ("status", "last_status", "verdict", "outcome", "severity", "level", "at_risk")
_NEEDED = ("job", "step", "name", "table", "dataset", "file", "run_id", "finding_id", *_STATES)
_PLACES = ("system", "environment", "application", "owner", "workspace")
_COLOURS = {
    "succeeded": "green",
    **dict.fromkeys(("failed", "still failing", "error", "critical"), "red"),
    **dict.fromkeys(("cancelled", "warn", "warning"), "yellow"),
    "running": "blue",
}
_WIDEST, _COMFORTABLE, _NARROWEST, _PROSE_BESIDE, _LONGEST = 100, 24, 12, 50, 500


@cache
def _console() -> Console:
    return Console()


def wrapped(text: str, width: int | None) -> list[str]:
    """The lines of a text, broken between words where it can be. None is any width."""
    if width is None or ("\n" not in text and "\t" not in text and cell_len(text) <= width):
        return text.split("\n")
    return [line.plain.rstrip() for line in Text(text).wrap(_console(), max(width, 2))]


def pair_lines(pairs: Sequence[tuple[str, str]], room: int | None) -> Iterator[str]:
    """Names and values in two columns."""
    width = min(max((cell_len(name) for name, _ in pairs), default=0), (room or _LONGEST) // 2)
    for name, value in pairs:
        lines = wrapped(name, room and width), wrapped(value, room and room - width - GAP)
        for left, right in zip_longest(*lines, fillvalue=""):
            yield (left + " " * (width - cell_len(left)) + " " * GAP + right).rstrip()


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table, as text without control characters."""

    name: str
    title: str
    cells: Sequence[str]
    kind: type = str
    """`float` for any number, `datetime`, or `str`."""

    @cached_property
    def widest(self) -> int:
        """The width of its widest cell."""
        return max(map(cell_len, set(self.cells)), default=0)

    def width(self, text_width: int) -> int:
        """Its width when text has this much room. Numbers and times stay whole."""
        title = cell_len(self.title)
        if text_width < _WIDEST:  # headings wrap too
            title = max(map(cell_len, self.title.replace(" id", "_id").split()), default=0)
        return max(title, min(self.widest, text_width) if self.kind is str else self.widest)


@dataclass(frozen=True)
class Layout:
    """Columns side by side, and those whose text goes below its row."""

    columns: Sequence[Column]
    widths: Sequence[int]
    room: int | None = None
    below: Sequence[Column] = ()
    left_out: Sequence[Column] = ()
    is_cut: bool = False

    def lines(self) -> Iterator[str]:
        """The heading and the rows, with colours."""
        drawn = [self._drawn(*each) for each in zip(self.columns, self.widths, strict=True)]
        blanks = [" " * width for width in self.widths]
        for number, cells in enumerate(zip(*drawn, strict=True)):
            for parts in zip_longest(*cells):
                filled = (part or blank for part, blank in zip(parts, blanks, strict=True))
                line = (" " * GAP).join(filled).rstrip()
                yield line if number else click.style(line, bold=True)
            for column in self.below if number else ():
                if text := column.cells[number - 1]:
                    text = f"{column.title}: {text}" if len(self.below) > 1 else text
                    yield from (f"  {line}" for line in wrapped(text, (self.room or 0) - 2))

    def _drawn(self, column: Column, width: int) -> list[list[str]]:
        @cache
        def draw(text: str) -> list[str]:
            colour = _COLOURS.get(text.lower()) if column.name in _STATES else None
            lines = []
            for line in wrapped(text, width if self.room else None):
                spaces = " " * (width - cell_len(line))
                line = click.style(line, fg=colour) if colour else line
                lines.append(spaces + line if column.kind is float else line + spaces)
            return lines

        return [*map(draw, [column.title, *column.cells])]


def laid_out(columns: Sequence[Column], room: int | None, keep: Sequence[str] = ()) -> Layout:
    """Whole if there is room. Else long text goes below its row, names wrap, and columns go.

    The first column, those that name a row or give its state, and those to `keep` go last; of the
    others, the one furthest right goes first.
    """
    if room is None:
        return Layout(columns, [column.width(_WIDEST) for column in columns])
    is_cut = any(len(cell) > _LONGEST for column in columns for cell in column.cells)
    columns = [replace(c, cells=[*map(_cut, c.cells)]) for c in columns] if is_cut else columns
    if _total(columns, _LONGEST * 2) <= room:
        return Layout(columns, [c.width(_LONGEST * 2) for c in columns], room, is_cut=is_cut)
    distinct = [_to_the_minute(c) for c in columns if not _repeats_the_step(c, columns)]
    prose = [c for c in distinct[1:] if c.name in _PROSE and c.kind is str]
    beside = [c for c in distinct if c not in prose]
    spare = room - _total(beside, _WIDEST) - GAP
    if len(prose) == 1 and spare >= min(prose[0].width(_WIDEST), _PROSE_BESIDE):
        widths = [spare if c in prose else c.width(_WIDEST) for c in distinct]
        return Layout(distinct, widths, room, is_cut=is_cut)
    left_out = []
    for need, column in _by_need(beside, keep):
        if len(beside) > 1 and _total(beside, _COMFORTABLE if need < 2 else _NARROWEST) > room:
            beside.remove(column)
            left_out.append(column)
    for column in left_out[::-1]:  # a wide one may have made room for a narrow one
        if _total([*beside, column], _COMFORTABLE) <= room:
            left_out.remove(column)
    beside = [c for c in distinct if c not in prose and c not in left_out]
    text_width = next((w for w in range(_WIDEST, 1, -1) if _total(beside, w) <= room), 1)
    widths = [column.width(text_width) for column in beside]
    return Layout(beside, widths, room, prose, [c for c in distinct if c in left_out], is_cut)


def _total(columns: Sequence[Column], text_width: int) -> int:
    return sum(column.width(text_width) + GAP for column in columns) - GAP


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def _repeats_the_step(column: Column, columns: Sequence[Column]) -> bool:
    steps = [[cell.strip() for cell in each.cells] for each in columns if each.name == "step"]
    pairs = zip(column.cells, steps[0], strict=True) if column.name == "item" and steps else None
    return pairs is not None and all(item in ("", step) for item, step in pairs)


def _to_the_minute(column: Column) -> Column:
    """Times without their seconds, but for those of log lines."""
    if column.kind in (str, float) or column.name == "time":
        return column
    return replace(column, cells=[re.sub(r"(?<=\d:\d\d):\d\d", "", cell) for cell in column.cells])


def _by_need(columns: Sequence[Column], keep: Sequence[str]) -> list[tuple[int, Column]]:
    """The least useful first. A place is needed only where it tells jobs of one name apart."""
    cells = {column.name: column.cells for column in columns}

    def tells_apart(column: Column) -> bool:
        names = cells.get("job") or [""] * len(column.cells)
        return len({*zip(names, column.cells, strict=True)}) > len({*names})

    def need(column: Column) -> int:
        if column.name in (*_PLACES, "item") and len(cells) > 1:
            return 2 if tells_apart(column) else 0
        return 3 if column is columns[0] or column.name in (*_NEEDED, *keep) else 1

    return sorted(((need(column), column) for column in columns[::-1]), key=lambda pair: pair[0])
