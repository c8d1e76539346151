"""The Store: load into it, ask it, and clean it up."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from dilog.ingest.spooled import Waiting, store_spooled, with_spooled
from dilog.model.errors import DilogError
from dilog.model.moments import Moment, moment
from dilog.model.schema import happened_at
from dilog.settings import Settings
from dilog.sources.locations import absolute, shown
from dilog.store import cleanup, journal, ledger, migration, spool, verify
from dilog.store.cleanup import Removal
from dilog.store.manifest import MANIFEST, VERSION, Manifest
from dilog.store.notes import Entries
from dilog.store.saved_mappings import saved_in
from dilog.store.snapshot import Snapshot
from dilog.store.unreadable import Unreadable
from dilog.store.writer import GRACE_S, Writer, writing

if TYPE_CHECKING:
    from dilog.history import History
    from dilog.ingest.load import LoadReport
    from dilog.ingest.read import Progress
    from dilog.ingest.source_options import AnySource

__all__ = ["Confirm", "Removal", "Store", "StoreStatus"]

Confirm = Callable[[Removal], bool]


@dataclass(frozen=True)
class StoreStatus:
    """What a store holds."""

    path: Path
    format_version: int
    checked_at: datetime | None
    """When a load last finished, even one that found nothing new."""

    loaded_at: datetime | None
    """When a load last added something."""

    runs: int
    steps: int
    lines: int
    files: int
    first_run_at: datetime | None
    last_run_at: datetime | None
    bytes: int
    failed_attempts: int
    sources: list[str]


class Store:
    """An archive of runs in a folder: `path`, else DILOG_STORE, else the setting, else ./.dilog.

    Loads and clean-ups take turns under a lock, and `on_wait` is called before waiting for it.
    Readers never wait, and see whole commits.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        settings: Settings | None = None,
        on_wait: Callable[[], None] | None = None,
    ) -> None:
        self.settings = settings or Settings.load()
        self.path = self.settings.store_path(path)
        self._on_wait = on_wait

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def exists(self) -> bool:
        """Whether anything was ever loaded or recorded here."""
        return (self.path / MANIFEST).exists() or spool.holds_any(self.path)

    def revision(self) -> int:
        """A number that rises whenever the content changes."""
        return Manifest.read(self.path).revision

    def checked_at(self) -> datetime | None:
        """When a load last finished, even one that found nothing new."""
        checked = Manifest.read(self.path).checked_at if self.exists() else None
        return datetime.fromisoformat(checked) if checked else None

    def history(self) -> "History":
        """The runs as they are stored now. It stays readable for a day after later loads."""
        waiting, store = Waiting.of(self.path), self.snapshot()
        history = self.loaded_history(store)
        history.tables = with_spooled(history.tables, store, waiting)
        return history

    def loaded_history(self, store: Snapshot) -> "History":
        """The same at one revision, without what waits in the spool."""
        from dilog.history import History  # the analyses, which a load does not need
        from dilog.history.base import Tables

        tables = Tables(
            runs=store.runs(),
            lines=store.scan("lines").drop("chunk"),
            problems=pl.concat(
                [
                    ledger.problems(store.scan("ledger"), store.scan("attempts")),
                    Unreadable(self.path).problems(),
                ]
            ),
            files=ledger.files(store.scan("ledger")),
            accounts=ledger.accounts(store.scan("ledger")),
        )
        history = History(tables, self.settings)
        history.store = self.path
        return history

    def load(
        self,
        *sources: "AnySource",
        since: Moment | None = None,
        full: bool = False,
        refresh: bool = False,
        intake: bool = False,
        cluster: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        progress: "Progress | None" = None,
        **options: Any,
    ) -> "LoadReport":
        """Add what is new or changed in the sources; with none, refresh those given before.

        `full` compares the content of every file and row, whatever its date and version. A refresh
        brings back nothing that was removed. `refresh` treats named sources that way. `intake`
        marks data that cannot be loaded again, which `undo` leaves alone. `cluster` is the address
        of a Dask scheduler whose workers read and fold. The rest is as for `dilog.scan`.
        """
        from dilog.ingest.listed import Request
        from dilog.ingest.load import LoadReport, load  # the readers, which a query does not need

        request = Request(
            sources,
            self.settings,
            since=None if since is None else self._moment(since),
            is_refresh=refresh or not sources,
            is_full=full,
            is_intake=intake,
            cluster=cluster,
            storage_options=storage_options,
            options={name: value for name, value in options.items() if value is not None},
        )
        create = bool(sources or self.settings.checked.get("sources"))
        with writing(self.path, create=create, on_wait=self._on_wait) as writer:
            recorded = _brought_up_to_date(writer)
            if not (intake or create or writer.manifest.sources) and spool.is_used(self.path):
                return recorded or LoadReport()
            return load(writer, request, progress)

    def saved_mappings(self) -> Entries:
        """The corrections that were saved on the Sources page. Loads follow them."""
        return saved_in(self.path)

    def load_spool(self) -> None:
        """Take in posts and the runs of `dilog run`, as each load does."""
        with writing(self.path, on_wait=self._on_wait) as writer:
            _brought_up_to_date(writer)

    def undo(self, *, confirm: Confirm | None = None, grace: bool = True) -> Removal | None:
        """Remove the last load.

        Each clean-up shows `confirm` what it would remove, and returns None if that says no.
        Without `grace`, superseded files are deleted at once, which may break an open History.
        """
        return self._remove(cleanup.last_load, confirm, grace)

    def forget(
        self,
        what: int | str | os.PathLike[str],
        *,
        keep_runs: bool = False,
        confirm: Confirm | None = None,
        grace: bool = True,
    ) -> Removal | None:
        """Remove a load (by number), file, folder or source, as if it had never been loaded.

        With `keep_runs`, a source is only no longer refreshed.
        """
        if isinstance(what, int):
            if keep_runs:
                raise DilogError("Only a source can be forgotten while its runs are kept.")
            return self._remove(partial(cleanup.load, number=what), confirm, grace)
        name = shown(os.fspath(what))
        names = (name, absolute(name))
        return self._remove(
            lambda store: cleanup.location(store, *names, keep_runs=keep_runs), confirm, grace
        )

    def forget_file(
        self, file: str, *, confirm: Confirm | None = None, grace: bool = True
    ) -> Removal | None:
        """Remove one file, named as in `files`, and no folder, source or path of the same name."""
        return self._remove(partial(cleanup.file, url=file), confirm, grace)

    def purge(
        self, before: Moment, *, confirm: Confirm | None = None, grace: bool = True
    ) -> Removal | None:
        """Remove log lines from before a time. Every run stays."""
        time = self._moment(before)
        return self._remove(lambda store: cleanup.old_lines(store, time), confirm, grace)

    def reset(self, *, confirm: Confirm | None = None) -> Removal | None:
        """Remove everything, at once. Files that the store did not make stay."""
        return self._remove(cleanup.everything, confirm, grace=False)

    def status(self) -> StoreStatus:
        """What is here."""
        waiting, store = Waiting.of(self.path), self.snapshot()
        manifest, is_top = store.manifest, pl.col("depth") == 0
        if any(waiting):
            tables = self.history().tables
            rows, line_count = tables.runs, tables.lines.select(pl.len())
        else:  # a History would import the analyses, which a load does not need
            rows = store.runs()
            line_count = pl.LazyFrame([sum(part.rows for part in manifest.parts["lines"])])
        lines, runs, files = pl.collect_all(
            [
                line_count,
                rows.select(runs=is_top.sum(), steps=(~is_top).sum()),
                store.scan("ledger")
                .filter(ledger.is_kept)
                .select(files=pl.col("url").n_unique(), loaded_at=pl.col("loaded_at").max()),
            ]
        )
        times = rows.select(happened_at)  # in order, after any that are null
        first, last = (
            some.collect().to_series().max() for some in (times.drop_nulls().head(1), times.tail(1))
        )
        return StoreStatus(
            first_run_at=cast("datetime | None", first),
            last_run_at=cast("datetime | None", last),
            path=self.path,
            format_version=manifest.version,
            checked_at=datetime.fromisoformat(manifest.checked_at) if manifest.checked_at else None,
            lines=lines.item(),
            bytes=sum(part.bytes for parts in manifest.parts.values() for part in parts),
            failed_attempts=sum(part.rows for part in manifest.parts["attempts"]),
            sources=list(manifest.sources),
            **runs.row(0, named=True),
            **files.row(0, named=True),
        )

    def loads(self) -> pl.DataFrame:
        """A row per load, newest first."""
        return ledger.loads(self.snapshot().scan("ledger")).collect()

    def files(self, load: int | None = None) -> pl.DataFrame:
        """A row per file that a load brought, with its records, runs and steps; newest first."""
        found = ledger.brought(self.snapshot().scan("ledger"))
        found = found if load is None else found.filter(load=load)
        return found.sort("load", "file", descending=[True, False]).collect()

    def can_refresh(self) -> bool:
        """Whether a load without sources has any to read. An upload cannot be read again."""
        is_stored = self.exists() and Manifest.read(self.path).sources
        return bool(is_stored or self.settings.checked.get("sources"))

    def attempts(self) -> pl.DataFrame:
        """Every failed attempt to fetch, newest first."""
        return self.snapshot().scan("attempts").sort("at", descending=True).collect()

    def verify(self) -> list[str]:
        """What is wrong with the store; an empty list if it is whole."""
        damage = verify.damage(self.snapshot(may_be_damaged=True))
        return damage or verify.mismatches(self.snapshot())

    def snapshot(self, *, may_be_damaged: bool = False) -> Snapshot:
        """The stored tables at the current revision."""
        store = Snapshot(self.path, Manifest.read(self.path))
        if not may_be_damaged:
            verify.require_parts(store)
        return store if may_be_damaged or store.manifest.version == VERSION else self._migrated()

    def _migrated(self) -> Snapshot:
        try:
            with writing(self.path, on_wait=self._on_wait) as writer:
                migration.migrate(writer, shown)
        except DilogError as error:
            if not isinstance(error.__cause__, OSError):
                raise
        manifest = Manifest.read(self.path)
        if manifest.version == VERSION:
            return Snapshot(self.path, manifest)
        return migration.Version1(self.path, manifest, shown)  # it cannot be written

    def _moment(self, time: Moment) -> datetime:
        return moment(time, datetime.now(UTC), self.settings.display_timezone)

    def _remove(
        self, find: Callable[[Snapshot], Removal], confirm: Confirm | None, grace: bool
    ) -> Removal | None:
        if find is not cleanup.everything and journal.sizes(self.path):
            self.load_spool()
        # The question is asked without the lock, so that nobody waits for the answer.
        store = self.snapshot(may_be_damaged=find is cleanup.everything)
        preview = find(store) if confirm else None
        if confirm and preview and not confirm(preview):
            return None
        with writing(self.path, on_wait=self._on_wait) as writer:
            if find is not cleanup.everything:
                migration.migrate(writer, shown)
            removal = find(writer)
            if preview and preview != removal:
                raise DilogError(
                    "The store has changed meanwhile, so nothing was removed. Try again."
                )
            removal.apply(writer)
            writer.commit(grace_s=GRACE_S if grace else 0)
        return removal


def _brought_up_to_date(writer: Writer) -> "LoadReport | None":
    """Migrate a store, see that it is whole, and take in its spool. Reports on the last."""
    migration.migrate(writer, shown)
    verify.require_parts(writer)
    return store_spooled(writer)
