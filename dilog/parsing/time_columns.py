"""A table's times as UTC. What a cell leaves open is settled by an option, else by its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

from dilog.model.schema import TIME
from dilog.model.threads import side_by_side
from dilog.parsing.dates import ORDERS, readings
from dilog.parsing.notes import Notes, unread
from dilog.parsing.times import ends_early, is_settled, unless_placeholder
from dilog.parsing.zones import exactly, not_before, placed

Clock = Literal["utc", "given", "local"]
"""Where a time without a zone is from: always UTC; UTC unless the user names a zone; the user's."""

_START, _END = "started_at", "ended_at"
_DAY_US = 86_400_000_000
_NEAR, _YEAR = timedelta(days=2), timedelta(days=365)
_OPTION = "Say which with --day-order dmy, mdy or ymd"
_NO_ORDER = f"and nothing in the file shows whether the day or the month comes first. {_OPTION}"
_BOTH_ORDERS = f"but other dates in the file have the month first. {_OPTION}"
_NO_YEAR = f"whose year may come first or last. {_OPTION}"
_AMERICAN = "which was read month first, as is usual with AM and PM. If not, use --day-order dmy"
_NO_DATE = "which has no date. If a spreadsheet showed it so, format the column as date and time"
_NO_CLOCK = (
    "without the time of day, so runs are placed at midnight and have no order within a day. "
    "Export the time too"
)
_EARLY = "which is before the start"
_PUT_BACK = ". If the clocks were put back, name their zone with --timezone"


@dataclass(frozen=True)
class TimeColumn:
    """The cells of one column: text, dates or times. `form` is as for `readings`."""

    title: str
    cells: pl.Series
    clock: Clock = "given"
    form: str | None = None
    has_day_of_start: bool = False
    """An end that is only a clock, joined to the start's date. It may lie past midnight."""


def instants(
    columns: Mapping[str, TimeColumn], notes: Notes, zone: str | None, order: str | None
) -> dict[str, pl.Series]:
    """Each column as UTC. With each `*started_at` comes `*by_day`: it is a date without a time."""
    read = side_by_side(
        lambda c: readings(c.cells, zone, c.form), columns.values(), rows=notes.rows.height
    )
    found = dict(zip(columns, read, strict=True))
    walls = {name: each[order or "dmy"] for name, each in found.items()}
    if order is None and not all(map(is_settled, found.values())):
        walls = _in_files_order(columns, found, notes)
    walls = {name: _real(c, walls[name], found[name], notes, order) for name, c in columns.items()}
    days, pairs = {}, {}
    for level in (name.removesuffix(_START) for name in columns if name.endswith(_START)):
        start, end = level + _START, level + _END
        by_day = _by_day(columns[start], found[start], walls[start], walls.get(end), notes)
        days[f"{level}by_day"] = by_day
        if end in columns and columns[end].has_day_of_start:
            walls[end] = (walls[end] + timedelta(days=1)).zip_with(
                (walls[end] < walls[start]).fill_null(False), walls[end]
            )
        if end in columns:
            pairs[start], walls[end] = end, walls[end].set(by_day, None)
    zones = _zones(columns, walls, found, notes, zone)
    rows = (
        pl.DataFrame(walls)
        .cast(TIME)
        .with_columns(
            pl.when(is_wall).then(placed(pl.lit(walls[name]), local)).otherwise(name).alias(name)
            for name, (local, is_wall) in zones.items()
        )
    )
    is_explained = pl.repeat(False, notes.rows.height, eager=True)
    for start, end in pairs.items():
        if end in zones:
            later = pl.when(zones[end][1]).then(
                not_before(pl.col(end), pl.col(start), zones[end][0])
            )
            first, rows = rows[end], rows.with_columns(later.otherwise(end).alias(end))
            is_explained |= first.ne_missing(rows[end])
        is_early = rows.select(ends_early(pl.col(start), pl.col(end))).to_series()
        why = _EARLY + ("" if zone or columns[end].clock == "utc" else _PUT_BACK)
        notes.warn(columns[end].title, columns[end].cells, is_early, why, once=False)
    for name, (local, is_wall) in zones.items():
        _note_changes(columns[name], walls[name].set(~is_wall | is_explained, None), local, notes)
    return days | rows.to_dict()


def _in_files_order(
    columns: Mapping[str, TimeColumn], found: Mapping[str, pl.DataFrame], notes: Notes
) -> dict[str, pl.Series]:
    """Each file's times in the order that it shows. One that shows none is refused."""
    spreads = {
        order: pl.DataFrame({name: each[order] for name, each in found.items()})
        .select(unless_placeholder(pl.all()))
        .select(pl.max_horizontal(pl.all()) - pl.min_horizontal(pl.all()))
        .to_series()
        for order in ORDERS
    }

    def only(one: str, other: str) -> set[int]:
        return set().union(*(notes.files(unread(e[one], e[other])) for e in found.values()))

    def closer(one: str, other: str) -> set[int]:
        """The files in which this order keeps a row's times together, and the other does not."""
        return notes.files((spreads[one] < _NEAR) & (spreads[other] > 10 * _NEAR))

    days, months = only("dmy", "mdy"), only("mdy", "dmy")
    is_mixed, shown = notes.within(days & months), days | months
    days, months = days | (closer("dmy", "mdy") - shown), months | (closer("mdy", "dmy") - shown)
    unsettled = {name: columns[name] for name, each in found.items() if not is_settled(each)}
    for name, column in unsettled.items():
        title, cells, (dmy, mdy) = column.title, column.cells, found[name]["dmy", "mdy"]
        notes.refuse(title, cells, unread(dmy, mdy) & is_mixed, _BOTH_ORDERS)
        if (is_open := (dmy != mdy) & ~notes.within(days ^ months)).any():
            is_american = is_open & cells.str.contains(r"^\d\d?/\d\d?/.*\s[AP]M$")
            notes.warn(title, cells, is_american, _AMERICAN)
            american = notes.files(is_american)
            dotted = notes.files(is_open & cells.str.contains(r"^\D*\d\d?\."))
            days, months = (days | dotted) - american, (months - dotted) | american
            notes.refuse(title, cells, is_open & ~notes.within(days ^ months), _NO_ORDER)
    walls = {n: e["mdy"].zip_with(notes.within(months - days), e["dmy"]) for n, e in found.items()}
    is_year_last = notes.within(closer("dmy", "ymd") | closer("mdy", "ymd"))
    for name, column in unsettled.items():
        differs = unread(found[name]["ymd"], walls[name]) | (found[name]["ymd"] != walls[name])
        if differs.any():
            rows = found[name].with_columns(file=notes.rows["file"], wall=walls[name])
            doubt = differs & ~is_year_last & ~rows.select(_is_year_last().over("file")).to_series()
            notes.refuse(column.title, column.cells, doubt, _NO_YEAR)
    return walls


