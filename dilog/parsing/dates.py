"""Dates and times in any spelling, up to what only a whole file or an option can say: which number
is the day, and which zone the clock is in.

Cells that differ only in their digits have one shape. One of them is matched against the spellings,
and the others are cut at the same places.
"""

import re
from datetime import UTC, datetime, timedelta
from itertools import islice

import polars as pl

from dilog.parsing.months import month_number
from dilog.parsing.notes import unread
from dilog.parsing.zones import named_zone, placed

WALL = pl.Datetime("us")
ORDERS = ("dmy", "mdy", "ymd")
EPOCH_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

_MAX_SHAPES, _MAX_LENGTH, _ISO_WIDTHS = 2000, 100, 3
_LETTER = r"[^\s\d,./:;+\[\]()_-]"
_NAME = rf"(?:de |d')?(?!(?:st|nd|rd|th)\b)(?P<name>{_LETTER}{{2,}})\.?"
_WEEKDAY = rf"(?:{_LETTER}{{2,}}(?:-feira)?\.?,?\s+)??"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|er|\.)?", r"(?P<y>\d{4}|\d\d)"
_CLOCK = (
    r"(?P<H>\d\d?)(?P<colon>[:.h]|[-_](?=\d\d[-_]\d\d)|(?<=\d\d))(?P<M>\d\d)"
    r"(?:(?P=colon)(?P<S>\d\d)(?:[.,:](?P<f>\d+))?)?(?:\s*(?P<p>[ap])\.?\s?m\.?| Uhr)?"
)
_ZONE = (
    r"(?:\s*(?:UTC|GMT)?(?P<sign>[+-])(?P<zH>\d\d?)(?::?(?P<zM>\d\d))?(?:[ \[][a-z(+-].*)?"
    r"|\s*[(\[]?(?P<zone>[a-z][a-z/_]*)\)?)?"
)
_AT = r"(?: [r\u0433\u0440]\.)?,?\s+(?:(?:at|um|om|à|às|a las|alle|klo?\.?|в|-)\s+)?"
_TIME = rf"(?:(?:[T_-]|(?<=\d{{4}}):|:(?=\d\d:\d\d:)|{_AT}){_CLOCK}{_ZONE})?"
_SPELLINGS = (
    rf"(?P<y>\d{{4}})[-/._ 年년] ?(?:(?P<m>\d\d?)|{_NAME})[-/._ 月월] ?{_DAY}[日일]?{_TIME}",
    rf"{_WEEKDAY}(?P<d>\d\d?)[-/._ ] ?(?P<m>\d\d?)[-/._ ] ?{_YEAR}\.?{_TIME}",
    rf"{_WEEKDAY}{_DAY}[-/ ]?{_NAME},?(?: del?)?[-/ ]?{_YEAR}\.?{_TIME}",
    rf"{_WEEKDAY}{_NAME}[-/ ]+{_DAY},?[-/ ]+{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK}{_ZONE} (?P<y>\d{{4}})",  # as `date` writes it
    rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK} (?P<y>\d{{4}}){_ZONE}",
    rf"{_WEEKDAY}{_DAY} {_NAME} {_CLOCK}{_ZONE} (?P<y>\d{{4}})",
    r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)"
    rf"(?:[T _-]?(?=(?:\d\d\D?){{1,2}}\d\d(?!\d)){_CLOCK}{_ZONE})?",
    r"(?:/Date\()?(?P<number>\d+)(?:[.,](?P<f>\d+))?(?:[+-]\d{4})?(?:\)/)?",
)
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d{3}|\.\d{6,9}|)(Z|[+-][01]\d:?[0-5]\d|)"
)
_NUMBERS = {"y", "m", "d", "H", "M", "S", "zH", "zM", "number"}
_UNIT_BY_DIGITS = {9: "s", 10: "s", 12: "ms", 13: "ms", 16: "us", 19: "ns"}
_EXCEL_1970 = 25569
_cell = pl.col("cell")


def readings(cells: pl.Series, zone: str | None = None, form: str | None = None) -> pl.DataFrame:
    """What each cell means in each of the `ORDERS`; these differ only where its spelling is open.

    With `is_utc` the cell names its zone, else the readings are what a clock showed. `has_clock`
    is false for a mere date, and `fault` may say why there is no reading. `zone` settles names such
    as CST. `form` is a strftime pattern or one of the `EPOCH_UNITS`, which every cell must follow.
    """
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        is_utc = getattr(cells.dtype, "time_zone", None) is not None
        return _alike(cells.cast(WALL), is_utc=is_utc, has_clock=cells.dtype != pl.Date)
    rows = cells.cast(pl.String).to_frame("cell")
    found = _as_iso(rows["cell"]) if form is None else _by_form(rows, form)
    if form is not None or found["dmy"].count() == cells.count():
        return found
    shapes = _shapes(rows.with_row_index().filter(found["dmy"].is_null() & _cell.is_not_null()))
    if not shapes:
        return found
    words = {match["name"] for match, _ in shapes if match.groupdict().get("name")}
    places = pl.concat(alike["index"] for _, alike in shapes)
    more = pl.concat(_by_spelling(alike, match, zone, words) for match, alike in shapes)
    return pl.DataFrame([column.clone().scatter(places, more[column.name]) for column in found])


