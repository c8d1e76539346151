"""The one way from a visitor's files and corrections to the store, where everyone sees them."""

from typing import NoReturn

import streamlit as st

from dilog.ingest import correcting
from dilog.ingest.correcting import Changes
from dilog.model.errors import DilogError
from dilog.ui import access, visitor
from dilog.ui.served import served
from dilog.wording.words import counted

SAVE = "Save to the store"


def verb() -> str:
    """What the button says that calls `correct`."""
    return "Use this reading" if visitor.visit().sources else SAVE


def correct(changes: Changes) -> NoReturn:
    """A correction of the visitor's own files is theirs until they save them. Others are saved."""
    visit = visitor.visit()
    visit.asking = None
    if not visit.sources:
        save(changes)
    visit.keep(visit.sources, changes)
    st.rerun()


def save(changes: Changes) -> NoReturn:
    """Store these corrections and the visitor's files, and read again what they concern."""
    visit = visitor.visit()
    try:
        is_refused = not access.may("remove", served().settings) and _reach_others(changes)
        said = ["Nothing was saved.", access.refusal("remove")] if is_refused else _saved(changes)
        visit.news = " ".join(said)
    except (DilogError, OSError) as error:
        visit.news = f"Not everything was saved. {error}"
    st.rerun()


def _reach_others(changes: Changes) -> bool:
    """A correction of files that everyone sees can take runs away, as a removal does."""
    if not changes:
        return False
    shared = served()
    shown = correcting.tables_by_file(shared.history(), shared.store.saved_mappings())
    return shown["key"].is_in(list(changes)).any() or correcting.is_in_use(shared.store, changes)


def _saved(changes: Changes) -> list[str]:
    visit, shared = visitor.visit(), served()
    news = ["Saved to the store."]
    with visitor.progress_bar("Saving") as progress:
        if changes:
            correcting.save_in(shared.store.path, changes)
            news.append("Files with those headers are read that way from now on.")
        if visit.sources:
            report = shared.store.load(*visit.sources.values(), progress=progress)
            news.append(str(report))
            if unread := report.problems.filter(severity="error")["file"].n_unique():
                news.append(f"{counted(unread, 'file')} could not be read, or not in full.")
        if gone := correcting.read_again(shared.store, changes, progress):
            news.append(
                f"The store keeps its earlier reading of {counted(gone, 'file')} that it cannot "
                "open again. Drop and save such a file anew to correct its runs."
            )
        if shared.shows_store:
            shared.cache.note_write()
        elif changes and not shared.launch.demo:
            shared.refresh(progress)
    visit.corrections = {}
    if shared.shows_store:
        visit.wants_sample = False
        visit.keep({})
    elif visit.sources:
        news.append("To see the store, start dilog ui without SOURCEs or --demo.")
    return news
