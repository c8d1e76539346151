"""Numbers with either decimal mark and any thousands separator."""

from collections.abc import Mapping

import polars as pl

from dilog.parsing.notes import Notes, unread

_GAPS = r"[ \u00a0\u202f\u2009'’_]"  # noqa: RUF001
_UNIT = r"(?: ?[a-zA-Z]+)?$"
_EITHER = rf"^[+-]?[1-9]\d{{0,2}}[.,]\d{{3}}{_UNIT}"
_WITH_POINT = r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?(?:[eE][+-]?\d+)?" + _UNIT
_WITH_COMMA = r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][+-]?\d+)?" + _UNIT
_AMBIGUOUS = (
    "and nothing in the file shows whether that mark is decimal or sets off thousands. "
    "Name the decimal mark with --decimal point or --decimal comma"
)
_AGAINST = "which was read with --decimal {}, though other numbers in the file have the other mark"


def number(text: pl.Expr) -> pl.Expr:
    """A measure: null unless it is a finite number, zero or more. Tools write -1 for unknown."""
    value = text.cast(pl.Float64, strict=False)
    return pl.when(value.is_between(0, 2.0**63, closed="left")).then(value)


def count(text: pl.Expr) -> pl.Expr:
    """A whole measure, also when it is written `12.0` or `3.6E7`."""
    exact = text.cast(pl.Int64, strict=False)
    return pl.when(exact >= 0).then(exact).otherwise(number(text).round().cast(pl.Int64))


def measures(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Numbers from zero up, and which cells are none. Tools write -1 for unknown."""
    values = cells.cast(pl.Float64, strict=False)
    found = pl.select(number(pl.lit(values))).to_series()
    return found, unread(cells, found) & values.ne_missing(-1)


def whole_numbers(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Counts, also as `12.0` or `3.6E7`, and which cells are none."""
    exact = cells.cast(pl.Int64, strict=False)
    is_whole = cells.dtype.is_integer() or cells.dtype == pl.String
    if is_whole and exact.null_count() == cells.null_count() and (exact >= 0).all():
        return exact, pl.repeat(False, len(cells), eager=True)
    values, is_bad = measures(cells)
    is_broken = (values != values.round()).fill_null(False)
    counts = exact.fill_null(values.cast(pl.Int64)).set(is_broken | values.is_null(), None)
    return counts, is_bad | is_broken


def plain(text: pl.Expr, has_comma: pl.Expr) -> pl.Expr:
    """A number as a program spells it. `has_comma` settles what 1.234 is."""
    return (
        pl.when(text.str.contains(_WITH_COMMA) & (has_comma | ~text.str.contains(_WITH_POINT)))
        .then(text.str.replace_many([".", ","], ["", "."]))
        .when(text.str.contains(_WITH_POINT))
        .then(text.str.replace_all(",", "", literal=True))
        .otherwise(text)
    )


def plain_numbers(
    columns: Mapping[str, pl.Series],
    counts: set[str],
    notes: Notes,
    *,
    decimal: str | None,
    separator: str | None,
) -> dict[str, pl.Series]:
    """The columns, by their headers, with each number spelled as a program would.

    Other text stays as it is, and so does a unit after a number. The mark is `decimal`, else the
    one that the file shows. Where it shows none, 1.234 is a fraction unless the `separator` of
    its cells leaves the comma free for numbers.
    """
    is_point_usual = separator in (None, ",", "|")
    texts = {t: c for t, c in columns.items() if not _is_plain(c, t in counts, is_point_usual)}
    if decimal == "comma" or any(c.str.contains(",", literal=True).any() for c in texts.values()):
        texts = dict(columns)
    if not texts:
        return dict(columns)
    for _ in range(2):  # neighbouring gaps share a digit, so a pass closes every other one
        texts = {t: c.str.replace_all(rf"(\d){_GAPS}(\d{{3}})", "$1$2") for t, c in texts.items()}
    points: set[int] = set()
    commas: set[int] = set()
    doubts = {}
    for title, text in texts.items():
        doubts[title] = either = text.str.contains(_EITHER).fill_null(False)
        point, comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
        points |= notes.files(point & ~comma)
        commas |= notes.files(comma & ~point)
        if title in counts:  # whole, so 1,234 is a thousand; unless all are like 12.000
            is_grouped = either & notes.within(notes.files(~(either & text.str.ends_with("000"))))
            points |= notes.files(is_grouped & text.str.contains(",", literal=True))
            commas |= notes.files(is_grouped & text.str.contains(".", literal=True))
    is_known = notes.within(points ^ commas)
    has_comma = pl.lit(decimal == "comma" if decimal else notes.within(commas - points))
    if separator is None:  # JSON and workbooks hold real numbers, which come as text with a point
        has_comma &= ~notes.within(points - commas)
        points &= commas
    for title, text in texts.items():
        if decimal is not None:
            is_against = notes.within(points if decimal == "comma" else commas)
            notes.warn(title, text, doubts[title] & is_against, _AGAINST.format(decimal))
            continue
        doubt = doubts[title] & ~is_known
        if is_point_usual:
            doubt &= text.str.contains(",", literal=True) & (title not in counts)
        notes.refuse(title, text, doubt, _AMBIGUOUS)
    return {**columns, **pl.DataFrame(texts).select(plain(pl.all(), has_comma)).to_dict()}


def _is_plain(text: pl.Series, is_count: bool, is_point_usual: bool) -> bool:
    dtype = pl.Float64 if is_point_usual and not is_count else pl.Int64
    others = text.filter(text.cast(dtype, strict=False).is_null())
    return others.str.contains(":", literal=True).all()  # such as 0:01:05, which is no number
