"""Corrects how tables are read: finds them again, and brings a store in line with a correction."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from dilog.history import History
from dilog.ingest.listed import Request, is_current, known_source
from dilog.ingest.read import Progress
from dilog.ingest.scan import scan
from dilog.ingest.source_options import Source
from dilog.ingest.store import Store
from dilog.model.errors import DilogError
from dilog.model.schema import ACCOUNTS, complete
from dilog.model.secrets import masked_name, masked_text
from dilog.parsing.unpacking import members, whole
from dilog.readers.batch import Batch
from dilog.readers.tables.headers import placed
from dilog.readers.tables.mappings import mapped_formats
from dilog.readers.tables.saved import Saved, Table, saved_mapping
from dilog.settings import Settings
from dilog.sources.files import Upload
from dilog.sources.locations import is_database
from dilog.store import ledger
from dilog.store.manifest import Manifest
from dilog.store.saved_mappings import Changes, changed, save_in
from dilog.store.snapshot import Snapshot

__all__ = [
    "Changes",
    "Opened",
    "Saved",
    "Table",
    "changed",
    "dismissal",
    "entry_of",
    "mapping_of",
    "open_again",
    "read_again",
    "roles_of",
    "save_in",
    "source_of",
    "tables_by_file",
    "with_roles",
]

Roles = dict[str, list[str]]
"""The headers that each of dilog's columns is taken from."""

_WORST_FIRST = pl.Enum(["error", "skipped", "warning"])


@dataclass(frozen=True)
class Opened:
    """One file's content, and its tables: first the one that is likeliest to be meant."""

    source: Source
    tables: list[Table]

    def preview(self, saved: Saved, settings: Settings) -> History:
        """What the file gives under these mappings."""
        return scan(self.source, settings=settings, saved_mappings=saved, allow_empty=True)


def tables_by_file(history: History, saved: Saved) -> pl.DataFrame:
    """The `key` of each `file`'s main table, and of any other that has a saved mapping.

    Beside it are the `roles` as read, and the `severity` and `reason` of the worst problem.
    """
    worst = (
        history.problems()
        .sort(pl.col("severity").cast(_WORST_FIRST), maintain_order=True)
        .unique("file", keep="first")
    )
    is_read_otherwise = pl.col("records").is_not_null() & pl.col("roles").is_null()
    accounts = complete(history.tables.accounts, ACCOUNTS).drop_nulls("tables")
    accounts = accounts.filter(~is_read_otherwise)
    return (
        accounts.collect()
        .select("file", "roles", key="tables", main=pl.col("tables").list.first())
        .explode("key")
        .filter((pl.col("key") == pl.col("main")) | pl.col("key").is_in(list(saved)))
        .join(worst.drop("line"), on="file", how="left")
        .sort(pl.col("severity").cast(_WORST_FIRST), "file", nulls_last=True)
        .drop("main")
    )


def source_of(store: Store, file: str) -> list[Source]:
    """The source that a stored file came from, unless that was an upload or is forgotten."""
    stored = _snapshot(store)
    name, url = pl.lit(file), pl.col("url")
    holds = (url == name) | name.str.starts_with(url + "/")
    names = _sources(stored, stored.scan("ledger").filter(ledger.is_kept, holds))
    return [known_source(stored, Request((), store.settings), name).source for name in names]


def open_again(file: str, sources: Iterable[Source], saved: Saved) -> Opened | None:
    """A file of these sources, which may lie in an archive; None if none has it any more."""
    for source in sources:
        if (content := _content(file, source)) is not None:
            batch = Batch(source.options, saved=saved, keep_lines=False)
            tables = batch.tables_in(file, io.BytesIO(content))
            upload = Source(Upload(file, content), source.options)
            return Opened(upload, [replace(t, titles=_masked(t.titles)) for t in tables])
    return None


