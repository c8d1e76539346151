"""Getting runs in: the first-use page and the parts of the Sources page."""

from dataclasses import replace

import polars as pl
import streamlit as st

from dilog import Upload
from dilog.history import History, lookups, page_of
from dilog.ingest import inspection, uploads
from dilog.ingest.source_options import as_source
from dilog.model.errors import DilogError
from dilog.model.secrets import masked_text
from dilog.ui import access, job_views, mapping, saving, table_views, text, visitor
from dilog.ui.decision_views import line
from dilog.ui.filters import whole_history
from dilog.ui.links import here, param, url
from dilog.ui.served import served
from dilog.ui.tables import badges, page_number, pages, table
from dilog.ui.text import Tone, badge, code, heading, lead, link, note
from dilog.wording.words import counted

_OWN_SHOWN = 5
_SEVERITIES: dict[str, Tone] = {"error": "bad", "warning": "warning", "skipped": "quiet"}


def welcome() -> None:
    """The page that stands in for all others while there are no runs."""
    history = visitor.history()
    text.title("No runs yet")
    lead("Give dilog your tools' run logs to see what ran, failed, got slower or is late.")
    intake(is_first_use=True)
    own_files(history)
    table_views.tables(history)
    problems(history)
    heading("Or look around first")
    st.button("Show the sample data", on_click=visitor.visit().show_sample, type="primary")
    heading("Keep your history")
    text.say(
        code("dilog load FOLDER"),
        " adds the logs in a folder or bucket to the store, and this page picks them up by itself.",
    )


def intake(*, is_first_use: bool = False) -> None:
    """Take dropped files and, unless the dashboard is shared, a typed path."""
    visit = visitor.visit()
    dropped = st.file_uploader(
        "Drop logs, exports or a zip archive. Only you see them until you save them.",
        accept_multiple_files=True,
        key=f"drop-{visit.drops}",
    )
    typed = None
    if not access.is_shared():
        typed = st.text_input(
            "Or read a folder, glob or URL",
            placeholder="s3://logs/oci/",
            key=f"path-{visit.drops}",
            on_change=setattr,
            args=(visit, "path_fault", None),
        ).strip()
    if not (dropped or typed):
        return
    try:
        if dropped:
            _take_files([Upload(file.name, file.getvalue()) for file in dropped])
        elif typed:
            _take_path(typed)
    except (DilogError, OSError) as error:
        text.notice(str(error), tone="bad")
        return
    visit.drops, visit.path_fault = visit.drops + 1, None
    if is_first_use:  # the other pages would not say what they lack
        visit.wants_sources = not visitor.catch_up().problems().is_empty()
    st.rerun()


def _take_files(dropped: list[Upload]) -> None:
    sources = dict(visitor.visit().sources)
    for file in dropped:
        upload = uploads.named_apart(file, sources)
        sources.setdefault(upload.name, as_source(upload, served().settings))
    visitor.visit().keep(sources)


def _take_path(typed: str) -> None:
    """A path that fails stays in its box to be corrected, and is not tried again until it is."""
    visit, name = visitor.visit(), masked_text(typed)
    if visit.path_fault:
        raise DilogError(visit.path_fault)
    known = uploads.seen(visitor.history()) if visit.sources else set()

    def require_files(history: History) -> None:
        if name not in visit.sources and uploads.seen(history) <= known:
            raise DilogError(f"There are no {'further ' * bool(known)}files in {name}.")

    try:
        visit.keep(
            {**visit.sources, name: as_source(typed, served().settings)}, None, require_files
        )
    except (DilogError, OSError) as error:
        visit.path_fault = str(error)
        raise


def own_files(history: History) -> None:
    """What the visitor can do with files of their own."""
    visit = visitor.visit()
    if not visit.sources:
        return
    runs, found = lookups.extent(history).runs, history.problems()
    if runs or visit.corrections:
        with st.container(horizontal=True, vertical_alignment="center"):
            see = link(f"See their {counted(runs, 'run')}", url("runs", **whole_history()))
            if runs:
                lead("The dashboard now shows your files. ", see, ".")
            if st.button(saving.SAVE, icon=":material/save:", type="primary"):
                saving.save(visit.corrections)
        note("Until you save, a reload of this page discards the files and your corrections.")
    _listed(list(visit.sources))
    if unread := uploads.unread(found):
        said = f"{counted(unread, 'file')} could not be read, or not in full. "
        text.notice(said, link("See why", here() + "#unread"), tone="warning")
    _ask_for_options(found.join(history.readings(), on="file", how="anti"))