def _alike(
    times: pl.Series, *, is_utc: bool, has_clock: bool = True, fault: str | None = None
) -> pl.DataFrame:
    found = pl.DataFrame(dict.fromkeys(ORDERS, times))
    return found.with_columns(is_utc=is_utc, has_clock=has_clock, fault=pl.lit(fault, pl.String))


def _as_iso(text: pl.Series) -> pl.DataFrame:
    """The cells in the first few widths of ISO. Tools leave out a fraction that is zero."""
    times, is_utc = _like_first_iso(text)
    for _ in range(_ISO_WIDTHS - 1):
        if times.count() in (0, text.count()):
            break
        places = unread(text, times).arg_true()
        more, are_utc = _like_first_iso(text.gather(places))
        if are_utc != is_utc or not more.count():
            break
        times = times.scatter(places, more)
    return _alike(times, is_utc=is_utc)


def _like_first_iso(text: pl.Series) -> tuple[pl.Series, bool]:
    """The cells that are ISO as the first is, and whether they name their zone.

    Polars parses fixed widths six times as fast.
    """
    if not (match := _ISO.fullmatch(str(text.first(ignore_nulls=True)))):
        return pl.Series(dtype=WALL).clear(len(text)), False
    separator, digits, zone = match[1], min(len(match[2]) - 1, 6), match[3]
    # Polars would take a signed year, and panic on it later.
    fits = (text.str.len_bytes() == match.end()) & text.str.ends_with(zone) & (text >= "0")
    if len(match[2]) > 7:  # the digits that are cut off might be an offset
        fits &= text.str.slice(26, len(match[2]) - 7).str.strip_chars("0123456789") == ""
    heads = (text if fits.all() else text.set(~fits.fill_null(False), None)).str.head(20 + digits)
    pattern = f"%Y-%m-%d{separator}%H:%M:%S" + (f".%{digits}f" if match[2] else "")
    times = heads.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    offset = datetime.fromisoformat(f"2000-01-01T00:00{zone}").utcoffset()
    return times - offset if offset else times, bool(zone)


def _shapes(rows: pl.DataFrame) -> list[tuple[re.Match[str], pl.DataFrame]]:
    """The rows of each common shape that has a spelling. Other text does not crowd them out."""
    first = str(rows["cell"][0])[: _MAX_LENGTH + 1]
    like_first = f"^{re.sub('[0-9]', '[0-9]', pl.escape_regex(first))}$"
    is_number = re.match(r"\d{8}", first)  # whose spelling depends on its first digits
    if not is_number and (match := _spelled(first)) and rows["cell"].str.contains(like_first).all():
        return [(match, rows)]
    shapes = (
        rows.filter(_cell.str.len_bytes() <= _MAX_LENGTH)
        .with_columns(_cell.str.strip_chars(" \t[]"))
        .group_by(
            shape=_cell.str.replace_many(list("123456789"), ["0"]),
            century=_cell.str.starts_with("19") | _cell.str.starts_with("20"),
        )
        .agg("index", "cell", sample=_cell.first(), size=pl.len())
        .filter(pl.col("shape").str.contains("0", literal=True))
        .sort("size", "sample", descending=True)
    )
    spelled = ((match, n) for n, text in enumerate(shapes["sample"]) if (match := _spelled(text)))
    common = islice(spelled, _MAX_SHAPES)
    return [(match, shapes[n, ["index", "cell"]].explode("index", "cell")) for match, n in common]


def spelled_parts(text: str) -> set[str]:
    """The parts of a time that a text seems to have: `y` for a year, `H` for an hour."""
    match = _spelled(text.strip("[]"))
    parts = {name: part for name, part in match.groupdict().items() if part} if match else {}
    is_no_month = "name" in parts and month_number(parts["name"], {parts["name"]}) is None
    return set() if is_no_month else set(parts)


def _spelled(text: str) -> re.Match[str] | None:
    matches = (re.fullmatch(spelling, text, re.IGNORECASE) for spelling in _SPELLINGS)
    return next(filter(None, matches), None)


