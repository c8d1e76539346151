"""Lengths of time as tools, databases and spreadsheets spell them."""

import polars as pl

SECONDS = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}

_N = r"\d+(?:\.\d+)?"
# 4:05:06, 1.04:05:06 (.NET), +01 04:05:06 (Oracle), 1 day, 4:05:06 (Python, PostgreSQL)
_CLOCK = rf"^\+?(?:(?<d>\d+)(?:[.:]|\s*(?:days?|d)?,?\s+))?(?<h>\d+):(?<min>[0-5]?\d):(?<s>{_N})$"
# 1h 2m 3s, 5 minutes, PT1H2M3S
_WORDS = (
    rf"^p?(?:(?<d>{_N})\s*d(?:ays?)?[\s,]*)?t?(?:(?<h>{_N})\s*h(?:ours?|rs?)?[\s,]*)?"
    rf"(?:(?<min>{_N})\s*m(?:in(?:ute)?s?)?[\s,]*)?(?:(?<s>{_N})\s*s(?:ec(?:ond)?s?)?[\s,]*)?"
    rf"(?:(?<ms>{_N})\s*m(?:s|illiseconds?))?$"
)
_MINUTES = r"^(?<min>\d+):(?<s>[0-5]\d\.\d+)$"
TWO_PARTS = r"^\d+:[0-5]\d$"
_BY_UNIT = {
    "s": r"^(?<min>\d+):(?<s>[0-5]\d)$",
    "min": r"^(?<h>\d+):(?<min>[0-5]\d)$",
    "h": r"^(?<h>\d+):(?<min>[0-5]\d)$",
}
_EXCEL_ZERO = pl.datetime(1899, 12, 31)


def spelled_seconds(text: pl.Series, unit: str | None) -> pl.Series:
    """The seconds of each text that is more than a number. `unit` decides what 4:12 is."""
    spellings = text.drop_nulls().unique()
    plain = spellings.str.to_lowercase().str.replace(r"(\d),(\d)", "$1.$2")
    cell = pl.first()

    def summed(pattern: str) -> pl.Expr:
        groups = cell.str.extract_groups(pattern).struct
        parts = [groups[u].cast(pl.Float64) * SECONDS[u] for u in SECONDS if f"<{u}>" in pattern]
        known = pl.any_horizontal(part.is_not_null() for part in parts)
        return pl.when(known).then(pl.sum_horizontal(parts))

    # Excel keeps a length of time as a moment that long after its day zero.
    moment = cell.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    in_excel = pl.when(moment.dt.year() <= 1900).then(moment - _EXCEL_ZERO)
    patterns = [_CLOCK, _WORDS, _MINUTES, *([_BY_UNIT[unit]] if unit in _BY_UNIT else [])]
    seconds = plain.to_frame().select(
        pl.coalesce(*map(summed, patterns), in_excel.dt.total_microseconds() / 1e6)
    )
    return text.replace_strict(
        spellings, seconds.to_series(), default=None, return_dtype=pl.Float64
    )


def fitting_unit(files: pl.Series, numbers: pl.Series, elapsed: pl.Series) -> pl.Series:
    """For each row, the seconds in the unit that fits its file's starts and ends; else null."""
    number, took = pl.col("number"), pl.col("elapsed")
    ratio = pl.when((number > 0) & (took > 0)).then(took / number).median().over("file")
    unit = pl.coalesce(pl.when((ratio / s).is_between(1 / 3, 3)).then(s) for s in SECONDS.values())
    rows = pl.DataFrame({"file": files, "number": numbers, "elapsed": elapsed})
    return rows.select(unit).to_series()
