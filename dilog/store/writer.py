"""Changes a store: writes parts, then commits them by replacing the manifest."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from dilog.model.errors import DilogError
from dilog.model.schema import LINKS
from dilog.store import ledger, parts
from dilog.store.manifest import LOCK, MANIFEST, PARTS, TABLES, Manifest, Part
from dilog.store.runs import refresh_runs
from dilog.store.snapshot import RUN_TABLE, Snapshot
from dilog.store.workers import Workers

GRACE_S = 24 * 3600
"""How long a superseded part stays on disk, for readers that still have the old manifest."""

INTAKE_GRACE_S = 300
"""Intake commits every few seconds, and a day of its superseded parts would be 100,000 files."""

_MERGE_FROM = 8


class Writer(Snapshot):
    """Its manifest runs ahead of the one on disk until `commit`. Get one from `writing`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, Manifest.read(folder))
        self._committed = _files(self.manifest)
        self._added: list[Part] = []
        self._changed_ids: list[pl.Series] = []

    def new_id(self) -> int:
        """A number that no chunk or entry has had."""
        self.manifest.next_id += 1
        return self.manifest.next_id - 1

    def written(self, table: str, rows: pl.DataFrame) -> list[Part]:
        """Parts of these rows, which belong to no table yet."""
        return [self._write(table, ready) for ready in parts.packed(table, rows)]

    def append_packed(self, table: str, some: Iterable[parts.Packed]) -> None:
        """Add parts that were made elsewhere. Observations join their table at the commit."""
        listed = self._added if table == "observations" else self.manifest.parts[table]
        listed += [self._write(table, ready) for ready in some]

    def _write(self, table: str, ready: parts.Packed) -> Part:
        return parts.write(self.folder, table, ready, self.manifest.revision + 1)

    def append(self, table: str, rows: pl.DataFrame) -> None:
        """Add rows."""
        self.append_packed(table, parts.packed(table, rows))

    @property
    def waiting_observations(self) -> int:
        """How many observations the next commit has to fold."""
        return sum(part.rows for part in self._added)

    def rewrite(
        self, table: str, some: Sequence[Part], change: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> None:
        """Replace each of these parts by `change` of its rows, unless that changes nothing."""
        self._rewrite(table, self.manifest.parts[table], some, change)

    def _rewrite(
        self,
        table: str,
        listed: list[Part],
        some: Sequence[Part],
        change: Callable[[pl.DataFrame], pl.DataFrame],
    ) -> None:
        for part in list(some):
            before = self.scan(table, [part]).collect()
            after = change(before)
            if after.height != before.height or not after.equals(before):
                at = listed.index(part)
                listed[at : at + 1] = self.written(table, after)

    def settle(self, before: pl.LazyFrame) -> None:
        """Put each chunk where the ledger now wants it: in use, on the shelf, or nowhere.

        A replaced chunk is shelved, since forgetting the load that replaced it brings it back.
        """
        after = self.scan("ledger")
        was_live, is_live = (ledger.chunks(ledger.live(state)) for state in (before, after))
        was_kept, is_kept = (
            ledger.chunks(state.filter(ledger.is_kept)) for state in (before, after)
        )
        for table in ("observations", "lines"):
            shelf = f"shelved-{table}"
            self._move(table, (is_kept - is_live) - (was_kept - was_live), shelf)
            self._move(table, was_live - is_kept, None)
            self._move(shelf, (was_kept - was_live) & is_live, table)
            self._move(shelf, (was_kept - was_live) - is_kept, None)
        # A file may get its earlier content back, and then no row comes or goes.
        versioned = pl.concat(map(ledger.editions, (before, after)))["chunk"]
        was, now = (
            set(
                ledger.listings(state)
                .filter(pl.col("chunk").is_in(versioned.implode()))
                .collect()
                .rows()
            )
            for state in (before, after)
        )
        if moved := {chunk for chunk, *_ in was ^ now} & was_live & is_live:
            rows = self.rows_of("observations", moved).select(LINKS).collect()
            self._changed_ids.append(parts.linked_ids(rows))

    def _move(self, table: str, chunks: set[int], target: str | None) -> None:
        def without(rows: pl.DataFrame) -> pl.DataFrame:
            is_leaving = rows["chunk"].is_in(chunks)
            if table == "observations":
                self._changed_ids.append(parts.linked_ids(rows.filter(is_leaving)))
            if target:
                self.append(target, rows.filter(is_leaving))
            return rows.filter(~is_leaving)

        if chunks:
            self.rewrite(table, self.holding(table, chunks), without)
            if table == "observations":
                self._rewrite(table, self._added, parts.holding(self._added, chunks), without)

    def commit(self, *, grace_s: float = GRACE_S, workers: Workers | None = None) -> None:
        """Bring the run table up to date, merge small parts, and make all of it visible at once."""
        if self.manifest.run_table == RUN_TABLE and (self._changed_ids or self._added):
            self._refresh_runs(workers or Workers())
        self.manifest.parts["observations"] += self._added
        self._added, self._changed_ids = [], []
        if self.manifest.run_table != RUN_TABLE:
            self.manifest.parts["runs"] = self.written("runs", self.derived_runs())
            self.manifest.run_table = RUN_TABLE
        for table in TABLES:
            self._compact(table)
        current = _files(self.manifest)
        retired = time.time() - GRACE_S + grace_s  # a part goes when its time is GRACE_S ago
        for file in self._committed - current:
            with suppress(FileNotFoundError):
                os.utime(self.folder / file, (retired, retired))
        if current != self._committed:
            self.manifest.revision += 1
        self.manifest.write(self.folder)
        self._sweep(current, self._committed, GRACE_S if grace_s > 0 else -GRACE_S)
        self._committed = current

    def _refresh_runs(self, workers: Workers) -> None:
        contents = parts.contents(self.folder, self._added)
        added, pack = parts.unpacked("observations", contents), partial(parts.packed, "runs")
        listed, new = refresh_runs(self, added, self._changed_ids, workers, pack)
        listed += [self._write("runs", ready) for ready in new]
        self.manifest.parts["runs"] = sorted(listed, key=lambda part: part.first)

    def _compact(self, table: str) -> None:
        """Merge neighbours of like size, so that each row is rewritten only a few times."""
        for share in (128, 16, 4):
            small = parts.most_rows(table) / share
            merged: list[Part] = []
            for is_small, group in groupby(self.manifest.parts[table], lambda p: p.rows < small):  # noqa: B023
                some = list(group)
                is_due = is_small and len(some) >= _MERGE_FROM
                merged += self.written(table, self.scan(table, some).collect()) if is_due else some
            self.manifest.parts[table] = merged

    def _sweep(self, current: set[str], previous: set[str], grace_s: float) -> None:
        """Delete our own files that no manifest ever listed, or none has for the grace period."""
        newest = self.manifest.revision - (current != previous)
        expired = time.time() - grace_s
        for entry in os.scandir(self.folder / PARTS):
            name = parts.OUR_FILE.fullmatch(entry.name)
            if name and f"{PARTS}/{entry.name}" not in current:
                with suppress(OSError):  # Windows, while a reader has it open
                    if int(name["revision"]) > newest or entry.stat().st_mtime <= expired:
                        os.unlink(entry)

    def discard(self) -> None:
        """Delete what was written and not committed."""
        self.manifest, self._added, self._changed_ids = Manifest.read(self.folder), [], []
        self._sweep(files := _files(self.manifest), files, GRACE_S)


def _files(manifest: Manifest) -> set[str]:
    listed = {part.file for table in manifest.parts.values() for part in table}
    return listed | set(map(parts.index_name, listed))


@contextmanager
def writing(
    folder: Path, *, create: bool = False, on_wait: Callable[[], None] | None = None
) -> Iterator[Writer]:
    """Hold the store's lock. Whatever happens inside, the store stays at a whole commit."""
    if not create or (folder / MANIFEST).exists():
        Manifest.read(folder)  # refuse before leaving a lock file in a stranger's folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        try:
            lock.acquire(blocking=on_wait is None)
        except Timeout:
            on_wait()  # type: ignore[misc]
            lock.acquire()
        try:
            _create(folder)
            writer = Writer(folder)
            writer.discard()
            try:
                yield writer
            except BaseException:
                writer.discard()
                raise
        finally:
            lock.release()
    except OSError as error:
        raise DilogError(
            f"The store at {folder} cannot be written: {error.strerror or error}. "
            "What was committed is safe, and the next load goes on from there."
        ) from error


def _create(folder: Path) -> None:
    (folder / PARTS).mkdir(exist_ok=True)
    if (folder / MANIFEST).exists():
        return
    if any(parts.OUR_FILE.fullmatch(name) for name in os.listdir(folder / PARTS)):
        raise DilogError(
            f"The store at {folder} has lost its {MANIFEST}. Restore it from a backup."
        )
    Manifest(run_table=RUN_TABLE).write(folder)
