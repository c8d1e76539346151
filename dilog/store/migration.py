"""Opens a store of format 1, and rewrites it in the current format.

Format 1 masked fewer secrets, and its observations do not say what kind of record each came from.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from dilog.model.errors import DilogError
from dilog.model.schema import Nature
from dilog.model.secrets import masked_text, without_secrets
from dilog.store import parts, verify
from dilog.store.durable import replace_durably
from dilog.store.manifest import PARTS, TABLES, VERSION, Manifest, Part
from dilog.store.snapshot import Snapshot
from dilog.store.unreadable import Unreadable
from dilog.store.writer import GRACE_S, Writer

Shown = Callable[[str], str]
"""Gives a source's location as it may be stored."""

_NOTES = ("acks.json", "alerts.json")
_STATES = (
    *("adf-rest", "adf-powershell-csv", "adf-studio", "dbt", "fabric-jobs", "oci-task-runs"),
    *("odi-load-plans", "odi-sessions"),
)
_ROWS = ("adf-audit", "adf-parameters", "run-table")


class Version1(Snapshot):
    """Reads a store of format 1 as if it had been migrated, and changes nothing."""

    def __init__(self, folder: Path, manifest: Manifest, shown: Shown) -> None:
        sources = {shown(name): source for name, source in manifest.sources.items()}
        super().__init__(folder, replace(manifest, sources=sources, run_table=""))
        entries = super().scan("ledger")
        names = {*manifest.sources, *entries.select("source").unique().collect()["source"]}
        longest_first = sorted(names, key=len, reverse=True)
        self._renamed = {name: shown(name) for name in longest_first if shown(name) != name}
        found = entries.select("files", chunk="chunks").explode("chunk").explode("files")
        self._formats = found.unnest("files").select("chunk", "file", "format").unique().collect()

    def scan(self, table: str, some: Sequence[Part] | None = None) -> pl.LazyFrame:
        """A table, or some of its parts, in the current format."""
        rows = super().scan(table, some).collect()
        if table.endswith("observations"):
            rows = _with_origin(rows.with_columns(self._format_of(rows)))
        if table.endswith("lines"):  # only the Monitoring Engine's have no ids
            is_counted = self._format_of(rows) == "monitoring-engine"
            rows = rows.with_columns(occurrence=pl.when(is_counted).then(pl.lit(0, pl.Int64)))
        return without_secrets(self._with_new_names(rows)).lazy()

    def _format_of(self, rows: pl.DataFrame) -> pl.Series:
        """That of each row's file or chunk. Where that has several, the row's system stands in."""

        def only(*by: str) -> pl.Series:
            formats = self._formats.select(*by, "format").unique().unique(by, keep="none")
            return rows[list(by)].join(formats, on=by, how="left", maintain_order="left")["format"]

        return only("chunk", "file").fill_null(only("chunk")).fill_null(rows["system"])

    def _with_new_names(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A source and its files get the names by which the next load will know them."""

        def renamed(names: pl.Expr) -> pl.Expr:
            return names.str.replace_many(self._renamed, leftmost=True)

        if not self._renamed:
            return rows
        file = renamed(pl.field("file"))
        return rows.with_columns(
            renamed(pl.col("^(source|url|file)$")),
            pl.col("^(files|problems)$").list.eval(pl.element().struct.with_fields(file)),
        )


def _with_origin(observations: pl.DataFrame) -> pl.DataFrame:
    """Fill the ORIGIN columns from what the readers of format 1 are known to have written."""
    known = pl.col("format")
    is_posted = known == "monitoring-engine"
    # Rows of dilog's own exports, and those that had no status, give way to a later reading.
    gives_way = pl.col("was_inferred").is_not_null() | pl.col("source_status").is_null()
    is_state = known.is_in(_STATES) | ((known == "run-table") & gives_way)
    nature = (
        pl.when(is_state)
        .then(pl.lit(Nature.STATE.value))
        .when(known.is_in(_ROWS))
        .then(pl.lit(Nature.ROW.value))
        .when(is_posted & pl.col("parent_run_id").is_null())
        .then(pl.lit(Nature.POST.value))
        .otherwise(pl.lit(Nature.EVENT.value))
    )
    post = pl.struct("chunk", "observed_at", pl.coalesce("parent_run_id", "run_id"))
    start = pl.col("started_at")
    is_by_day = (start == pl.col("ended_at")) & (start == start.dt.truncate("15m"))
    return observations.with_columns(
        nature=nature,
        record=pl.when(is_posted).then(post.hash()),
        shape=pl.when(is_state).then("file"),
        never_reused=pl.when(known == "openlineage", pl.col("runtime") == "spark").then(True),
        by_day=pl.when(known.str.starts_with("odi-"), is_by_day).then(True),
    )


def migrate(writer: Writer, shown: Shown) -> None:
    """Rewrite each part and read it back. Only then commit, and delete the old ones."""
    if writer.manifest.version == VERSION:  # another process was first
        return
    verify.require_parts(writer, by_content=True)
    old = Version1(writer.folder, writer.manifest, shown)
    new: dict[str, list[Part]] = {table: [] for table in TABLES}
    for table in (table for table in TABLES if table != "runs"):
        for part in old.manifest.parts[table]:
            rows = old.scan(table, [part]).collect()
            new[table] += (written := writer.written(table, rows))
            if rows.height != part.rows or not writer.scan(table, written).collect().equals(rows):
                raise DilogError(
                    f"The store at {writer.folder} was not upgraded: the copy of {part.file} "
                    "does not read back as it was written. Check the disk, and try again."
                )
    for name in _NOTES:
        _mask_file(writer.folder / name, lambda content: [content])
    _mask_file(Unreadable(writer.folder).path, bytes.splitlines)
    _expire_parts(writer.folder)
    writer.manifest = replace(old.manifest, version=VERSION, parts=new)
    writer.commit(grace_s=0)


def _mask_file(path: Path, documents: Callable[[bytes], list[bytes]]) -> None:
    def masked(document: bytes) -> bytes:
        try:
            return orjson.dumps(_masked_value(orjson.loads(document)))
        except orjson.JSONDecodeError:  # whoever reads it will say so
            return masked_text(document.decode(errors="replace")).encode()

    with suppress(FileNotFoundError):
        replace_durably(path, b"".join(masked(d) + b"\n" for d in documents(path.read_bytes())))


def _masked_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked_value(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_masked_value, value)]
    return masked_text(value) if isinstance(value, str) else value


def _expire_parts(folder: Path) -> None:
    """If the process dies just after the commit, the next writer deletes what is left at once."""
    long_ago = time.time() - GRACE_S
    for entry in os.scandir(folder / PARTS):
        if parts.OUR_FILE.fullmatch(entry.name):
            with suppress(PermissionError):  # another user's
                os.utime(entry, (long_ago, long_ago))