def mapping_of(table: Table, saved: Saved) -> Mapping[str, Any]:
    """How a table is read now, or would be if it were a run log."""
    entry = saved.get(table.key)
    return saved_mapping(table, entry) if entry and entry["mapping"] else table.mapping


def roles_of(table: Table, mapping: Mapping[str, Any]) -> Roles:
    """What the mapping names, and what is found besides by its usual name."""
    if not mapping["columns"]:
        return {}
    header = placed(table.titles, *mapped_formats([mapping]))
    return {
        role: header.titles_of(role) if place.cells else []
        for role, place in header.places.items()
        if not place.keys
    }


def with_roles(table: Table, mapping: Mapping[str, Any], roles: Roles) -> dict[str, Any]:
    """The mapping with just these roles. An entry that says more stays if its headers do."""
    before, columns = roles_of(table, mapping), dict(mapping["columns"])
    for role, titles in roles.items():
        if titles != before.get(role, []) or (titles and role not in columns):
            columns[role] = titles[0] if len(titles) == 1 else titles
    found = roles_of(table, {**mapping, "columns": columns})
    cleared: Roles = {role: [] for role, titles in found.items() if titles and not roles.get(role)}
    return {**mapping, "columns": columns | cleared}


def entry_of(file: str, table: Table, mapping: Mapping[str, Any]) -> dict[str, Any]:
    """What a store keeps of a correction. Raises DilogError if the mapping is not valid."""
    entry = {"file": file, "headers": list(table.titles), "mapping": _masked(dict(mapping))}
    mapped_formats([entry["mapping"]])
    return entry


def dismissal(file: str) -> dict[str, Any]:
    """What a store keeps of a table that is no run log."""
    return {"file": file, "headers": [], "mapping": {}}


def read_again(store: Store, keys: Iterable[str], progress: Progress | None = None) -> int:
    """Read the stored tables with these keys as they are mapped now. Counts those that are gone."""
    keys = list(keys)
    if not (keys and store.exists()):
        return 0

    def outdated() -> pl.LazyFrame:
        some, saved = _entries_of(store, keys), store.saved_mappings()
        ways = some.select("readers").unique().collect()["readers"]
        return some.filter(pl.col("readers").is_in([w for w in ways if not is_current(w, saved)]))

    if names := _sources(_snapshot(store), outdated()):
        store.load(*names, refresh=True, progress=progress)
    return outdated().filter(pl.col("files").list.len() > 0).select("url").collect().height


def is_in_use(store: Store, keys: Iterable[str]) -> bool:
    """Whether the store has a table or a correction with one of these keys."""
    keys = list(keys)
    if store.saved_mappings().keys() & keys:
        return True
    return bool(keys and store.exists() and _entries_of(store, keys).head(1).collect().height)


def _entries_of(store: Store, keys: list[str]) -> pl.LazyFrame:
    newest = ledger.latest(_snapshot(store).scan("ledger").filter(ledger.is_kept), "url")
    return newest.filter(pl.col("readers").str.contains_any(keys))


def _snapshot(store: Store) -> Snapshot:
    return Snapshot(store.path, Manifest.read(store.path))


def _sources(stored: Snapshot, entries: pl.LazyFrame) -> list[str]:
    names = entries.select(pl.col("source").unique()).collect()["source"]
    return [name for name in stored.manifest.sources if name in names]


def _content(name: str, source: Source) -> bytes | None:
    try:
        listing = source.files()
    except DilogError:
        return None
    # A database's rows come under new names with each fetch.
    is_table = isinstance(source.location, str) and is_database(source.location)
    for at, url in enumerate(listing.rows["url"]):
        is_table_meant = is_table and url.partition("#")[0] == name.partition("#")[0]
        if url == name or name.startswith(f"{url}/") or is_table_meant:
            with listing.file(at).open() as file:
                for member, chunks in members(url, file):
                    if is_table_meant or masked_name(member) == name:
                        return whole(chunks)[0]
    return None


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {_masked(key): _masked(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_masked, value))
    return masked_text(value) if isinstance(value, str) else value