def _listed(names: list[str]) -> None:
    """Each file or path that the visitor gave, to be left out again."""
    page = page_of(pl.DataFrame({"name": names}), None, page_number("own_page"), _OWN_SHOWN)
    with st.container(key="own", gap=None):
        for name in page.rows["name"]:
            with line([badge("not saved", "info"), text.breakable(name)]):
                is_unwanted = st.button("Remove", key=f"leave-out-{name}", type="tertiary")
            if is_unwanted:
                visit = visitor.visit()
                visit.keep({other: s for other, s in visit.sources.items() if other != name})
                st.rerun()
    pages(page, "own_page")


def _ask_for_options(found: pl.DataFrame) -> None:
    """Ask what a vendor's export leaves open. That goes by source, since all have its headers."""
    visit = visitor.visit()
    for name, source in visit.sources.items():
        if uploads.lacks_an_option(found, source):
            heading("How should ", code(name), " be read?")
            chosen = mapping.options(f"options-{name}", {})
            if st.button("Read it again", key=f"options-{name}-use", disabled=not chosen):
                settled = replace(source, options=source.options.changed(chosen))
                visit.keep({**visit.sources, name: settled})
                st.rerun()


def recognised(history: History) -> None:
    """What was read: by format, the runs in it, and file by file."""
    files = history.files()
    if files.is_empty():
        return
    files = uploads.with_titles(files)
    heading("What was read")
    lead(
        text.strong(counted(sum(files["records"]), "record")),
        f" from {counted(files['file'].n_unique(), 'file')}.",
    )
    table(uploads.by_format(files), key="formats", labels={"kind": "Kind of record"})
    labels = {"level": "They hold", "count": "Recorded", "unrecorded": "Known only by their steps"}
    table(lookups.contents(history), key="contents", labels=labels)
    job_views.naming_hint(lookups.names(history, "job"))
    with st.expander("File by file", expanded=bool(param("files_page") or param("files_sort"))):
        table(
            uploads.by_file(files, history.accounts()), key="files", page_size=15, download="files"
        )
        note(
            "Repeated records equal an earlier one or add to no run. Those passed over concern "
            "something else. Runs and steps are those that the file gives by itself."
        )


def readings(history: History) -> None:
    """How each table was read and how to correct that; then column by column, with its mapping."""
    table_views.tables(history)
    ways = history.readings().unique(["roles", "mapping"], keep="first", maintain_order=True)
    if ways.is_empty():
        return
    with st.expander("Column by column, and the mapping"):
        way = ways.filter(file=st.selectbox("File", ways["file"])).row(0, named=True)
        runs = inspection.runs_of(history, way["file"])
        if way["roles"]:
            zone = history.settings.display_timezone
            table(inspection.columns(way["roles"], runs, zone), key="columns", page_size=50)
        note("To confirm or correct this reading, edit this and add it to dilog.toml.")
        st.code(inspection.to_paste(way["mapping"], runs), language="toml")


def problems(history: History) -> None:
    """What was not read, with file, line and reason."""
    found = history.problems().sort(
        pl.col("severity").cast(pl.Enum(list(_SEVERITIES))), maintain_order=True
    )
    if found.is_empty():
        if lookups.extent(history).runs:
            note("Every record was read.")
        return
    text.show(text.tag("h2", "What was not read", id="unread"))
    note("An error is lost input. A warning was read with a doubt. A skipped file is no run log.")
    table(
        found,
        ["severity", "file", "line", "reason"],
        key="problems",
        cells={
            **badges("severity", _SEVERITIES),
            "reason": lambda row: mapping.worded(row["reason"]),
        },
        download="problems",
    )
