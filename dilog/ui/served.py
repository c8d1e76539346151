"""What the server shows: one history in memory, which all visitors share."""

import gc
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Any, Self

import streamlit as st

import dilog
from dilog.history import History, lookups
from dilog.history.lineage import choices
from dilog.history.views import LATEST, Views, temporary_folder
from dilog.ingest.cache import Cache
from dilog.ingest.read import Progress
from dilog.model.errors import DilogError
from dilog.settings import Settings
from dilog.wording.words import counted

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


class Served:
    """The history of a launch, read once and again when the store changes or on `refresh`."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.settings = Settings.load(launch.settings)
        self.shows_store = not (launch.sources or launch.demo)
        self.store = dilog.Store(launch.store, settings=self.settings)
        """The store that is shown, and that uploads are saved to."""

        self._read_at = datetime.now(UTC)
        self.cache = (
            Cache.of_store(self.store, _work_ahead)
            if self.shows_store
            else Cache(self._read, _work_ahead)
        )

    def checked_at(self) -> datetime | None:
        """When the logs were last looked at, by a load into the store or by this server."""
        return self.store.checked_at() if self.shows_store else self._read_at

    def history(self) -> History:
        """The history that a page shows unless its address chooses a time."""
        return self.cache.views().get()

    def refresh(self, progress: Progress | None = None) -> str:
        """Load what is new in the store's sources, or read the SOURCEs again. Says how it went."""
        shown = self.cache.views()
        try:
            if not self.shows_store:
                runs = lookups.extent(self.cache.read_again(progress).get()).runs
                return f"Read {counted(runs, 'run')}."
            report = self.store.load(progress=progress)
        except (DilogError, OSError) as error:
            shown.note_refresh(str(error))
            raise
        shown.note_refresh(None)
        self.cache.note_write()
        return str(report)

    @cached_property
    def _demo_folder(self) -> Path:
        return temporary_folder(self)

    def _read(self, progress: Progress | None) -> Views:
        if self.launch.demo:
            return Views(dilog.demo.history(), self._demo_folder, LATEST)
        history = dilog.scan(
            *self.launch.sources,
            settings=self.settings,
            saved_mappings=self.store.saved_mappings(),
            allow_empty=True,
            progress=progress,
            **self.launch.reading,
        )
        self._read_at = datetime.now(UTC)
        return Views(history, self.store.path)


@st.cache_resource(show_spinner=False)
def served() -> Served:
    """What this server was started on."""
    return Served(Launch.announced())


@st.cache_resource(show_spinner=False)
def sample() -> Served:
    """The demo, for a visitor who has no logs of their own yet."""
    return Served(Launch(demo=True))


def _work_ahead(history: History) -> None:
    """The findings, and then what the Timeliness and Lineage pages would wait for."""
    history.verdict()
    history.forecast()
    choices(history)


@asynccontextmanager
async def reading_ahead(_: st.App) -> AsyncIterator[None]:
    """The server's lifespan: it reads the store or the demo while the browser is still starting."""

    def read() -> None:
        with suppress(DilogError, OSError):  # the first page tries again, and says what is wrong
            if not served().launch.sources:  # those are read with a progress bar
                served().history()

    gc.freeze()  # Streamlit looks for garbage after each page: 50 ms among the modules' objects
    (reading := Thread(target=read)).start()
    yield
    # An analysis that is still running when Python exits would end in a traceback.
    reading.join()
    with suppress(DilogError, OSError):
        served().cache.await_analysis()
