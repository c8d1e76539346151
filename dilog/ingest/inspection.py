"""How one file is read: what `dilog inspect` and the Sources page show."""

import tomllib
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import polars as pl

from dilog.history import History
from dilog.model.schema import LINEAGE, MAPS
from dilog.model.secrets import masked_text
from dilog.readers.tables.mappings import as_toml
from dilog.readers.tables.preview import first_table, guessed
from dilog.sources.files import File
from dilog.wording.display import readable
from dilog.wording.readings import headers_by_role, role_in_words

_MOST_STATUSES, _MOST_BYTES = 12, 256 << 20
_SHOWN_AS = {
    "event_at": "started_at",
    "job": "name",
    "opening_line": "started_at",
    "closing_line": "ended_at",
    "failing_line": "error_message",
    "id": "run_id",
    "succeeded": "status",
    "has_failed": "status",
    "exit_code": "status",
    "message": "note",
}


def runs_of(history: History, file: str) -> pl.LazyFrame:
    """The runs and steps that a file told of, the newest first."""
    return history.runs(steps=True, lazy=True).filter(file=file)


def oldest(runs: pl.LazyFrame, count: int) -> pl.DataFrame:
    """The first of these runs, the oldest first."""
    return runs.tail(count).collect().reverse()


def columns(roles: str, runs: pl.LazyFrame, timezone: str) -> pl.DataFrame:
    """Each `column` of a table, what it was `read_as`, and an `example` of what came of it."""
    early = oldest(runs, 1000)
    first = early.select(pl.exclude(*MAPS, *LINEAGE).first(ignore_nulls=True))
    examples = readable(first, timezone).row(0, named=True)
    attributes = dict(ChainMap(*early["attributes"]))
    rows = [
        (
            header,
            role_in_words(role),
            attributes.get(header.replace(" ", "_"))
            if role == "other_cells"
            else examples.get(_SHOWN_AS.get(role, role)),
        )
        for role, headers in headers_by_role(roles).items()
        for header in headers
    ]
    schema = dict.fromkeys(("column", "read_as", "example"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def statuses(runs: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    """The file's own words for a status, each with its `status` and its number of `runs`."""
    counts = runs.lazy().group_by("source_status", "status").agg(runs=pl.len())
    is_known = pl.col("status") != "unknown"
    ordered = counts.sort(is_known, "runs", "source_status", descending=[False, True, False])
    return ordered.head(_MOST_STATUSES).collect()


def to_paste(mapping: str, runs: pl.LazyFrame) -> str:
    """A file's mapping, with a line to fill in for each status that is not known."""
    unknown = statuses(runs).filter(status="unknown")["source_status"].drop_nulls()
    if unknown.is_empty():
        return mapping
    try:
        [found] = tomllib.loads(mapping)["mappings"]
    except tomllib.TOMLDecodeError:  # a secret was taken out of it
        return mapping
    words = dict.fromkeys(unknown, "unknown") | found.get("statuses", {})
    return as_toml(found | {"statuses": words})


def proposed(file: File) -> str | None:
    """A mapping to start from, for a table that was not read."""
    with file.open() as content:
        table = first_table(file.url, content.read(_MOST_BYTES))
    if table is None:
        return None
    mapping: Mapping[str, Any] = guessed(file.url, table).mapping
    has_time = any(map(mapping["columns"].get, ("started_at", "ended_at", "event_at")))
    start = {} if has_time else {"started_at": "THE HEADER OF THE TIME"}
    return masked_text(as_toml({**mapping, "columns": {**mapping["columns"], **start}}))
