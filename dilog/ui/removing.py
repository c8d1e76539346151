"""The dialog that takes something out of the store. It removes just what it has shown."""

import streamlit as st

from dilog import ui
from dilog.ingest.store import Confirm, Removal, Store
from dilog.model.errors import DilogError
from dilog.ui import access, visitor
from dilog.ui.text import breakable, tag
from dilog.wording.words import counted

LOAD, FILE, SOURCE, REFRESH = "undo", "forget_file", "forget_source", "stop_refreshing"
"""The parameters of the URL that open it."""

Asked = tuple[str, str]

_TITLES = {
    LOAD: "Undo the load",
    FILE: "Forget the file",
    SOURCE: "Forget the source",
    REFRESH: "Stop refreshing",
}
_EFFECT = (
    "Runs that another file also holds stay, and what this replaced counts again. A refresh does "
    "not bring it back: load or drop it anew. What was posted or queued cannot be had again."
)
_IN_SETTINGS = "A source that dilog.toml names is refreshed until you take it out there."
_CHANGED = "The store has changed since the preview, so nothing was removed. This would go now:"
_NAMES_SHOWN = 10


def ask(store: Store) -> None:
    """Show the dialog, if the URL asks for it."""
    if asked := next(((way, name) for way in _TITLES if (name := ui.param(way))), None):
        visitor.visit().asking = None  # only one dialog can be open
        st.dialog(_TITLES[asked[0]], width="medium", on_dismiss=_close)(_dialog)(store, asked)
    else:
        visitor.visit().previewed, visitor.visit().was_preview_stale = None, False


def _dialog(store: Store, asked: Asked) -> None:
    visit = visitor.visit()
    try:
        # It is kept, so that drawing the page again does not change what the button removes.
        if visit.previewed is None or visit.previewed[0] != asked:
            visit.previewed = (asked, _preview(store, asked))
        shown = visit.previewed[1]
        with st.container():  # so that the buttons keep their place
            if visit.was_preview_stale:
                ui.notice(_CHANGED, tone="warning")
            _describe(store, shown)
        with st.container(horizontal=True):
            # A second click that was meant for an earlier preview finds no such button.
            key = f"remove-{hash((repr(shown), shown.contents))}"
            is_confirmed = st.button(_TITLES[asked[0]], type="primary", key=key)
            is_cancelled = st.button("Cancel")
        if is_confirmed:
            _confirm(store, asked, shown)
    except (DilogError, OSError) as error:
        ui.notice(f"Nothing was removed. {error}", tone="bad")
        return
    if is_cancelled:
        _close()
        st.rerun()


def _confirm(store: Store, asked: Asked, shown: Removal) -> None:
    visit = visitor.visit()
    with st.spinner("Removing"):
        removed = _remove(store, asked, lambda now: now == shown)
    if removed:
        visit.shared.cache.note_write()
        is_kept = asked[0] == REFRESH
        visit.news = f"{asked[1]} is no longer refreshed." if is_kept else f"Removed {removed}."
        _close()
    else:
        visit.previewed, visit.was_preview_stale = None, True
    st.rerun()


def _preview(store: Store, asked: Asked) -> Removal:
    found: list[Removal] = []

    def decline(removal: Removal) -> bool:
        found.append(removal)
        return False

    _remove(store, asked, decline)
    return found[0]


def _remove(store: Store, asked: Asked, confirm: Confirm) -> Removal | None:
    access.require("remove", store.settings)
    way, name = asked
    if way == FILE:
        return store.forget_file(name, confirm=confirm)
    if way != LOAD:
        return store.forget(name, keep_runs=way == REFRESH, confirm=confirm)
    loads = store.loads()
    if name not in loads["load"].cast(str):
        raise DilogError(f"The store has no load {name}.")
    if int(name) == loads.filter(is_intake=False)["load"].max():
        return store.undo(confirm=confirm)
    return store.forget(int(name), confirm=confirm)


def _describe(store: Store, removal: Removal) -> None:
    if removal.files or not removal.sources:
        ui.lead("This removes ", ui.strong(str(removal)), ".")
        _names(removal.files, "file")
        ui.note(_EFFECT)
    else:
        ui.lead("No run or log line is removed.")
    if removal.sources:
        ui.say(ui.strong("No longer refreshed:"))
        _names(list(removal.sources), "source")
        if store.settings.checked.get("sources"):
            ui.note(_IN_SETTINGS)


def _names(names: list[str], noun: str) -> None:
    more = len(names) - _NAMES_SHOWN
    rest = [[tag("span", f"and {counted(more, f'more {noun}')}", css="note")]] if more > 0 else []
    ui.items([*([breakable(name)] for name in names[:_NAMES_SHOWN]), *rest])


def _close() -> None:
    for way in _TITLES:
        st.query_params.pop(way, None)
