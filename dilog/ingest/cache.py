"""What a server answers from: one history in memory, and the one policy by which it is renewed."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, NamedTuple, Self

import polars as pl

from dilog.history import History
from dilog.history.base import Tables
from dilog.history.views import CLOCK, Views
from dilog.ingest.spooled import Waiting, with_spooled
from dilog.ingest.store import Store
from dilog.model.errors import DilogError
from dilog.model.schema import maps_never_null
from dilog.store import journal, spool
from dilog.store.manifest import Manifest, Part
from dilog.store.snapshot import RUN_TABLE

if TYPE_CHECKING:
    from dilog.ingest.read import Progress

LARGE_ROWS, LAG_S = 200_000, 10


class State(NamedTuple):
    """Differs whenever a store's content does. A store that is made anew repeats its revisions."""

    folder: Path
    revision: int
    parts: dict[str, list[Part]]
    waiting: object

    def is_on_disk(self) -> bool:
        """Whether a history of this state can still read its log lines."""
        files = (self.folder / part.file for table in self.parts.values() for part in table)
        return all(map(Path.exists, files))


class Cache:
    """A change shows at once, and so does whatever this server has stored itself.

    Only a large history, which takes seconds to analyse, may show the commits of other processes
    up to LAG_S late. Until then the one before it answers, unless its files have been deleted.
    """

    def __init__(
        self,
        read: Callable[["Progress | None"], Views],
        analyse: Callable[[History], object],
        state: Callable[[], State | None] = lambda: None,
    ) -> None:
        """`analyse` works ahead on each new history. One is read whenever `state` differs."""
        self._read, self._analyse, self._state_now = read, analyse, state
        self._lock, self._analysis = Lock(), Thread()
        self._state: State | None = None
        self._shown_state: State | None = None
        self._newest: Views | None = None
        self._shown: Views | None = None
        # By the monotonic clock. What is shown was still the newest at `_shown_at`.
        self._looked_at = self._read_at = self._shown_at = self._written_at = float("-inf")

    @classmethod
    def of_store(cls, store: Store, analyse: Callable[[History], object]) -> Self:
        """A store is never taken for an archive: its silence is the finding."""
        resident = Resident(store)
        return cls(lambda _: Views(resident.history(), store.path, CLOCK), analyse, resident.state)

    def views(self, progress: "Progress | None" = None, *, exactly: bool = False) -> Views:
        """The history to answer from. Requests that wait while one of them reads share that."""
        asked_at, written_at = time.monotonic(), self._written_at
        with self._lock:
            may_lag = (
                not exactly
                and self._shown is not None
                and self._shown.rows > LARGE_ROWS
                and self._shown_at > max(written_at, asked_at - LAG_S)
                and (self._shown_state is None or self._shown_state.is_on_disk())
            )
            is_busy = self.is_analysing() or asked_at - self._read_at < LAG_S / 2
            if self._looked_at <= asked_at and not (may_lag and is_busy):
                self._look(progress)
            if not (may_lag and self.is_analysing()):
                self._shown, self._shown_at = self._newest, self._looked_at
                self._shown_state = self._state
            assert self._shown is not None
            return self._shown

    def read_again(self, progress: "Progress | None" = None) -> Views:
        """Read the history whatever its state. If that fails, the one before stays."""
        with self._lock:
            self._look(progress, anyway=True)
        return self.views(exactly=True)

    def note_write(self) -> None:
        """Call it when this server has stored something, before saying so."""
        self._written_at = time.monotonic()

    def is_read(self) -> bool:
        """Whether there is a history to answer from yet."""
        return self._shown is not None

    def is_analysing(self) -> bool:
        """Whether the newest history is still being analysed."""
        return self._analysis.is_alive()

    def await_analysis(self) -> None:
        """Wait until it is."""
        if self.is_analysing():
            self._analysis.join()

    def _look(self, progress: "Progress | None", *, anyway: bool = False) -> None:
        looked_at, state = time.monotonic(), self._state_now()
        if anyway or self._newest is None or state != self._state:
            self._newest, self._state, self._read_at = self._read(progress), state, looked_at
            if not self.is_analysing():
                (analysis := Thread(target=self._work_ahead, args=[self._newest])).start()
                self._analysis = analysis  # only now, since others join it without the lock
        self._looked_at = looked_at

    def _work_ahead(self, views: Views) -> None:
        with suppress(DilogError, OSError):  # whoever asks the same will be told what is wrong
            if views.rows:
                self._analyse(views.get())


class Resident:
    """A store's run table in memory. Parts never change, so only new ones are read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._parts: dict[Part, pl.DataFrame] = {}

    def state(self) -> State | None:
        """None while there is no store."""
        if not self._store.exists():
            return None
        waiting = spool.read(self._store.path), journal.sizes(self._store.path)
        manifest = Manifest.read(self._store.path)
        return State(self._store.path, manifest.revision, manifest.parts, waiting)

    def history(self) -> History:
        """What is stored now. One thread at a time may ask."""
        if not self._store.exists():
            return History(Tables.empty(), self._store.settings)
        waiting, stored = Waiting.of(self._store.path), self._store.snapshot()
        history, listed = self._store.loaded_history(stored), stored.manifest.parts["runs"]
        if listed and stored.manifest.run_table == RUN_TABLE:
            new = [part for part in listed if part not in self._parts]
            # Filled here, the maps need no copy in each view.
            scans = (stored.scan("runs", [part]).with_columns(maps_never_null) for part in new)
            read = pl.collect_all(scans)
            known = self._parts | dict(zip(new, read, strict=True))
            self._parts = {part: known[part] for part in listed}
            history.tables = replace(history.tables, runs=pl.concat(self._parts.values()).lazy())
        history.tables = with_spooled(
            history.tables, stored, waiting, lambda part: self._parts[part].lazy()
        )
        return history
