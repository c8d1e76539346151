"""Which rows a search finds, and which log lines a level means."""

import polars as pl

from dilog.model.schema import KEY, MAPS
from dilog.wording.display import status_text

STEP_WORDS = "_step_words"
LEVELS = {
    "ERROR": ("ERROR", "ERR", "CRITICAL", "CRIT", "FATAL", "SEVERE", "ALERT", "EMERGENCY", "EMERG"),
    "WARN": ("WARN", "WARNING"),
}
"""The tools' own words for a level."""

_OF_STEPS = ("step", "item", "error_code", "error_message", "source", "target", "owner")
_TEXTS = (
    *(*_OF_STEPS, "job", "run_id", "run_name", "failed_step", "trigger", "message", "level"),
    *("system", "workspace", "environment", "application", "kind", "runtime", "note", STEP_WORDS),
)


def matching(rows: pl.LazyFrame, search: str | None) -> pl.LazyFrame:
    """The rows that have every word: in a text, their status, or a parameter or the like."""
    if not (words := (search or "").split()):
        return rows
    schema = rows.collect_schema()
    texts = [pl.col(name) for name in _TEXTS if schema.get(name) == pl.String]
    texts += (
        [pl.col("status").cast(pl.String), status_text(schema.names())]
        if "status" in schema
        else []
    )
    texts += [part for name in MAPS if name in schema for part in _entries(name, search)]
    return _with_text(rows, texts).filter(*map(_has, words)).drop("_text") if texts else rows


def _entries(name: str, search: str | None) -> list[pl.Expr]:
    """A map as texts. Of outputs, only values count: most runs have one named like an error."""
    if "=" in (search or ""):
        entry = pl.format("{}={}", *(pl.element().struct.field(part) for part in ("key", "value")))
        return [pl.col(name).map.entries().list.eval(entry).list.join(" ")]
    keys, values = pl.col(name).map.keys(), pl.col(name).map.values()
    return [part.list.join(" ") for part in ([values] if name == "outputs" else [keys, values])]


def _with_text(rows: pl.LazyFrame, texts: list[pl.Expr]) -> pl.LazyFrame:
    return rows.with_columns(_text=pl.concat_str(texts, separator=" ", ignore_nulls=True))


def _has(word: str) -> pl.Expr:
    return pl.col("_text").str.contains(f"(?i){pl.escape_regex(word)}")


def with_step_words(shown: pl.LazyFrame, runs: pl.LazyFrame, search: str | None) -> pl.LazyFrame:
    """Add STEP_WORDS, by which a run is also found: the words that its steps among `runs` have."""
    words = (search or "").split()
    if not (words and "parameters" in runs.collect_schema()):
        return shown
    texts = [*map(pl.col, _OF_STEPS), *_entries("parameters", search)]
    found = (pl.when(_has(word)).then(pl.lit(word)) for word in words)
    of_steps = (
        _with_text(runs.filter(pl.col("depth") > 0), texts)
        .select(
            pl.concat_str(*found, separator=" ", ignore_nulls=True).alias(STEP_WORDS),
            *("system", "scope"),
            run_id="root_run_id",
        )
        .filter(pl.col(STEP_WORDS) != "")
        .group_by(KEY)
        .agg(pl.col(STEP_WORDS).unique().str.join(" "))
    )
    return shown.join(of_steps, on=KEY, how="left", maintain_order="left")


def is_at_level(*levels: str) -> pl.Expr:
    """Whether a log line has one of these levels. A critical line is an error too."""
    asked = [level.upper().replace("WARNING", "WARN") for level in levels]
    return pl.col("level").is_in([word for level in asked for word in LEVELS.get(level, [level])])
