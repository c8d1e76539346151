"""From a table's cells to typed rows, with a problem for whatever does not fit."""

from collections.abc import Sequence

import polars as pl

from dilog.model import costs
from dilog.model.schema import TEXT_MAP
from dilog.model.threads import side_by_side
from dilog.parsing.durations import durations
from dilog.parsing.ids import code, id_text, identifiers, is_rounded
from dilog.parsing.json_columns import decoded
from dilog.parsing.notes import Notes, unread
from dilog.parsing.numbers import measures, plain_numbers, whole_numbers
from dilog.parsing.time_columns import TimeColumn, instants
from dilog.readers.format import Options
from dilog.readers.tables.choices import Choice
from dilog.readers.tables.headers import Header, Place
from dilog.readers.tables.table import Kind, bare
from dilog.readers.tables.text import FOOTER, cleaned, flags

_NUMERIC = (Kind.COUNT, Kind.NUMBER, Kind.DURATION)
_TYPED = {Kind.TIME: (pl.Datetime, pl.Date), Kind.DURATION: (pl.Duration,)}
_ROUNDED = (
    "which was rounded when it was taken for a number. Export it again, with that column as text"
)


def named(cells: pl.DataFrame, header: Header) -> pl.DataFrame:
    """`file`, `line` and the format's columns, without the rows that only frame the table."""
    columns = header.format.columns

    def column(name: str) -> pl.Series:
        place = header.places[name]
        found = _column(cells, place, columns[name].kind).alias(name)
        if place.cells and place.choice.value is not None:
            return found.cast(pl.String).fill_null(place.choice.value)
        return found

    rows = cells["file", "line"].hstack(side_by_side(column, header.places, rows=cells.height))
    own = [
        name
        for name, place in header.places.items()
        if place.choice.value is None and not place.keys
    ]
    filled = rows.select(pl.sum_horizontal(pl.col(own).is_not_null())).to_series()
    is_kept = filled > 0
    if cells["0"].dtype == pl.String:
        first = cells["0"]
        # A job may well be called Totals, but then it has a time or a status.
        texts = [name for name in own if columns[name].kind not in _NUMERIC]
        said = rows.select(pl.sum_horizontal(pl.col(texts).is_not_null())).to_series()
        is_kept &= ~(first.set(said > 1, None).str.contains(FOOTER).fill_null(False))
        is_kept &= ~_is_heading(cells, header)
    return rows if is_kept.all() else rows.filter(is_kept)


def _is_heading(cells: pl.DataFrame, header: Header) -> pl.Series:
    """The header again, as in pages or joined files, or the dashes under it."""
    texts = [cell for cell in header.wanted if cells[str(cell)].dtype == pl.String]
    cell = next((cell for cell in texts if header.titles[cell].strip()), 0)
    text, title = cells[str(cell)], header.titles[cell].strip()
    is_suspect = text.str.contains(title, literal=True) | text.str.contains(r"^\s*:?(?:--|==)")
    if (rows := is_suspect.arg_true()).is_empty():
        return is_suspect.fill_null(False)
    spelled = pl.col(*map(str, texts)).str.to_lowercase().str.replace_all(r"[\W_]", "")
    suspects = cells[rows].select(spelled.fill_null(""))
    alike = (pl.col(str(n)).is_in(["", bare(header.titles[n])]) for n in texts)
    is_alike = suspects.select(pl.all_horizontal(alike)).to_series()
    return is_suspect.fill_null(False).scatter(rows, is_alike)


def _column(cells: pl.DataFrame, place: Place, kind: Kind) -> pl.Series:
    parts, choice = [cells[str(cell)] for cell in place.cells], place.choice
    if not parts:
        parts = [pl.repeat(choice.value, cells.height, eager=True)]
    elif any(place.paths) or not choice.is_plain:
        parts = [_picked(*each, choice) for each in zip(parts, place.paths, strict=True)]
    if choice.separator is None:
        parts = [part for part in parts if part.count()] or parts[:1]
    if len(parts) == 1 and not place.keys:
        only = parts[0]
        if kind in _NUMERIC and only.dtype.is_numeric():
            return only.fill_nan(None) if only.dtype.is_float() else only
        if kind in (Kind.ID, Kind.CODE) and only.dtype.is_numeric():
            return cleaned(id_text(only), kind)
        if isinstance(only.dtype, _TYPED.get(kind, ())):
            return only
        if kind in _NUMERIC and only.dtype == pl.String:
            whole = only.cast(pl.Int64, strict=False)
            if whole.null_count() == only.null_count():
                return whole
        return cleaned(only, kind)
    texts = pl.DataFrame({str(n): cleaned(part) for n, part in enumerate(parts)})
    if place.keys:
        return _as_object(texts, place.keys)
    if choice.separator is None:
        return texts.select(pl.coalesce(pl.all())).to_series()
    in_one = pl.concat_str(pl.all(), separator=choice.separator, ignore_nulls=True)
    joined = texts.select(in_one).to_series()
    # Excel gives a date the time 0:00, and a time its day zero.
    return cleaned(joined.str.replace(r"(?: 00:00:00)? 1899-12-31 | 00:00:00 ", " "))