def _is_year_last() -> pl.Expr:
    """Whether a file's dates, such as 13/03/26, make far less sense with the year first."""
    last, first = unless_placeholder(pl.col("wall")), unless_placeholder(pl.col("ymd"))
    span_last, span_first = last.max() - last.min(), first.max() - first.min()
    soon = datetime.now(UTC).replace(tzinfo=None) + _NEAR
    is_past = last.max() <= soon
    is_named = pl.col("dmy").eq_missing(pl.col("mdy")).all()  # 13-MAR-26, as Oracle writes it
    is_usual = is_named & last.max().is_between(first.max() - 4 * _YEAR, soon + _YEAR)
    is_recent = is_past & (first.max() < last.max() - 4 * _YEAR)
    return pl.any_horizontal(
        first.count() < last.count(),
        is_past & (first.max() > soon),
        (span_first > span_last * 10) & (span_first > _YEAR / 2),
        (is_usual | is_recent) & (span_last <= span_first * 10),
    ).fill_null(False)


def _real(
    column: TimeColumn, wall: pl.Series, found: pl.DataFrame, notes: Notes, order: str | None
) -> pl.Series:
    """Report what is no time, and drop what stands for "not yet"."""
    real = wall.to_frame().select(unless_placeholder(pl.first())).to_series()
    if real.count() < column.cells.count():
        text = column.cells.cast(pl.String).set(real.is_not_null(), None)
        is_clock = text.str.contains(r"^(?:1899-12-3[01] )?\d\d?:\d\d")
        is_clock &= ~text.str.contains(" 00:00:00")
        in_other_order = pl.coalesce(ORDERS).is_not_null() & (order is not None)
        why = pl.coalesce(
            pl.when(is_clock).then(pl.lit(_NO_DATE)),
            pl.when(in_other_order).then(pl.lit(f"which is no date with --day-order {order}")),
            "fault",
            pl.lit("which is not a date and time"),
        )
        is_bad = is_clock | (unread(text, wall) & ~text.str.starts_with("0000-00-00"))
        notes.unreadable(column.title, text, is_bad, found.select(why).to_series())
    return real


def _by_day(
    start: TimeColumn, found: pl.DataFrame, starts: pl.Series, ends: pl.Series | None, notes: Notes
) -> pl.Series:
    is_date = ~found["has_clock"] & starts.is_not_null()
    if ends is not None:
        # A workbook cannot tell a date from midnight, but no run both starts and ends on the dot.
        on_the_dot = (starts.to_physical() % _DAY_US == 0) & (ends.to_physical() % _DAY_US == 0)
        is_date |= on_the_dot.fill_null(False) & ~found["is_utc"]
    notes.warn(start.title, start.cells, is_date, _NO_CLOCK)
    return is_date


def _zones(
    columns: Mapping[str, TimeColumn],
    walls: Mapping[str, pl.Series],
    found: Mapping[str, pl.DataFrame],
    notes: Notes,
    given: str | None,
) -> dict[str, tuple[str, pl.Series]]:
    """For the columns whose clock is not UTC: its zone, and the rows that name no other."""
    zones, told = {}, set[int]()
    for name in sorted(columns, key=lambda name: not name.endswith(_START)):
        column, is_wall = columns[name], ~found[name]["is_utc"] & walls[name].is_not_null()
        zone = None if column.clock == "utc" else given
        if zone is None and column.clock == "local" and is_wall.any():
            import tzlocal

            zone = tzlocal.get_localzone_name() or "UTC"
            why = f"with no zone, and was read as {zone}, this computer's. Name one with --timezone"
            notes.warn(column.title, column.cells, is_wall & ~notes.within(told), why)
            told |= notes.files(is_wall)
        if zone is not None and zone != "UTC" and is_wall.any():
            zones[name] = zone, is_wall
    return zones


def _note_changes(column: TimeColumn, wall: pl.Series, zone: str, notes: Notes) -> None:
    odd = pl.select(pl.when(exactly(pl.lit(wall), zone).is_null()).then(wall)).to_series()
    if odd.count():
        first = pl.select(exactly(pl.lit(odd), zone, "earliest")).to_series()
        why = f"which the clocks of {zone} showed twice; it was read as the first time it could be"
        notes.warn(column.title, column.cells, first.is_not_null(), why)
        why = f"which the clocks of {zone} skipped; it was read as if they had not changed yet"
        notes.warn(column.title, column.cells, unread(odd, first), f"{why}. Is --timezone right?")
