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
_JOINT = re.compile(r"(?<=[-_./\\])(?=\w)")
_PROSE = (
    *("error", "message", "cause", "detail", "reason", "sentence", "note"),
    *("caveat", "differences", "job_names", "sources"),
)
_STATES = (
    *("status", "last_status", "state", "verdict", "outcome", "severity", "level", "at_risk"),
    "direction",
)
_NEEDED = (
    *("job", "step", "name", "kind", "table", "dataset", "file", "run_id", "finding_id"),
    *("expected_end", "deadline", *_STATES),
)
_PLACES = ("system", "environment", "application", "owner", "workspace", "item")
_COLOURS = {
    "succeeded": "green",
    **dict.fromkeys(("failed", "still failing", "error", "critical"), "red"),
    **dict.fromkeys(("cancelled", "warn", "warning"), "yellow"),
    "running": "blue",
}
_WIDEST, _PROSE_BESIDE, _LONGEST, _LONGEST_ID = 100, 50, 500, 16
_NARROWEST = (28, 24, 18, 12, 10)
"""By a column's need: how narrow names may get before it goes instead."""


@cache
def _console() -> Console:
    return Console()


def wrapped(text: str, width: int | None) -> list[str]:
    """The lines of a text, broken between words where it can be. None is any width."""
    if width is None or ("\n" not in text and "\t" not in text and cell_len(text) <= width):
        return text.split("\n")
    # A name that is longer than a line breaks at its joints: to rich, this is a space of no width.
    text = re.sub(rf"\S{{{width + 1},}}", lambda word: _JOINT.sub("\x1f", word[0]), text)
    lines = Text(text).wrap(_console(), max(width, 2), tab_size=2)
    return [line.plain.replace("\x1f", "").rstrip() for line in lines]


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
        """Its width when text has this much room. Numbers, times and short ids stay whole."""
        title = cell_len(self.title)
        if text_width < _WIDEST:  # headings wrap too
            title = max(map(cell_len, self.title.replace(" id", "_id").split()), default=0)
        if self.name.endswith("_id"):
            text_width = max(text_width, _LONGEST_ID)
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
                    is_plain = len(self.below) == 1 and column.widest > _PROSE_BESIDE / 2
                    text = text if is_plain else f"{column.title}: {text}"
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
    prose = [c for c in distinct[1:] if c.name.endswith(_PROSE) and c.kind is str]
    beside = [c for c in distinct if c not in prose]
    spare = room - _total(beside, _WIDEST) - GAP
    if len(prose) == 1 and spare >= min(prose[0].width(_WIDEST), _PROSE_BESIDE):
        widths = [spare if c in prose else c.width(_WIDEST) for c in distinct]
        return Layout(distinct, widths, room, is_cut=is_cut)
    left_out = _left_out(beside, room, keep)
    beside = [c for c in beside if c not in left_out]
    text_width = next((w for w in range(_WIDEST, 1, -1) if _total(beside, w) <= room), 1)
    widths = [column.width(text_width) for column in beside]
    return Layout(beside, widths, room, prose, left_out, is_cut)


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


def _left_out(columns: Sequence[Column], room: int, keep: Sequence[str]) -> list[Column]:
    """The columns that must go. A place is needed if asked for, or if it tells two jobs apart."""
    jobs = next((c.cells for c in columns if c.name == "job"), [""] * len(columns[0].cells))

    def need(column: Column) -> int:
        if column.name in _PLACES:
            tells_apart = len({*zip(jobs, column.cells, strict=True)}) > len({*jobs})
            return 3 if tells_apart or column.name in keep else 0
        if column is columns[0] or column.name in _NEEDED:
            return 4
        return 2 if column.name in keep else 1

    first, *others = sorted(columns, key=need, reverse=True)
    kept = [first]
    for column in others:
        if _total([*kept, column], _NARROWEST[need(column)]) <= room:
            kept.append(column)
    return [column for column in columns if column not in kept]