def _picked(cells: pl.Series, path: Sequence[str], choice: Choice) -> pl.Series:
    """What a mapping takes from one column."""
    text = cleaned(cells, Kind.NAME)
    for key in path:
        member = decoded(text.set(~text.str.starts_with("{"), None), TEXT_MAP).map.get(key)
        if key.isascii() and key.isdecimal() and len(key) < 10:
            member = member.fill_null(text.str.json_path_match(f"$[{int(key)}]"))
        text = cleaned(member, Kind.NAME)
    if choice.pattern:
        groups = pl.Series([""]).str.extract_groups(choice.pattern).struct.fields
        text = text.str.extract(choice.pattern, 1 if groups else 0)
    if choice.empty or choice.pad or choice.plus:
        text = text.str.replace(r"^(-?\d+)\.0$", "$1")
    if choice.empty:
        text = text.set(text.str.to_lowercase().is_in([e.lower() for e in choice.empty]), None)
    if choice.plus:
        text = (text.cast(pl.Int32, strict=False) + choice.plus).cast(pl.String).fill_null(text)
    if choice.pad > 0:
        text = text.str.zfill(choice.pad).zip_with(text.str.contains(r"^\d+$"), text)
    return text


def _as_object(texts: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """JSON without the empty cells: a table has a column for every pipeline's parameters."""
    members = (
        pl.when(pl.nth(n).is_not_null()).then(
            pl.struct(pl.nth(n).alias(key)).struct.json_encode().str.slice(1).str.head(-1)
        )
        for n, key in enumerate(keys)
    )
    joined = pl.concat_str(members, separator=",", ignore_nulls=True)
    return texts.select("{" + joined + "}").to_series()


def _with_cost_unit(rows: pl.DataFrame, title: str) -> pl.DataFrame:
    """The currency is in a column of its own, in the cell as a sign, or in the header."""
    cost, units = pl.col("cost"), [pl.col("cost_unit")] if "cost_unit" in rows else []
    is_text = rows["cost"].dtype == pl.String
    units += [cost.str.extract(costs.SIGN, 0)] if is_text else []
    unit = pl.coalesce(*units, pl.lit(costs.unit_named(title), pl.String))
    return rows.with_columns(
        cost.str.replace(rf" ?{costs.SIGN} ?", "") if is_text else cost,
        cost_unit=pl.when(cost.is_not_null()).then(unit),
    )


def typed(
    rows: pl.DataFrame, header: Header, options: Options, *, separator: str | None
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """Named rows with each column in its type, and the problems. Only CSV has a `separator`."""
    notes, known = Notes(rows.select("file", "line")), header.format

    def of(*kinds: Kind) -> dict[str, Place]:
        return {n: place for n, place in header.places.items() if known.columns[n].kind in kinds}

    start_cells = header.places["started_at"].cells if "started_at" in header.places else ()
    clocks = {
        name: TimeColumn(
            place.title,
            rows[name],
            place.clock or known.columns[name].clock,
            place.choice.format or options.time_format,
            has_day_of_start=len(place.cells) > 1 and place.cells[:1] == start_cells[:1],
        )
        for name, place in of(Kind.TIME).items()
    }
    values = instants(clocks, notes, options.timezone, options.day_order)
    if "cost" in header.places:
        rows = _with_cost_unit(rows, header.places["cost"].title)
    spelled = {
        name: place for name, place in of(*_NUMERIC).items() if rows[name].dtype == pl.String
    }
    plain = plain_numbers(
        {place.title: rows[name] for name, place in spelled.items()},
        {place.title for place in of(Kind.COUNT).values()},
        notes,
        decimal=options.decimal,
        separator=separator,
    )
    for name, place in of(*_NUMERIC).items():
        cells, column = plain.get(place.title, rows[name]), known.columns[name]
        if column.kind is Kind.DURATION:
            unit = place.unit or column.unit or options.duration_unit
            has_ends = name == "duration_s" and values.keys() >= {"started_at", "ended_at"}
            elapsed = values["ended_at"] - values["started_at"] if has_ends else None
            values[name] = durations(place.title, cells, unit, elapsed, notes)
        else:
            is_count = column.kind is Kind.COUNT
            values[name], is_bad = whole_numbers(cells) if is_count else measures(cells)
            notes.unreadable(
                place.title,
                rows[name],
                is_bad,
                f"which is not a {'count' if is_count else 'number'}",
            )
    for name, place in of(Kind.FLAG).items():
        values[name] = flags(rows[name])
        notes.unreadable(
            place.title, rows[name], unread(rows[name], values[name]), "which is not true or false"
        )
    for name, place in of(Kind.ID).items():
        if rows[name].str.contains_any([".", "+"]).any():
            ids = rows.select(
                id=identifiers(pl.col(name), pl.col("file")), lost=is_rounded(pl.col(name))
            )
            values[name] = ids["id"]
            notes.refuse(place.title, rows[name], ids["lost"], _ROUNDED)
    rows = rows.with_columns(code(pl.col(list(of(Kind.CODE)))), **values)
    return rows.filter(~notes.within(notes.refused)) if notes.refused else rows, notes.problems()
