"""Cells as text, without what databases and spreadsheets write for nothing or add for safety."""

import polars as pl

_SPACES = " \t\u00a0\u202f\u200b\ufeff"
_NULLS = ("", "NULL", "null", "Null", "(null)", "[NULL]", "<null>", "\\N", "#N/A")
_LOOSE_NULLS = (*_NULLS, "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "None", "-", "--", "—")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False),
}


def cleaned(cells: pl.Series, *, is_name: bool = False) -> pl.Series:
    """Trimmed text, and null for every spelling of nothing."""
    if cells.dtype.is_nested():
        wrapped = cells.rename("v").to_frame().to_struct().struct.json_encode()
        return wrapped.str.slice(5).str.strip_suffix("}").replace("null", None)
    if cells.dtype == pl.Binary:
        cells = cells.bin.encode("hex")
    cell = pl.first().cast(pl.String)
    text = cells.to_frame().select(cell.str.strip_chars(_SPACES)).to_series()
    if text.str.starts_with("'").any():  # an apostrophe stops a spreadsheet running a formula
        text = text.str.replace(r"^'(\s*[=+@-]|[\t\r]|\d+$)", "$1")
    if text.str.starts_with('="').any():
        text = text.str.replace(r'^="(.*)"$', "$1")
    if (text.str.len_bytes().min() or 0) > 6:  # type: ignore[operator]
        return text
    is_null = cell.is_in(_NULLS if is_name else _LOOSE_NULLS)
    return text.to_frame().select(pl.when(~is_null).then(cell)).to_series()


def identifiers(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Ids without the `.0` of a float, and which of them a spreadsheet has rounded: 1.23E+11."""
    if text.str.ends_with(".0").any():
        text = text.str.replace(r"^(\d+)\.0$", "$1")
    return text, text.str.contains(r"^\d[.,]\d+[Ee]\+\d+$").fill_null(False)


def flags(text: pl.Series) -> pl.Series:
    """True, false, or null for any other word."""
    return text.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """Which cells gave no value."""
    return text.is_not_null() & values.is_null()
