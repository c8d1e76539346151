"""Dates and times in any spelling, up to the two questions that only a whole file can answer:
which number is the day, and which zone the clock is in.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import islice
from zoneinfo import available_timezones

import polars as pl

from dilog.readers.tables.text import unread

WALL = pl.Datetime("us")

_MAX_SHAPES, _MAX_LENGTH = 2000, 100
_YEAR_1000 = -30_610_224_000_000_000
# English, German, French, Spanish, Portuguese, Italian and Dutch, by how the word begins.
_MONTHS = (
    "jan|jän|ene|gen",
    "feb|fév|fev",
    "mar|mär|mrz|mrt|maa",
    "apr|avr|abr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aoû|aou|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "dec|dez|déc|dic",
)
# Only abbreviations with one meaning: CST and IST have three each.
_OFFSETS = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "MEZ": 1,
    "CEST": 2,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
_NAME = r"(?P<name>[^\W\d_]{3,})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?P<H>\d\d?)[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?P<f>[.,:]\d{1,9})?)?"
    r"(?:\s*(?P<p>[ap]\.?\s?m\.?))?"
)
_ZONE = r"(?:\s*(?:(?:UTC|GMT)?(?P<z>[+-]\d\d(?::?\d\d)?)(?: UTC)?|\(?(?P<zone>[a-z][a-z/_]*)\)?))?"
_TIME = rf"(?:(?:[T:_-]|,?\s+(?:at\s+)?){_CLOCK}{_ZONE})?"
_WEEKDAY = r"(?:[^\W\d_]{2,}\.?,?\s+)??"
_SPELLINGS = (
    rf"(?P<year>\d{{4}})[-/.](?:(?P<m>\d\d?)|{_NAME})[-/.](?P<d>\d\d?){_TIME}",
    rf"{_WEEKDAY}(?P<d>\d\d?)(?P<mark>[-/.]) ?(?P<m>\d\d?)[-/.] ?{_YEAR}{_TIME}",
    rf"{_WEEKDAY}(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[-/ ]+(?P<d>\d\d?)(?:st|nd|rd|th)?,?[-/ ]+{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME} +(?P<d>\d\d?) {_CLOCK}{_ZONE} (?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)"
    rf"(?:[T _-]?(?P<H>\d\d):?(?P<M>\d\d)(?::?(?P<S>\d\d)(?P<f>\.\d+)?)?{_ZONE})?",
)
_MACHINE = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d\.\d{6}\d?(Z|\+00:00|)")
_NUMBER = re.compile(r"(?:/Date\()?(\d+)(?:[.,]\d+)?(?:[+-]\d{4})?(?:\)/)?")
_MICROSECONDS = {9: 1e6, 10: 1e6, 12: 1e3, 13: 1e3, 16: 1.0, 19: 1e-3}
_EXCEL_1970 = 25569


@dataclass
class Readings:
    """What each cell may mean. The series differ only where a date is all numbers, year last."""

    day_first: pl.Series
    month_first: pl.Series
    year_first: pl.Series
    is_utc: pl.Series
    """The cell names its zone, so the readings are UTC and not what a clock showed."""

    def known(self) -> pl.Series:
        """Any of the readings."""
        if self.month_first is self.day_first and self.year_first is self.day_first:
            return self.day_first
        return self.day_first.fill_null(self.month_first).fill_null(self.year_first)


def readings(cells: pl.Series) -> Readings:
    """Read a column. Most have one spelling, which is learned from the first cell."""
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        has_zone = getattr(cells.dtype, "time_zone", None) is not None
        utc = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if has_zone else cells
        return _only(utc.cast(WALL), is_utc=has_zone)
    found = _like_first(cells)
    # A pattern reads more than its own spelling: %Y takes 23 for the year 23.
    known = found.known()
    is_left = unread(cells, known) | (known.to_physical() < _YEAR_1000).fill_null(False)
    if not is_left.any():
        return found
    left = pl.DataFrame({"row": is_left.arg_true(), "cell": cells.filter(is_left)})
    parts = [
        pl.DataFrame({"row": rows, **vars(_like_first(alike, is_alike=True))})
        for rows, alike in _by_shape(left)
    ]
    parts.insert(0, pl.DataFrame({"row": left["row"], **vars(_nothing(left.height))}))
    more = pl.concat(parts).unique("row", keep="last").sort("row")
    return Readings(
        **{n: series.clone().scatter(more["row"], more[n]) for n, series in vars(found).items()}
    )


def _by_shape(cells: pl.DataFrame) -> list[tuple[pl.Series, pl.Series]]:
    """The rows and cells of each common spelling. Other text does not crowd them out."""
    cell = pl.col("cell")
    shapes = (
        cells.filter(cell.str.len_bytes() <= _MAX_LENGTH)
        .group_by(shape=cell.str.replace_all("[0-9]", "0"), century=cell.str.contains("^(19|20)"))
        .agg("row", "cell", sample=cell.first())
        .sort(pl.col("row").list.len(), "sample", descending=True)
    )
    times = (
        n for n, text in enumerate(shapes["sample"]) if _spelled(text) or _NUMBER.fullmatch(text)
    )
    return [(shapes["row"][n], shapes["cell"][n]) for n in islice(times, _MAX_SHAPES)]


def _spelled(text: str) -> re.Match[str] | None:
    matches = (re.fullmatch(spelling, text, re.IGNORECASE) for spelling in _SPELLINGS)
    return next(filter(None, matches), None)


def _nothing(count: int) -> Readings:
    return _only(pl.Series(dtype=WALL).clear(count), is_utc=False)


def _only(times: pl.Series, *, is_utc: bool) -> Readings:
    return Readings(times, times, times, pl.repeat(is_utc, len(times), eager=True))


def _like_first(cells: pl.Series, *, is_alike: bool = False) -> Readings:
    """Read the cells that are spelled as the first is."""
    sample = str(cells.first(ignore_nulls=True) or "")[: _MAX_LENGTH + 1]
    if not is_alike and (match := _MACHINE.fullmatch(sample)):
        # Polars parses patterns of fixed width five times faster.
        fits = (cells.str.len_bytes() == len(sample)) & cells.str.ends_with(match[2])
        heads = (cells if fits.all() else cells.set(~fits.fill_null(True), None)).str.head(26)
        return _only(_parsed(heads, f"%Y-%m-%d{match[1]}%H:%M:%S.%6f"), is_utc=bool(match[2]))
    if match := _spelled(sample):
        return _by_pattern(cells, match)
    if is_alike and (match := _NUMBER.fullmatch(sample)):
        return _by_number(cells, len(match[1]))
    return _nothing(len(cells))


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return times.dt.replace_time_zone(None) if "%#z" in pattern else times


def _by_number(cells: pl.Series, digits: int) -> Readings:
    """Excel's days since 1900, or seconds since 1970 or a fraction of them."""
    number = (
        cells.str.extract(r"(\d+(?:[.,]\d+)?)").str.replace(",", ".").cast(pl.Float64, strict=False)
    )
    if digits == 5:
        return _only(
            (((number - _EXCEL_1970) * 864e5).round() * 1e3).cast(pl.Int64).cast(WALL), is_utc=False
        )
    # 0 is a way to say "not yet", and becomes 1970.
    scaled = (
        number * _MICROSECONDS[digits] if digits in _MICROSECONDS else number.set(number != 0, None)
    )
    return _only(scaled.round().cast(pl.Int64, strict=False).cast(WALL), is_utc=True)


