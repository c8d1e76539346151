"""The tables on the Sources page: a row for each set of headers, to correct, dismiss or restore."""

from collections.abc import Callable
from functools import partial

import polars as pl
import streamlit as st

from dilog.history import History
from dilog.ingest import correcting
from dilog.ingest.correcting import Saved, Table
from dilog.ingest.source_options import Source, as_source
from dilog.ui import access, mapping, saving, text, visitor
from dilog.ui.decision_views import line
from dilog.ui.links import Row
from dilog.ui.served import served
from dilog.ui.text import Html, Part, badge, code, tag
from dilog.wording.readings import headers_by_role, reading
from dilog.wording.words import counted

_SHOWN = 8
_GONE = (
    "dilog keeps runs and no files, and this one is no longer at hand. "
    "Drop it here again to correct how it is read."
)
_CLOSED = (
    "On a shared dashboard, a file on the server stays closed unless dilog reads it as runs. "
    "Drop a copy here to say how it is read."
)


def tables(history: History) -> None:
    """What dilog made of each table, the unread first, and the corrections that were made."""
    visit = visitor.visit()
    if visit.shared.launch.demo and not visit.sources:
        return
    saved = visit.saved_mappings()
    rows = _by_headers(correcting.tables_by_file(history, saved), saved)
    if not rows:
        return
    text.heading("How tables were read")
    if len(rows) > _SHOWN:
        wanted = st.text_input("Find a file", width=400).strip().lower()
        rows = [row for row in rows if any(wanted in file.lower() for file in row["files"])]
    with st.container(key="tables", gap=None):
        for row in rows[:_SHOWN]:
            _row(row, saved)
    if len(rows) > _SHOWN:
        text.note(f"And {counted(len(rows) - _SHOWN, 'more table')}. Find one by its file's name.")
    if visit.asking:
        title, width, draw = visit.asking
        st.dialog(title, width=width, on_dismiss=partial(setattr, visit, "asking", None))(draw)()


def _by_headers(files: pl.DataFrame, saved: Saved) -> list[Row]:
    """Each tells of its worst file. Corrections without a file follow, and the dismissed."""
    found = files.group_by("key", maintain_order=True).agg(pl.all().first(), files="file")
    rows = {row["key"]: row for row in found.to_dicts()}
    for key, entry in saved.items():
        row = {"key": key, "file": entry["file"], "files": [entry["file"]], "is_absent": True}
        rows.setdefault(key, dict.fromkeys(found.columns) | row)
    return sorted(rows.values(), key=lambda row: _is_dismissed(row, saved))


def _is_dismissed(row: Row, saved: Saved) -> bool:
    return row["key"] in saved and not saved[row["key"]]["mapping"]


def _row(row: Row, saved: Saved) -> None:
    key, is_dismissed = row["key"], _is_dismissed(row, saved)
    more = f" and {counted(len(row['files']) - 1, 'more file')}" if row["files"][1:] else ""
    name = tag("span", text.strong(text.breakable(row["file"])), more)
    unsaved = " (not saved yet)" if key in visitor.visit().corrections else ""
    told = [] if is_dismissed else _told(row)
    with line([_state(row, saved), tag("div", name, unsaved, *told)]):
        if not (visitor.visit().sources or access.may("remove", served().settings)):
            return
        button = partial(st.button, type="tertiary")
        if not is_dismissed and button("Edit" if key in saved else "Correct", key=f"edit-{key}"):
            _open(row, saved)
        if key not in saved and button("Not a run log", key=f"dismiss-{key}"):
            effect = "is not a run log. Files with its headers will be skipped, and give no runs."
            _confirm("Not a run log", [name, " ", effect], {key: correcting.dismissal(row["file"])})
        if key in saved and button("Undo" if is_dismissed else "Remove", key=f"remove-{key}"):
            effect = "and all files with its headers will be read as dilog works them out."
            _confirm("Remove the correction", [code(row["file"]), " ", effect], {key: None})


def _state(row: Row, saved: Saved) -> Html:
    if _is_dismissed(row, saved):
        return badge("not a run log")
    if row["severity"] in ("error", "skipped"):
        return badge(
            "has errors" if row["roles"] else "not read", "bad" if row["roles"] else "warning"
        )
    if row["key"] in saved:
        return badge("corrected", "info")
    return badge("in doubt", "warning") if row["severity"] else badge("read", "good")


def _told(row: Row) -> list[Part]:
    if row.get("is_absent"):
        return [tag("div", "None of the files on show has its headers.", css="note")]
    parts = reading(headers_by_role(row["roles"])).split("`") if row["roles"] else []
    said = [code(part) if n % 2 else part for n, part in enumerate(parts)]
    why = row["reason"] and tag("div", "Why: ", mapping.worded(row["reason"]), css="note")
    return [": " if said else None, *said, why]


def _confirm(title: str, effect: list[Part], changes: correcting.Changes) -> None:
    """What all visitors will see needs saving first."""
    if visitor.visit().sources:
        saving.correct(changes)

    def ask() -> None:
        text.say(*effect)
        if st.button(saving.SAVE, type="primary"):
            saving.correct(changes)

    _ask(title, ask)


def _open(row: Row, saved: Saved) -> None:
    file, key = row["file"], row["key"]
    opened = None if row.get("is_absent") else correcting.open_again(file, _sources(file), saved)
    found = sorted(opened.tables, key=lambda table: table.key != key) if opened else []
    if access.is_shared() and not visitor.visit().sources:
        found = [t for t in found if not t.is_refused or (t.key == key and row["roles"])]
    why = _CLOSED if opened and opened.tables and not found else _GONE
    if not found and key in saved:
        opened, found = None, [Table(key, tuple(saved[key]["headers"]), saved[key]["mapping"])]
    if found:
        form = mapping.Form(file, found, opened)
        visitor.visit().asking = ("How to read this table", "large", lambda: mapping.show(form))
    else:
        _ask("How to read this table", lambda: text.say(why))


def _ask(title: str, draw: Callable[[], None]) -> None:
    visitor.visit().asking = (title, "small", draw)


def _sources(file: str) -> list[Source]:
    visit = visitor.visit()
    shared = visit.shared
    if visit.sources:
        return list(visit.sources.values())
    if shared.shows_store:
        return correcting.source_of(shared.store, file)
    return [as_source(s, shared.settings, **shared.launch.reading) for s in shared.launch.sources]