def _by_spelling(
    rows: pl.DataFrame, match: re.Match[str], given: str | None, words: set[str]
) -> pl.DataFrame:
    said = {name: text for name, text in match.groupdict().items() if text}

    def part(name: str, most: int = 19) -> pl.Expr:
        digits = _cell.str.slice(match.start(name), min(len(said[name]), most))
        return digits.cast(pl.Int64, strict=False)

    fraction = part("f", 9) * 10 ** max(9 - len(said["f"]), 0) if "f" in said else 0
    rows = rows.select(**{name: part(name) for name in said.keys() & _NUMBERS}, billionths=fraction)
    if "number" in said:
        return _by_number(rows, len(said["number"]), has_fraction="f" in said)
    month = month_number(said["name"], words) if "name" in said else 0
    zone = named_zone(said["zone"], given) if "zone" in said else timedelta()
    if month is None or zone is None:
        fault = f"in which {said.get('name')} is not the name of one month"
        if zone is None:
            fault = f"in which {said['zone']} is not the name of one zone. Name it with --timezone"
        return _alike(pl.Series(dtype=WALL).clear(rows.height), is_utc=False, fault=fault)
    rows = rows.with_columns(**{n: 0 for n in ("H", "M", "S", "zH", "zM") if n not in said})
    rows = rows.with_columns(clock=_clock(said), m=month or "m")

    def read(year: str, month: str, day: str) -> pl.Series:
        years = pl.col(year)
        if len(said[year]) == 2:
            years += pl.when(years < 70).then(2000).otherwise(1900)
        digits = (years * 10_000 + pl.col(month) * 100 + pl.col(day)).cast(pl.String).str.zfill(8)
        wall = digits.str.to_date("%Y%m%d", strict=False).cast(WALL) + pl.col("clock")
        time = placed(wall, zone).cast(WALL) if isinstance(zone, str) else wall - zone
        return rows.select(time).to_series()

    is_utc = "zone" in said or "sign" in said
    found = _alike(read("y", "m", "d"), is_utc=is_utc, has_clock="H" in said)
    if match.start("d") < match.start("y") and "m" in said:
        found = found.with_columns(mdy=read("y", "d", "m")).with_columns(ymd=agreed("dmy", "mdy"))
    is_day_first = match.start("d") < match.start("m" if "m" in said else "name")
    if is_day_first and len(said["y"]) == len(said["d"]) == 2:
        found = found.with_columns(ymd=read("d", "m", "y"))
    return found


def agreed(one: str | pl.Expr, other: str | pl.Expr) -> pl.Expr:
    """The time of two readings, unless they differ."""
    earlier = pl.min_horizontal(one, other)
    return pl.when(earlier == pl.max_horizontal(one, other)).then(earlier)


def _clock(said: dict[str, str]) -> pl.Expr:
    """The time since midnight, less the offset; null if no clock shows it."""
    hour, minute, second, ahead = pl.col("H"), pl.col("M"), pl.col("S"), pl.col("zH")
    half = said.get("p", "").lower()
    is_real = (
        (hour * 60 + minute <= (779 if half == "a" else 1440)) & (minute < 60) & (second <= 60)
    )
    hour = hour % 12 + 12 * (half == "p") if half else hour
    offset = (ahead * 60 + pl.col("zM")) * (-1 if said.get("sign") == "-" else 1)
    micros = ((hour * 60 + minute - offset) * 60 + second) * 10**6 + pl.col("billionths") // 1000
    return pl.when(is_real & (ahead < 24)).then(micros).cast(pl.Duration("us"))


def _by_number(rows: pl.DataFrame, digits: int, *, has_fraction: bool) -> pl.DataFrame:
    """Excel's days since 1900, or seconds since 1970 or a fraction of them."""
    whole, billionths = pl.col("number"), pl.col("billionths")
    if digits == 5:
        millis = ((whole - _EXCEL_1970 + billionths / 1e9) * 864e5).round().cast(pl.Int64)
        time = pl.when(whole > _EXCEL_1970).then(millis * 1000).cast(WALL)
    elif unit := EPOCH_UNITS.get(_UNIT_BY_DIGITS.get(digits, "")):
        micros = whole * (unit // 1000) + billionths * unit // 10**12 if unit > 1 else whole // 1000
        # 2026031314 is rather an hour in March than a time in 2034.
        soon = datetime.now(UTC).timestamp() + 366 * 86400
        time = pl.when(micros < soon * 1e6).then(micros).cast(WALL)
    else:  # 0 is a way to say "not yet"
        time = pl.when(whole == 0).then(whole).cast(WALL)
    times = rows.select(time).to_series()
    return _alike(times, is_utc=digits != 5, has_clock=digits != 5 or has_fraction)


def _by_form(rows: pl.DataFrame, form: str) -> pl.DataFrame:
    time: pl.Expr
    if form in EPOCH_UNITS:
        micros = _cell.cast(pl.Float64, strict=False) * (EPOCH_UNITS[form] / 1000)
        time = pl.when(micros.is_between(0, 2.5e17)).then(
            micros.round().cast(pl.Int64, strict=False)
        )
    else:
        text = _cell
        if form.endswith(" %H%M%S"):  # a number, which has lost its leading zeros
            text = text.str.replace(r" (\d+)$", " 00000$1").str.replace(r" 0*(\d{6})$", " $1")
        time = text.str.to_datetime(form, time_unit="us", strict=False)
        time = pl.when(time.dt.year().is_between(1000, 9999)).then(time)  # %Y takes 26 as well
    return _alike(
        rows.select(time.cast(WALL)).to_series(),
        is_utc=form in EPOCH_UNITS or bool(re.search(r"%[:#]*z|%[s+]", form)),
        has_clock=form in EPOCH_UNITS or bool(re.search(r"%-?[HIklTRXcrs+]", form)),
        fault=f"which does not have the form {form}",
    )
