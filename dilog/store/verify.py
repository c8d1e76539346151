"""Checks that a store is whole."""

import hashlib
from pathlib import Path

import polars as pl

from dilog.model.errors import DilogError
from dilog.store import ledger, parts
from dilog.store.manifest import Part
from dilog.store.snapshot import Snapshot


def damage(store: Snapshot) -> list[str]:
    """A sentence for each part that is not as it was written."""
    listed = [(table, part) for table, some in store.manifest.parts.items() for part in some]
    return [fault for table, part in listed if (fault := _damage(store, table, part))]


def mismatches(store: Snapshot) -> list[str]:
    """A sentence for each table that does not follow from the others."""
    found = []
    live = ledger.chunks(ledger.live(store.scan("ledger")))
    for table in ("observations", "lines"):
        if _chunks(store, table) - live or _chunks(store, f"shelved-{table}") & live:
            found.append(f"The {table} do not match the ledger.")
    if not store.runs().collect().equals(store.derived_runs()):
        found.append("The run table does not match the observations.")
    return found


def require_parts(store: Snapshot, *, by_content: bool = False) -> None:
    """A quick check, so that a query on a damaged store gets a plain message."""
    for table, part in (
        (table, part) for table, some in store.manifest.parts.items() for part in some
    ):
        path = store.folder / part.file
        index = parts.index_path(store.folder, part.file)
        if (
            _size(path) != part.bytes
            or (table in parts.INDEXED and not _size(index))
            or (by_content and _digest(path) != part.sha256)
        ):
            raise DilogError(
                f"{path} is missing or damaged. `dilog store verify` checks the whole store."
            )


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _damage(store: Snapshot, table: str, part: Part) -> str | None:
    try:
        if _digest(store.folder / part.file) != part.sha256:
            return f"{part.file} has changed since it was written."
        if table in parts.INDEXED:
            index = parts.index_path(store.folder, part.file)
            if index.read_bytes() != parts.index_of(store.scan(table, [part]).collect()):
                return f"The index of {part.file} has changed since it was written."
    except FileNotFoundError as error:
        return f"{error.filename} is missing."
    return None


def _chunks(store: Snapshot, table: str) -> set[int]:
    return set(store.scan(table).select(pl.col("chunk").unique()).collect()["chunk"])
