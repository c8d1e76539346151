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
    if "status" in schema:
        texts += [pl.col("status").cast(pl.String), status_text(schema.names())]
    maps = [name for name in MAPS if name in schema]
    return rows.filter(_has(word, texts, maps) for word in words) if texts else rows


def _has(word: str, texts: list[pl.Expr], maps: list[str]) -> pl.Expr:
    """Of outputs, a key alone does not count: most runs have one that is named like an error."""
    pattern = f"(?i){pl.escape_regex(word)}"
    key, value = (pl.element().struct.field(part) for part in ("key", "value"))

    def in_entry(name: str) -> pl.Expr:
        parts = [value] if name == "outputs" else [key, value]
        parts += [key + "=" + value] if "=" in word else []
        return pl.any_horizontal(part.str.contains(pattern) for part in parts)

    return pl.any_horizontal(
        *(text.str.contains(pattern) for text in texts),
        *(pl.col(name).map.entries().list.eval(in_entry(name)).list.any() for name in maps),
    )


def with_step_words(shown: pl.LazyFrame, runs: pl.LazyFrame, search: str | None) -> pl.LazyFrame:
    """Add STEP_WORDS, by which a run is also found: the words that its steps among `runs` have."""
    words = (search or "").split()
    if not (words and "parameters" in runs.collect_schema()):
        return shown
    texts = [*map(pl.col, _OF_STEPS)]
    found = (pl.when(_has(word, texts, ["parameters"])).then(pl.lit(word)) for word in words)
    of_steps = (
        runs.filter(pl.col("depth") > 0)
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
