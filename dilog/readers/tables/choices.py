"""Where a mapping takes one of dilog's columns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from dilog.parsing.json_values import parsed
from dilog.readers.tables.table import bare


class Cell(NamedTuple):
    """A column of a table, and the keys that lead into its JSON."""

    number: int
    path: tuple[str, ...] = ()

    def text(self, row: Sequence[object]) -> str:
        """What it is in one row."""
        value = row[self.number] if self.number < len(row) else None
        for key in self.path:
            value = parsed(value) if isinstance(value, str) else value
            value = {str(n): v for n, v in enumerate(value)} if isinstance(value, list) else value
            value = value.get(key) if isinstance(value, dict) else None
        return "" if value is None else str(value).strip()


@dataclass(frozen=True)
class Choice:
    """An entry of a mapping's `columns`. docs/mappings.md says what each part does."""

    titles: tuple[str, ...] = ()
    separator: str | None = " "
    """What joins the cells. With None, the first that is filled is taken."""

    value: str | None = None
    """What stands for an empty cell, or for a column that is not there."""

    format: str | None = None
    unit: str | None = None
    pattern: str | None = None
    empty: tuple[str, ...] = ()
    pad: int = 0
    plus: int = 0

    @property
    def is_plain(self) -> bool:
        """Whether the text of the cells stands as it is."""
        return not (self.pattern or self.empty or self.pad or self.plus)

    def cells(self, titles: tuple[str, ...]) -> list[Cell]:
        """Its cells under these headers; none if one that it needs is missing."""
        if self.separator is None:
            return matching(self.titles, titles)
        found = [cell for title in self.titles if (cell := cell_of(title, titles))]
        return found if len(found) == len(self.titles) else []


def cell_of(wanted: str, titles: tuple[str, ...]) -> Cell | None:
    """The column with this header. Failing that, `state.result` is a key in the column `state`."""
    numbers, parts = _numbers(titles), wanted.split(".")
    for length in range(len(parts), 0, -1):
        title = ".".join(parts[:length])
        is_path = length == len(parts) or all(part and part == part.strip() for part in parts)
        if is_path and (number := numbers.get(bare(title) or title)) is not None:
            return Cell(number, tuple(parts[length:]))
    return None


def matching(wanted: Sequence[str], titles: tuple[str, ...]) -> list[Cell]:
    """The columns that have any of these headers, in which `*` stands for any text."""
    found = []
    for title in wanted:
        if "*" in title:
            pattern = "*".join(map(bare, title.split("*")))
            found += [Cell(n) for key, n in _numbers(titles).items() if fnmatchcase(key, pattern)]
        elif cell := cell_of(title, titles):
            found.append(cell)
    return list(dict.fromkeys(found))


@lru_cache(maxsize=8)
def _numbers(titles: tuple[str, ...]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, title in enumerate(titles):
        numbers.setdefault(bare(title) or title, number)
    return numbers
