"""Figures inside sentences, as expressions. For the few rows that are worth a sentence."""

import polars as pl

from dilog.wording import words

_NAMES_SHOWN = 5


def spelled_duration(seconds: pl.Expr) -> pl.Expr:
    """`4m 12s`."""
    return seconds.map_elements(words.duration, pl.String)


def spelled_count(count: pl.Expr, noun: str | None = None) -> pl.Expr:
    """`1,204`, or with a noun `1,204 rows`."""
    return count.cast(pl.Float64).map_elements(
        lambda n: words.counted(round(n), noun) if noun else f"{n:,.0f}", pl.String
    )


def spelled_time(time: pl.Expr, timezone: str) -> pl.Expr:
    """`Mon 2 Mar 02:00 UTC`."""
    return time.dt.convert_time_zone(timezone).dt.to_string("%a %-d %b %H:%M %Z")


def clock_text(time: pl.Expr, timezone: str, form: str = "%Y-%m-%d %H:%M:%S") -> pl.Expr:
    """A time on the clocks of a zone. One that comes twice says which it is: `01:30:00 BST`."""
    local = time.dt.convert_time_zone(timezone).dt
    once = local.replace_time_zone(None).dt.replace_time_zone(timezone, ambiguous="null")
    return local.to_string(form) + pl.when(once.is_null()).then(local.to_string(" %Z")).fill_null(
        ""
    )


def spelled_names(names: pl.Expr) -> pl.Expr:
    """The first few of a list, and how many more there are."""
    more = names.list.len().cast(pl.Int64) - _NAMES_SHOWN
    rest = pl.when(more > 0).then(pl.format(" and {} more", more)).fill_null("")
    return names.list.head(_NAMES_SHOWN).list.join(", ") + rest
