"""The store on the Sources page: its loads, their files and its sources, each with a way out."""

import polars as pl

from dilog import ui
from dilog.ingest import uploads
from dilog.ingest.store import Store
from dilog.ui import access, removing, visitor
from dilog.ui.freshness import ago
from dilog.ui.links import Row
from dilog.ui.tables import Cell
from dilog.ui.text import Part, breakable, show, tag
from dilog.wording.expressions import spelled_names
from dilog.wording.words import counted, size

_ROWS = 10


def store() -> None:
    """What the store holds and where that came from, while it is what the visitor sees."""
    visit = visitor.visit()
    if visit.sources or not (visit.shared.shows_store and visit.shared.store.exists()):
        return
    stored = visit.shared.store
    status = stored.status()
    ui.heading("The store")
    ui.figures(
        ui.Figure("Runs", f"{status.runs:,}", f"and {counted(status.steps, 'step')}"),
        ui.Figure("Log lines", f"{status.lines:,}"),
        ui.Figure("On disk", size(status.bytes)),
        ui.Figure("Last loaded", ago(status.checked_at) if status.checked_at else ""),
    )
    ui.fields(
        {
            "Folder": str(status.path),
            "Oldest run": ui.when(status.first_run_at),
            "Last new data": ui.when(status.loaded_at),
        }
    )
    if not access.may("remove", stored.settings):
        ui.note(access.refusal("remove"))
    if (loads := stored.loads()).height:
        asked = loads.filter(pl.col("load").cast(pl.String) == (ui.param("load") or ""))
        chosen = asked.vstack(loads)["load"][0]
        _loads(stored, loads, chosen)
        _files(stored, chosen)
    if status.sources:
        _sources(stored, status.sources)
    if status.failed_attempts:
        ui.heading("Failed attempts to fetch")
        ui.table(stored.attempts(), key="attempts", labels={"at": "Time"}, page_size=_ROWS)
    removing.ask(stored)


def _loads(stored: Store, loads: pl.DataFrame, chosen: int) -> None:
    def files_of(row: Row) -> str:
        return ui.here(load=row["load"], file=None, stored_page=None) + "#files"

    ui.heading("Loads")
    ui.table(
        loads.with_columns(spelled_names(pl.col("sources"))),
        ["load", "loaded_at", "sources", "files", "records", "actions"],
        key="loads",
        labels={"sources": "From", "actions": ""},
        links=dict.fromkeys(("load", "sources", "files"), files_of),
        cells=_actions(stored, "load", {"Undo": removing.LOAD}),
        is_marked=lambda row: loads.height > 1 and row["load"] == chosen,
        page_size=_ROWS,
    )


def _files(stored: Store, load: int) -> None:
    """Those of one load, or those of any that have the words in their name."""
    words = (ui.param("file") or "").strip().lower()
    files = stored.files(None if words else load)
    show(tag("h2", "Files" if words else f"What load {load} brought", id="files"))
    ui.text_input("Find a file of any load", "file", width=400)
    found = files.filter(pl.col("file").str.to_lowercase().str.contains(words, literal=True))
    ui.table(
        uploads.with_titles(found),
        ["file", *["load"] * bool(words), "format", "records", "runs", "steps", "actions"],
        key="stored",
        labels={"actions": ""},
        cells=_actions(stored, "file", {"Forget": removing.FILE}),
        page_size=_ROWS,
        empty="No file has that in its name.",
    )


def _sources(stored: Store, sources: list[str]) -> None:
    ways = {"Stop refreshing": removing.REFRESH, "Forget": removing.SOURCE}
    ui.heading("What a refresh reads")
    ui.table(
        pl.DataFrame({"source": sources}),
        ["source", "actions"],
        key="sources",
        labels={"actions": ""},
        cells={"source": lambda row: breakable(row["source"]), **_actions(stored, "source", ways)},
        page_size=_ROWS,
    )


def _actions(stored: Store, column: str, ways: dict[str, str]) -> dict[str, Cell]:
    """A last column of links, each to the preview of a removal, for those who may remove."""

    def cell(row: Row) -> Part:
        name = str(row[column])
        links: list[Part] = []
        for label, way in ways.items():
            href, said = ui.here(**{way: name}), f"{label} {column} {name}"
            links += [" · ", tag("a", f"{label}…", href=href, aria_label=said)]
        return tag("div", *links[1:], css="actions")

    return {"actions": cell} if access.may("remove", stored.settings) else {}