def _by_pattern(cells: pl.Series, match: re.Match[str]) -> Readings:
    said = {name: text for name, text in match.groupdict().items() if text is not None}
    directives = {
        "year": "%Y" if len(said["year"]) == 4 else "%y",
        "H": "%I" if "p" in said else "%H",
        "name": "%m",
        "z": "%#z",
        **{name: f"%{name}" for name in "mdMSp"},
    }
    if word := said.get("name"):
        months = (f"{n:02}" for n, m in enumerate(_MONTHS, 1) if re.match(m, word.lower()))
        has_word = cells.str.contains(rf"(?:^|[^\p{{L}}]){word}(?:[^\p{{L}}]|$)").fill_null(False)
        cells = cells.set(~has_word, None).str.replace(word, next(months, "?"), literal=True)
    if len(said.get("p", "")) > 2:
        cells = cells.str.replace(r"(?i)([ap])\.?\s?m\.?", "${1}m")
    if fraction := said.get("f"):
        is_fixed = len(fraction) - 1 in (3, 6, 9)
        directives["f"] = f"{fraction[0]}%{len(fraction) - 1}f" if is_fixed else "%.f"
        if not is_fixed and fraction[0] != ".":
            cells = cells.str.replace(r"([:.]\d\d[:.]\d\d)[,:]", "${1}.")

    def read(**changes: str) -> pl.Series:
        pattern = match.string
        for name in sorted(said.keys() & directives, key=match.start, reverse=True):
            directive = changes.get(name, directives[name])
            pattern = pattern[: match.start(name)] + directive + pattern[match.end(name) :]
        if "H" not in said:
            return _parsed(cells + " 00:00", f"{pattern} %H:%M")
        return _from_zone(_parsed(cells, pattern), said.get("zone"))

    found = _only(read(), is_utc="z" in said or "zone" in said)
    if "mark" in said:
        if said["mark"] != ".":  # no country writes the month first with dots
            found.month_first = read(d="%m", m="%d")
        short = len(said["year"]) == len(said["d"]) == 2
        found.year_first = read(d="%y", year="%d") if short else found.day_first.clear(len(cells))
    return found


def _from_zone(times: pl.Series, name: str | None) -> pl.Series:
    if name is None:
        return times
    if (hours := _OFFSETS.get(name.upper())) is not None:
        return times - timedelta(hours=hours) if hours else times
    if (region := _regions().get(name.upper())) is None:
        return times.clear(len(times))
    zoned = times.dt.replace_time_zone(region, ambiguous="earliest", non_existent="null")
    return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


@cache
def _regions() -> dict[str, str]:
    return {zone.upper(): zone for zone in available_timezones() if "/" in zone}
