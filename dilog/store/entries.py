"""Enters files that were read: decides what each is to the store, and writes the rows it lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any

import orjson
import polars as pl

from dilog.model.schema import complete
from dilog.store import ledger, parts
from dilog.store.ledger import LEDGER
from dilog.store.writer import Writer

Entry = dict[str, Any]
"""A row of the ledger."""

PackedTables = Mapping[str, Sequence[parts.Packed]]
"""The "observations" and the "lines" of some files."""

_SAME_READING = ("sha256", "options", "readers")
_reading = itemgetter(*_SAME_READING)


@dataclass(frozen=True)
class Arrival:
    """A file that was read."""

    entry: Entry
    """All but `lineage`, `chunks`, `state` and `purged_before`."""

    previous: Entry | None
    """The newest kept entry of its URL."""

    extends_previous: bool
    """It starts with all of the previous content."""

    given_up: int = 0
    """How many of its files are meant to give no records any more."""


class Entries:
    """Collects a commit's entries. Only an explicit load brings back what was removed."""

    def __init__(self, writer: Writer, *, is_refresh: bool) -> None:
        self._writer, self._is_refresh = writer, is_refresh
        self._new: list[Entry] = []
        self._by_content: dict[tuple[str, ...], Entry] = {}
        self._last_read: dict[str, Entry] = {}
        self._may_replace = False

    def add(self, arrivals: Sequence[Arrival], packed: PackedTables) -> list[str]:
        """Enter files. Each is "new", "changed", a "copy", "unchanged" or "failed".

        The rows have the number of their file's entry as their `chunk`.
        """
        known = self._of_same_content(arrivals)
        # Removed content stays out under its own name, and under any if no copy of it is kept.
        newest = known.unique(["url", "sha256"], keep="first", maintain_order=True)
        struck = set(newest.filter(~ledger.is_kept).select("url", "sha256").rows())
        gone = {digest for _, digest in struck} - set(known.filter(ledger.is_kept)["sha256"])
        struck |= {
            (a.entry["url"], a.entry["sha256"]) for a in arrivals if a.entry["sha256"] in gone
        }
        for entry in known.filter(ledger.is_kept).to_dicts():
            self._by_content.setdefault(_reading(entry), entry)
            self._last_read.setdefault(entry["sha256"], entry)
        self._may_replace |= known.height > 0
        unseen: list[tuple[Arrival, Entry]] = []
        outcomes = [self._enter(arrival, struck, unseen) for arrival in arrivals]
        self._write(unseen, packed)
        return outcomes

    def _enter(
        self, arrival: Arrival, struck: set[tuple[str, str]], unseen: list[tuple[Arrival, Entry]]
    ) -> str:
        number, previous = arrival.entry["entry"], arrival.previous or {}
        entry = arrival.entry | {"lineage": number, "state": "kept"}
        self._new.append(entry)
        self._may_replace |= bool(previous)
        is_other_content = entry["sha256"] != previous.get("sha256")
        if self._is_refresh and is_other_content and (entry["url"], entry["sha256"]) in struck:
            entry |= {"state": "undone", "chunks": []}
            return "unchanged"
        if arrival.extends_previous:
            entry["lineage"] = previous["lineage"]
        twin = self._by_content.get(_reading(entry))
        rivals = (
            previous if arrival.extends_previous else {},
            self._last_read.get(entry["sha256"]),
        )
        self._by_content[_reading(entry)] = self._last_read[entry["sha256"]] = entry
        # What cannot be read takes over the rows that it would replace.
        settled = _read(entry) + arrival.given_up
        if better := next((old for old in rivals if old and _read(old) > settled), None):
            entry |= {
                name: better[name] for name in ("chunks", "files", "accounts", "purged_before")
            }
            return "failed"
        if twin is None or (twin["purged_before"] and not self._is_refresh):
            entry["chunks"] = [number]
            entry["purged_before"] = None
            unseen.append((arrival, entry))
            return "changed" if previous else "new"
        entry |= {"chunks": twin["chunks"], "purged_before": twin["purged_before"]}
        if (
            not previous
            or _reading(previous) != _reading(entry)
            or previous["chunks"] != entry["chunks"]
        ):
            return "changed" if previous else "copy"
        # Only its time changed, which is no load.
        entry |= {"load": previous["load"], "loaded_at": previous["loaded_at"]}
        return "unchanged"

    def flush(self) -> None:
        """Write the entries, ahead of a commit."""
        before = self._writer.scan("ledger")
        # Polars builds nested rows five times as fast from JSON as from dicts.
        self._writer.append("ledger", pl.read_json(orjson.dumps(self._new), schema=LEDGER))
        if self._may_replace or len({entry["sha256"] for entry in self._new}) < len(self._new):
            self._writer.settle(before)
        self._new, self._by_content, self._last_read, self._may_replace = [], {}, {}, False

    def _of_same_content(self, arrivals: Sequence[Arrival]) -> pl.DataFrame:
        digests = [arrival.entry["sha256"] for arrival in arrivals]
        entries = self._writer.scan("ledger").select(
            "entry", "url", *_SAME_READING, "chunks", "files", "accounts", "state", "purged_before"
        )
        return (
            entries.filter(pl.col("sha256").is_in(digests)).sort("entry", descending=True).collect()
        )

    def _write(
        self,
        unseen: Sequence[tuple[Arrival, Entry]],
        packed: PackedTables,
    ) -> None:
        chunks = {entry["entry"] for _, entry in unseen}
        purged = self._writer.manifest.purged_before if self._is_refresh else None
        are_new = not purged and not any(arrival.previous for arrival, _ in unseen)
        tables = {}
        for name, some in packed.items():
            self._writer.append_packed(name, [p for p in some if are_new and p.chunks <= chunks])
            rest = [p.content for p in some if not (are_new and p.chunks <= chunks)]
            tables[name] = (
                parts.unpacked(name, rest).filter(pl.col("chunk").is_in(chunks)).collect()
            )
        if purged:
            before = datetime.fromisoformat(purged)
            is_old = (tables["lines"]["time"] < before).fill_null(False)
            thinned = set(tables["lines"]["chunk"].filter(is_old).unique())
            tables["lines"] = tables["lines"].filter(~is_old)
            for entry in self._new:
                if not thinned.isdisjoint(entry["chunks"]):
                    entry["purged_before"] = before
        earlier = {
            entry["entry"]: arrival.previous["chunks"]
            for arrival, entry in unseen
            if arrival.previous
        }
        if earlier:
            tables, sharing = self._beyond(earlier, tables)
            for arrival, entry in unseen:
                if arrival.previous and entry["entry"] in sharing:
                    # In place, since a copy that came with it has the same list.
                    entry["chunks"][:0] = arrival.previous["chunks"]
                    entry["lineage"] = arrival.previous["lineage"]
        for name, rows in tables.items():
            self._writer.append(name, rows)

    def _beyond(
        self, earlier: dict[int, list[int]], tables: dict[str, pl.DataFrame]
    ) -> tuple[dict[str, pl.DataFrame], set[int]]:
        """Where a file still has every row of its previous version, keep only the rest.

        An hourly blob that is read every minute is then stored once, not sixty times.
        """
        heirs = pl.DataFrame(
            {"heir": list(earlier), "chunk": list(earlier.values())},
            {"heir": pl.Int64, "chunk": LEDGER["chunks"]},
        ).explode("chunk")
        chunks, sharing, is_stored = set(heirs["chunk"]), set(earlier), {}
        for name, rows in tables.items():
            stored = pl.concat(
                self._writer.rows_of(table, chunks) for table in (name, f"shelved-{name}")
            )
            old = _fingerprints(stored, name).join(heirs, on="chunk").select("row", chunk="heir")
            new = _fingerprints(rows.lazy(), name)
            sharing -= set(old.join(new, on=["chunk", "row"], how="anti")["chunk"])
            is_stored[name] = new.select(
                pl.struct("chunk", "row").is_in(
                    old.select(pl.struct("chunk", "row")).to_series().implode()
                )
            ).to_series()
        shares = pl.col("chunk").is_in(sharing)
        return {
            name: rows.filter(~(shares & is_stored[name])) for name, rows in tables.items()
        }, sharing


def _read(entry: Entry) -> int:
    """How many files gave records: one or none, unless it is an archive."""
    return len({found["file"] for found in entry["files"]})


def _fingerprints(rows: pl.LazyFrame, table: str) -> pl.DataFrame:
    whole = complete(rows, parts.SCHEMAS[table]).collect()
    return pl.DataFrame({"chunk": whole["chunk"], "row": whole.drop("chunk", "file").hash_rows()})
