"""What one visitor sees: the shared history, or files of their own that nobody else can see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import streamlit as st

import dilog
from dilog.history import History
from dilog.history.views import Views, temporary_folder
from dilog.ingest.correcting import Changes, Saved, changed
from dilog.ingest.read import Progress
from dilog.ingest.source_options import Source
from dilog.ingest.store import Removal
from dilog.ui.links import param
from dilog.ui.served import Served, sample, served


@dataclass(eq=False)
class Visit:
    """The state of one browser tab."""

    sources: dict[str, Source] = field(default_factory=dict)
    """Uploads and typed paths, by name."""

    corrections: Changes = field(default_factory=dict)
    """Of how those are read. Nobody else's view changes until they are saved."""

    private: Views | None = None
    views: Views | None = None
    shown: History | None = None
    wants_sample: bool = False
    drops: int = 0
    """Counts the uploads taken, so that the drop zone can start empty again."""

    news: str | None = None
    """What the last action did, to be shown once."""

    deciding: tuple[str, str] | None = None
    """The action and the finding of the dialog that is open."""

    asking: tuple[str, Literal["small", "large"], Callable[[], None]] | None = None
    """The title, width and content of the dialog that is open about a table."""

    previewed: tuple[object, Removal] | None = None
    """What the open dialog is about, and the removal that it has shown."""

    was_preview_stale: bool = False
    path_fault: str | None = None
    """Why the path that is still in its box was not read."""

    wants_sources: bool = False
    """Go to the Sources page."""

    @cached_property
    def folder(self) -> Path:
        """Keeps what is decided about the visitor's own files, out of everyone else's sight."""
        return temporary_folder(self)

    @property
    def shared(self) -> Served:
        """What is shown when the visitor has no files of their own."""
        return sample() if self.wants_sample else served()

    def show_sample(self) -> None:
        """Show the demo in place of an empty history."""
        self.wants_sample = True
        self.keep({})

    def saved_mappings(self) -> Saved:
        """The store's, with the visitor's corrections."""
        return changed(served().store.saved_mappings(), self.corrections)

    def keep(
        self,
        sources: dict[str, Source],
        corrections: Changes | None = None,
        check: Callable[[History], None] = lambda _: None,
    ) -> None:
        """Show these sources in place of the shared history; none to go back to it.

        Nothing changes if `check` raises at what they hold.
        """
        private = None
        corrections = {**self.corrections, **(corrections or {})} if sources else {}
        if sources:
            with progress_bar("Reading your files") as progress:
                private = dilog.scan(
                    *sources.values(),
                    settings=served().settings,
                    saved_mappings=changed(served().store.saved_mappings(), corrections),
                    allow_empty=True,
                    progress=progress,
                )
            check(private)
        self.corrections = corrections
        self.sources, self.private = (
            sources,
            None if private is None else Views(private, self.folder),
        )


def visit() -> Visit:
    """This visitor's state."""
    state: Visit = st.session_state.setdefault("visit", Visit())
    return state


def catch_up() -> History:
    """Choose the history for this drawing of the page, reading it first if need be."""
    state = visit()
    if state.private is not None:
        state.views = state.private
    elif state.shared.cache.is_read():
        state.views = state.shared.cache.views()
    else:
        with progress_bar("Reading the logs") as progress:
            state.views = state.shared.cache.views(progress)
    state.shown = state.views.get(param("now"))
    return state.shown


def views() -> Views:
    """What `history` is one view of."""
    history()
    found = visit().views
    assert found is not None
    return found


def is_analysing() -> bool:
    """Whether the findings of this visitor's history may still be a while."""
    return visit().private is None and visit().shared.cache.is_analysing()


def history() -> History:
    """The whole history that this visitor sees. It stays the same from a page's top to its foot."""
    return visit().shown or catch_up()


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A progress callback, with a bar that goes when the work is done."""
    place = st.empty()
    place.progress(0, title)

    def advance(done: int, in_all: int) -> None:
        place.progress(done / max(in_all, done, 1), title)

    try:
        yield advance
    finally:
        place.empty()
