"""Which format a header row belongs to, and which of its cells is which column."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from dilog.readers.tables.table import Clock, Kind, TableFormat, bare

_UNITS = {
    "ms": "ms msec msecs millis millisecond milliseconds",
    "s": "s sec secs second seconds",
    "min": "m min mins minute minutes",
    "h": "h hr hrs hour hours",
    "d": "d day days",
}
_UNIT_ENDINGS = {
    lead + word: unit for unit in _UNITS for word in _UNITS[unit].split() for lead in ("in", "")
}
_CLOCK_ENDINGS: dict[str, Clock] = {
    "utc": "utc",
    "gmt": "utc",
    "localtime": "local",
    "local": "local",
}
# SQL Developer and pandas number a header that occurs again.
_REPEAT = re.compile(r"[_.]\d$")


@dataclass(frozen=True)
class Place:
    """Where a column is, and what its header says about it."""

    cells: tuple[int, ...]
    title: str
    clock: Clock | None = None
    unit: str | None = None
    keys: tuple[str, ...] = ()
    """For a gathered column, the key of each cell."""


@dataclass(frozen=True, eq=False)
class Header:
    """A recognised header row."""

    format: TableFormat
    titles: tuple[str, ...]
    places: Mapping[str, Place]
    doubts: tuple[str, ...] = ()


@lru_cache(maxsize=512)
def header_of(titles: tuple[str, ...], formats: tuple[TableFormat, ...]) -> Header | None:
    """The first of the formats that a table with these headers is of."""
    for known in formats:
        header = placed(titles, known)
        if header.places.keys() >= known.chosen.keys() and known.recognises(header.places.keys()):
            return header
    return None


def placed(titles: tuple[str, ...], known: TableFormat) -> Header:
    """The columns of a format that are among these headers."""
    places = dict(_chosen(titles, known))
    taken = {cell for place in places.values() for cell in place.cells}
    candidates: dict[str, list[tuple[int, Place]]] = {}
    for cell, title in enumerate(titles):
        if cell not in taken:
            for name, rank, place in _meanings(cell, title, titles, known):
                candidates.setdefault(name, []).append((rank, place))
    anchor = next((candidates[n][0][1].cells[0] for n in known.anchors if n in candidates), None)
    doubts = []
    for name, ranked in candidates.items():
        if name in known.chosen:
            continue
        alike = [place for rank, place in ranked if rank == min(rank for rank, _ in ranked)]
        later = [place for place in alike if anchor is not None and place.cells[0] >= anchor]
        places[name] = (later or alike)[0]
        if anchor is None and [p.title for p in alike].count(alike[0].title) > 1:
            doubts.append(f"two columns are called {alike[0].title!r}, and the first was read")
    return Header(known, titles, dict(_gathered(titles, known)) | places, tuple(doubts))


def _chosen(titles: Sequence[str], known: TableFormat) -> Iterator[tuple[str, Place]]:
    keys = [bare(title) or title for title in titles]
    for name, wanted in known.chosen.items():
        if all((bare(title) or title) in keys for title in wanted):
            cells = tuple(keys.index(bare(title) or title) for title in wanted)
            words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", wanted[-1].replace(" Time]", "")) or [""]
            ending = words[-1].lower()
            said = _CLOCK_ENDINGS.get(ending), _UNIT_ENDINGS.get(ending)
            yield name, Place(cells, " ".join(wanted), *said)


def _meanings(
    cell: int, title: str, titles: Sequence[str], known: TableFormat
) -> Iterator[tuple[str, int, Place]]:
    """The columns that one header may be, each with the rank of that spelling."""
    spellings, place = _spellings(known), Place((cell,), title.strip())
    once = _REPEAT.sub("", title)
    key = bare(once if once in titles else title)
    if key not in spellings and re.fullmatch(r"\w+\.\w{2,}", title):  # s.sess_no
        key = bare(title.partition(".")[2])
    for name, rank in spellings.get(key, ()):
        yield name, rank, place
    if key in spellings:
        return
    said = [
        (end, Kind.TIME, replace(place, clock=c))
        for end, c in _CLOCK_ENDINGS.items()
        if key.endswith(end)
    ]
    said += [
        (end, Kind.DURATION, replace(place, unit=u))
        for end, u in _UNIT_ENDINGS.items()
        if key.endswith(end)
    ]
    for ending, kind, described in said:
        for name, rank in spellings.get(key.removesuffix(ending), ()):
            if known.columns[name].kind is kind:
                yield name, rank, described


def _gathered(titles: Sequence[str], known: TableFormat) -> Iterator[tuple[str, Place]]:
    for name, column in known.columns.items():
        if column.gathers:
            matches = (
                re.fullmatch(column.gathers, title.strip().replace(" ", "_"), re.IGNORECASE)
                for title in titles
            )
            if cells := {match[1]: cell for cell, match in enumerate(matches) if match}:
                yield name, Place(tuple(cells.values()), name, keys=tuple(cells))


@lru_cache(maxsize=64)
def _spellings(known: TableFormat) -> dict[str, list[tuple[str, int]]]:
    found: dict[str, list[tuple[str, int]]] = {}
    for name, column in known.columns.items():
        for rank, spelling in enumerate((column.spellings or name).split()):
            found.setdefault(bare(spelling), []).append((name, rank))
    return found
