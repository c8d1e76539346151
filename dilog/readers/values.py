"""Typed values from the text that records hold."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import polars as pl

from dilog.model.schema import TEXT_MAP, TIME
from dilog.model.status import STATUS, Status

_ISO = "%Y-%m-%dT%H:%M:%S%.f"
_FIXED = re.compile(r".{10}([T ]).{8}\.(\d{3}|\d{6,7}|\d{9})(Z|\+00:00|)")
# Tools write the year 1, 1601 or 9999 for "not yet".
_FIRST_MS, _NEVER_MS = (int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) * 1000 for y in (1971, 3000))


def instant(text: pl.Expr, zone: str | None = None) -> pl.Expr:
    """An ISO time as UTC; null if it is none. One that names no zone is in `zone`, else UTC."""
    time = text.map_batches(_instants, TIME, is_elementwise=True)
    if zone is None:
        return time

    def placed(wall: pl.Expr) -> pl.Expr:
        zoned = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC")

    wall = time.dt.replace_time_zone(None)
    # In the hour that daylight saving skips, the clock had not been put forward yet.
    local = pl.coalesce(placed(wall), placed(wall + pl.duration(hours=1)))
    return pl.when(text.str.contains(r"(?:[Zz]|[+-]\d\d:?(?:\d\d)?)$")).then(time).otherwise(local)


def _instants(text: pl.Series) -> pl.Series:
    if text.dtype != pl.String:
        return text.cast(TIME)

    times = _of_fixed_width(text)
    for pattern in (_ISO + "%#z", _ISO):
        if times.null_count() == text.null_count():
            break
        rest = (times.is_null() & text.is_not_null()).arg_true()
        iso = text.gather(rest).str.replace(" ", "T", literal=True)
        # The parser takes signed years of six digits, on which Polars panics later.
        times.scatter(rest, _parsed(iso.str.replace(r"^\s*[+-].*", ""), pattern))
    return times


def _of_fixed_width(text: pl.Series) -> pl.Series:
    """The times that are as wide as the first. Polars parses fixed widths several times faster."""
    shape = _FIXED.fullmatch(str(text.first(ignore_nulls=True)))
    separator, digits, zone = (shape[1], len(shape[2]), shape[3]) if shape else ("T", 3, "Z")
    if digits == 7:  # .NET's
        is_alike = (text.str.len_bytes() == 27 + len(zone)) & text.str.ends_with(zone)
        text = pl.select(pl.when(is_alike).then(text.str.head(26))).to_series()
        digits, zone = 6, ""
    return _parsed(text, f"%Y-%m-%d{separator}%H:%M:%S.%{digits}f{zone}")


def _parsed(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).cast(TIME)


def epoch_ms(text: pl.Expr) -> pl.Expr:
    """A time from milliseconds since 1970. Null for 0, and for what must be another unit."""
    milliseconds = count(text)
    is_time = milliseconds.is_between(2**35, 2**45)
    return (pl.when(is_time).then(milliseconds) * 1000).cast(TIME)


def unless_placeholder(time: pl.Expr) -> pl.Expr:
    """Null for the impossible years that stand for no time at all."""
    return pl.when(time.dt.epoch("ms").is_between(_FIRST_MS, _NEVER_MS, closed="left")).then(time)


def number(text: pl.Expr) -> pl.Expr:
    """A measure: null unless it is a finite number, zero or more. Tools write -1 for unknown."""
    value = text.cast(pl.Float64, strict=False)
    return pl.when(value.is_between(0, 2.0**63, closed="left")).then(value)


def count(text: pl.Expr) -> pl.Expr:
    """A whole measure, also when it is written `12.0` or `3.6E7`."""
    exact = text.cast(pl.Int64, strict=False)
    return pl.when(exact >= 0).then(exact).otherwise(number(text).round().cast(pl.Int64))


def attempt_after(retries: pl.Expr) -> pl.Expr:
    """The attempt, from a tool's count of retries. An absurd count must not overflow."""
    return count(retries).clip(upper_bound=2**31) + 1


def filled(text: pl.Expr) -> pl.Expr:
    """Null for empty text."""
    return text.replace("", None)


def per_value(text: pl.Expr, derive: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Text derived from text, worked out once for each distinct value: for slow patterns."""

    def derived(values: pl.Series) -> pl.Series:
        seen = values.unique().drop_nulls()
        return values.replace(seen, seen.to_frame().select(derive(pl.first())).to_series())

    return text.map_batches(derived, pl.String, is_elementwise=True)


def status(word: pl.Expr, words: Mapping[str, Status]) -> pl.Expr:
    """The status for a tool's word. `words` are lower case, without spaces or underscores."""

    def looked_up(text: pl.Series) -> pl.Series:
        seen = text.unique().drop_nulls()
        meanings = [words.get(re.sub(r"[\s_-]", "", w.lower()), Status.UNKNOWN).value for w in seen]
        return text.replace(seen, pl.Series(meanings, dtype=pl.String)).cast(STATUS)

    return word.map_batches(looked_up, STATUS, is_elementwise=True)


def text_map(**values: pl.Expr) -> pl.Expr:
    """A map of those values that are not null."""
    fields = pl.struct(value.cast(pl.String).alias(key) for key, value in values.items())
    return fields.map_batches(_as_map, TEXT_MAP, is_elementwise=True)


def _as_map(fields: pl.Series) -> pl.Series:
    """A file mostly has a field in all its records or in none, which spares the slow filter."""
    frame = fields.struct.unnest()
    keys = [column.name for column in frame if column.count()] or frame.columns[:1]
    entries = pl.concat_arr(pl.struct(key=pl.lit(key), value=key) for key in keys).arr.to_list()
    if any(frame[key].has_nulls() for key in keys):
        entries = entries.list.filter(pl.element().struct["value"].is_not_null())
    return frame.select(entries.cast(TEXT_MAP)).to_series()


def checked(
    records: pl.DataFrame, rules: Mapping[str, pl.Expr], severity: str = "error"
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split records into the good ones and problems. `rules` map a reason to when it applies."""
    reason = pl.coalesce(pl.when(broken).then(pl.lit(text)) for text, broken in rules.items())
    reasons = records.select("file", "line", reason=reason, severity=pl.lit(severity))
    return records.filter(reasons["reason"].is_null()), reasons.drop_nulls("reason")


def unreadable(records: pl.DataFrame, name: pl.Expr, text: pl.Expr, value: pl.Expr) -> pl.DataFrame:
    """A problem for each record whose field `name` holds `text` that gave no `value`."""
    reason = pl.format("{} is '{}', which cannot be read", name, text.str.head(60))
    return records.filter((text != "") & value.is_null()).select("file", "line", reason=reason)


def with_times(
    records: pl.DataFrame, *names: str, zone: str | None = None
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """Parse these fields, unless they are times already. Text that is no ISO time is a problem."""
    names = tuple(name for name in names if records[name].dtype != TIME)
    timed = records.with_columns(instant(pl.col(name), zone) for name in names)
    problems = [
        unreadable(records, pl.lit(name), pl.col(name), pl.lit(timed[name]))
        for name in names
        if timed[name].count() < records[name].count()
    ]
    return timed, problems


def texts(*names: str) -> dict[str, pl.DataType]:
    """Fields to decode as text, for a `Format`."""
    return dict.fromkeys(names, pl.String())
