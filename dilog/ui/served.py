"""What the server shows: one history in memory, which all visitors share."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from threading import Lock
from typing import Any, Self

import polars as pl
import streamlit as st

import dilog
from dilog.history import History
from dilog.history.base import Tables
from dilog.model.errors import DilogError
from dilog.model.schema import FILES, LINES, PROBLEMS, RUNS
from dilog.model.words import counted
from dilog.reading import Progress
from dilog.settings import Settings
from dilog.store.manifest import Manifest

_LAUNCH = "DILOG_UI_LAUNCH"


@dataclass(frozen=True)
class Launch:
    """The arguments of `dilog ui`. Without sources or the demo, the store is shown."""

    sources: list[str] = field(default_factory=list)
    demo: bool = False
    store: str | None = None
    settings: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    def announce(self) -> None:
        """Leave these arguments for app.py, which Streamlit imports."""
        os.environ[_LAUNCH] = json.dumps(asdict(self))

    @classmethod
    def announced(cls) -> Self:
        """What `dilog ui` was given; nothing under `streamlit run`."""
        return cls(**json.loads(os.environ.get(_LAUNCH, "{}")))


def prepared(history: History) -> History:
    """A history for many questions. It opens on its newest record, however old that is."""
    return history.at("latest").in_memory()


class Served:
    """The history of a launch, read once and again when the store changes or on `refresh`."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.settings = Settings.load(launch.settings)
        self.shows_store = not (launch.sources or launch.demo)
        self.read_at = datetime.now(UTC)
        self._history: History | None = None
        self._revision: object = None
        self._lock = Lock()

    @cached_property
    def store(self) -> "dilog.Store":
        """The store that is shown, and that uploads are saved to."""
        return dilog.Store(self.launch.store, settings=self.settings)

    def _revision_now(self) -> object:
        """Changes when there is something new to show."""
        if not self.shows_store:
            return self.read_at
        return self.store.revision() if self.store.exists() else None

    def is_current(self) -> bool:
        """Whether `history` can answer without reading."""
        return self._history is not None and self._revision == self._revision_now()

    def checked_at(self) -> datetime | None:
        """When the logs were last looked at, by a load into the store or by this server."""
        if not self.shows_store:
            return self.read_at
        checked = Manifest.read(self.store.path).checked_at if self.store.exists() else None
        return datetime.fromisoformat(checked) if checked else None

    def history(self, progress: Progress | None = None) -> History:
        """The newest history. While one visitor reads it, the others keep the one before."""
        if not self.is_current() and self._lock.acquire(blocking=self._history is None):
            try:
                if not self.is_current():
                    self._replace(progress)
            finally:
                self._lock.release()
        assert self._history is not None
        return self._history

    def _replace(self, progress: Progress | None) -> None:
        revision, history = self._revision_now(), prepared(self._read(progress))
        history.store = self.settings.store_path(self.launch.store)
        if history.extent().runs and self._history is not None:
            # It takes every analysis, for which the other visitors should not have to wait.
            with suppress(DilogError):  # the Overview says what is wrong with the settings
                history.check()
        self._history, self._revision = history, revision

    def refresh(self, progress: Progress | None = None) -> str:
        """Load what is new in the store's sources, or read the SOURCEs again. Says how it went."""
        if self.shows_store:
            return str(self.store.load(progress=progress))
        self.read_at = datetime.now(UTC)
        return f"Read {counted(self.history(progress).extent().runs, 'run')}."

    def _read(self, progress: Progress | None) -> History:
        if self.launch.demo:
            return dilog.demo.history()
        if self.launch.sources:
            return dilog.scan(
                *self.launch.sources,
                settings=self.settings,
                allow_empty=True,
                progress=progress,
                **self.launch.reading,
            )
        return self.store.history() if self.store.exists() else _nothing(self.settings)


def _nothing(settings: Settings) -> History:
    schemas = (RUNS, LINES, PROBLEMS, FILES)
    return History(Tables(*(pl.LazyFrame(schema=schema) for schema in schemas)), settings)


@st.cache_resource(show_spinner=False)
def served() -> Served:
    """What this server was started on."""
    return Served(Launch.announced())


@st.cache_resource(show_spinner=False)
def sample() -> Served:
    """The demo, for a visitor who has no logs of their own yet."""
    return Served(Launch(demo=True))
