"""Completeness as people read it: a row per load, and a row per asset."""

import polars as pl

from dilog.analysis.completeness.loads import ABOUT, COMPLETE, COUNTS, EMPTY, LOW, NULLS, ROWS_LOST
from dilog.analysis.wording import spelled_count
from dilog.model.schema import SERIES, total

_verdict = pl.col("verdict")
_read, _written, _rejected = (pl.col(name) for name in COUNTS[:3])


def each_load(found: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    """The loads, oldest first, with their verdicts. `is_latest` marks the last of each series."""
    verdicts = judged.select(
        *("id", "verdict", "usual_rows", "lost_rate", "null_rate"),
        volume="rows",
        is_latest=(pl.col("id").shift(-1) != pl.col("id")).fill_null(True),
    )
    back = pl.zeros(judged.height, pl.Int64, eager=True).scatter(judged["row"], judged["number"])
    return found.drop("key", "is_copy").hstack(verdicts[back])


def described(loads: pl.DataFrame) -> pl.DataFrame:
    """Some of `each_load`, newest first, with a `detail` for those that fell short."""

    def only(verdict: str, column: str, noun: str | None = None) -> pl.Expr:
        return spelled_count(pl.when(_verdict == verdict).then(column), noun)

    def percent(rate: str) -> pl.Expr:
        return (pl.col(rate) * 100).round(1).cast(pl.String).str.strip_suffix(".0") + "%"

    rejects = pl.when(_rejected > 0).then(
        pl.format(", {} rejected", only(ROWS_LOST, "rows_rejected"))
    )
    lost = pl.concat_str(
        "Lost " + percent("lost_rate") + " of its rows",
        ": " + only(ROWS_LOST, "rows_read") + " read",
        ", " + only(ROWS_LOST, "rows_written") + " written",
        rejects,
        pl.lit("."),
        ignore_nulls=True,
    )
    details = {
        EMPTY: pl.format("Loaded no rows; about {} are usual.", only(EMPTY, "usual_rows")),
        LOW: pl.format(
            "Loaded {}; about {} are usual.", only(LOW, "volume", "row"), only(LOW, "usual_rows")
        ),
        ROWS_LOST: lost,
        NULLS: pl.format("{} of its values were null, far more than usual.", percent("null_rate")),
    }
    return loads.reverse().select(
        "loaded_at",
        *SERIES,
        "target",
        _verdict.cast(pl.String),
        pl.coalesce(pl.when(_verdict == name).then(text) for name, text in details.items()).alias(
            "detail"
        ),
        "volume",
        pl.col("usual_rows").round(),
        *COUNTS,
        *("lost_rate", "null_rate", "is_latest", *ABOUT[6:]),
    )


def by_asset(loads: pl.DataFrame) -> pl.DataFrame:
    """A row per series from some of `each_load`: those whose last load fell short come first."""
    values, has_both = pl.col("total_values"), _read.is_not_null() & _written.is_not_null()
    sums = (
        loads.lazy()
        .with_columns(row=pl.int_range(pl.len()))
        .group_by("id")
        .agg(
            pl.col("row").last(),
            *(total(pl.col(name)) for name in COUNTS),
            loads=pl.len(),
            short_loads=(_verdict != COMPLETE).sum(),
            empty_loads=(pl.col("volume") == 0).sum(),
            both_read=pl.when(has_both).then(_read).sum(),
            both_written=pl.when(has_both).then(_written).sum(),
        )
        .collect()
    )
    last = loads.select(
        *ABOUT, "verdict", "usual_rows", last_rows="volume", last_load_at="loaded_at"
    )
    seen = pl.max_horizontal(_read, _written + _rejected)
    return (
        last[sums["row"]]
        .hstack(sums)
        .sort("verdict", -pl.col("short_loads").cast(pl.Int64), "job", *SERIES[:2], *SERIES[3:])
        .select(
            *SERIES,
            "target",
            _verdict.cast(pl.String),
            *("last_load_at", "last_rows"),
            pl.col("usual_rows").round(),
            *("loads", "short_loads", "empty_loads", *COUNTS),
            _share(pl.col("both_written"), pl.col("both_read")).alias("written_rate"),
            _share(_rejected, seen).alias("rejected_rate"),
            _share(pl.col("null_values"), values).alias("null_rate"),
            _share(pl.col("transformed_values"), values).alias("transformed_rate"),
            *ABOUT[6:],
        )
    )


def _share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole)
