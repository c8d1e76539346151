"""From a failure's own text and code to its cause."""

import hashlib

import polars as pl


def with_causes(failures: pl.DataFrame) -> pl.DataFrame:
    """Add `cause_id`, `cause`, `code` and `field` to rows with `error_code` and `error_message`."""
    cause = pl.col("error_message").str.replace_all(r"\d+", "*").fill_null("(no message)")
    named = failures.with_columns(cause=cause, code="error_code", field=pl.lit(None, pl.String))
    ids = {c: hashlib.sha256(c.encode()).hexdigest()[:12] for c in named["cause"].unique()}
    return named.with_columns(cause_id=pl.col("cause").replace_strict(ids, return_dtype=pl.String))
