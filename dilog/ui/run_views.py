"""The parts of the Run page."""

from collections.abc import Sequence
from urllib.parse import quote, urlencode

import polars as pl
import streamlit as st

from dilog import ui
from dilog.actions.oci_tasks import rerun_command
from dilog.history import LEVELS, Filters, History, Page, is_at_level, lookups, page_of
from dilog.model.moments import zone
from dilog.model.schema import MAPS
from dilog.ui import timeline_views
from dilog.ui.filters import whole_history
from dilog.ui.links import Row
from dilog.ui.tables import Layout, show_page
from dilog.ui.text import Html, Part, Tone, show, tag
from dilog.wording.display import readable
from dilog.wording.words import counted, duration, label, size

_STUDIO = "https://adf.azure.com/en/monitoring/pipelineruns/"
_TONES: dict[str, Tone] = {
    **dict.fromkeys(LEVELS["ERROR"], "bad"),
    **dict.fromkeys(LEVELS["WARN"], "warning"),
}
_LONGEST_TEXT = 20_000
_DETAILS = (
    *("run_id", "run_name", "kind", "item", "status", "source_status", "trigger", "application"),
    "owner",
    *("scheduled_at", "started_at", "ended_at", "duration_s", "queue_s", "first_byte_s"),
    *("transfer_s", "declared_s", "source", "target", "rows_read", "rows_written", "rows_inserted"),
    *("rows_updated", "rows_deleted", "rows_rejected", "bytes_read", "bytes_written", "runtime"),
    *(
        "parallelism",
        "billing_units",
        "billing_unit",
        "cost",
        "cost_unit",
        "error_code",
        "note",
        "file",
    ),
)
_LABELS = {
    "source_status": "The tool's status",
    "first_byte_s": "Time to first byte",
    "declared_s": "Expected duration",
    "queue_s": "Queued for",
    "file": "Read from",
}


def _studio_url(run: Row) -> str | None:
    """The page of a Data Factory pipeline run in ADF Studio."""
    resource = (run["attributes"] or {}).get("resource") or ""
    if run["system"] != "adf" or "/factories/" not in resource:
        return None
    return f"{_STUDIO}{quote(run['run_id'], safe='')}?{urlencode({'factory': resource})}"


def _studio_link(run: Row) -> list[Part]:
    href = _studio_url(run)
    return [" · ", tag("a", "Open in ADF Studio ↗", href=href, target="_blank")] if href else []


def chosen_run(history: History) -> pl.DataFrame:
    """The run or step that the URL names. The page ends unless there is just one."""
    asked, job = ui.param("id") or "", ui.param("of")
    found = history.find_runs(asked, ui.param("in"), ui.param("scope"))
    if job:
        is_of_job = (pl.col("job") == job) | (pl.col("name") == job)
        # A link names the workspace of a run that has one.
        for test in (is_of_job, pl.col("workspace").is_null()):
            found = fewer if (fewer := found.filter(test)).height else found
    if found.height > 1:
        ui.title("Which run?")
        ui.lead("More than one has the id ", ui.code(asked), ".")
        ui.table(found, ["started_at", "job", "step", "system", "workspace", "status"])
        st.stop()
    if found.is_empty():
        lines = lookups.lines_without_run(history, history.lines, asked)
        if lines.is_empty():
            message = f"No run has the id {asked!r}." if asked else "No run is chosen."
            ui.empty(message, ui.link("Search the runs", ui.url("runs")))
        ui.title("A run that is not loaded")
        ui.lead("These log lines name the run ", ui.code(asked), ", but no source records it yet.")
        _lines(lines, [])
        st.stop()
    return found


def heading(history: History, run: pl.DataFrame) -> None:
    """The run's job and status, with links to what is near it."""
    own = lookups.as_job(run)
    row, text = own.row(0, named=True), readable(own, ui.timezone()).row(0, named=True)
    st.set_page_config(page_title=f"Run of {row['job']} · dilog")
    ui.title(ui.link(row["job"], ui.job_url(row)), " ", ui.status(text["status"]))
    parts: list[Part] = [" · ".join(filter(None, (text["system"], text["workspace"])))]
    if row["owner"]:
        parts.append(f" · owned by {row['owner']}")
    if row["called_by"]:
        parts += [" · called by ", ui.link(row["called_by"], ui.run_url(row, "root_run_id"))]
    for name, near in lookups.neighbours(history, run).items():
        parts += [" · ", ui.link(name.capitalize(), ui.run_url({**row, **near}))]
    if around := timeline_views.url_around(history, run):
        parts += [" · ", ui.link("What else ran then", around)]
    ui.note(*parts, *_studio_link(row))


def outcome(history: History, tree: pl.DataFrame) -> None:
    """How the run went: a sentence, its error, and its figures."""
    run = tree.row(0, named=True)
    ui.lead(*_sentence(run))
    if run["error_message"] or run["error_code"]:
        _error(run)
        _cause_link(history, run)
    ui.figures(
        ui.Figure("Duration", duration(run["duration_s"])),
        ui.Figure("Step time", duration(run["work_s"]) if tree.height > 1 else ""),
        ui.Figure("Rows read", ui.rounded(run["rows_read"])),
        ui.Figure("Rows written", ui.rounded(run["rows_written"])),
        ui.Figure("Rows rejected", ui.rounded(run["rows_rejected"] or None)),
        ui.Figure("Bytes written", size(run["bytes_written"])),
    )


def _sentence(run: Row) -> list[Part]:
    start = f"It started on {ui.when(run['started_at'])} and " if run["started_at"] else "It "
    after = f" after {duration(run['duration_s'])}" if run["duration_s"] is not None else ""
    failed_step = run["failed_step"] and ui.link(
        run["failed_step"], ui.run_url(run, "failed_run_id") + "#details"
    )
    if run["no_final_record"]:
        return [
            f"{start}has no final record. It was last heard of on {ui.when(run['last_seen_at'])}."
        ]
    if run["status"] == "succeeded" and run["steps_failed"]:
        failures = counted(run["steps_failed"], "step")
        return [f"{start}reported success{after}, but {failures} failed: ", failed_step, "."]
    if run["provisional"]:
        return [f"{start}its steps have succeeded so far. More may follow."]
    ending = {
        "succeeded": f"succeeded{after}",
        "failed": f"failed{after}",
        "cancelled": f"was cancelled{after}",
        "skipped": "was skipped",
        "running": "is still running",
        "queued": "is waiting to run",
    }.get(run["status"], "has no outcome in these logs")
    return [start, ending, ", at the step " if failed_step else None, failed_step, "."]


def _error(run: Row) -> None:
    message, code = (run["error_message"] or "")[:_LONGEST_TEXT], run["error_code"] or ""
    ui.notice(None if code in message else ui.strong(f"{code}  "), message, tone="bad")


def _cause_link(history: History, run: Row) -> None:
    failures = history.with_filters(Filters()).failures(each=True)
    own = failures.filter(
        pl.col("workspace").eq_missing(run["workspace"]),
        run_id=run["failed_run_id"] or run["run_id"],
        root_run_id=run["root_run_id"],
        system=run["system"],
        job=run["job"],
    )
    for cause in own["cause_id"].head(1):
        if (count := (failures["cause_id"] == cause).sum()) > 1:
            every = ui.url("failures", cause=cause, **whole_history())
            ui.note(ui.link(f"See the {count:,} failures with this cause", every))


def details(chosen: pl.DataFrame, run: pl.DataFrame) -> None:
    """All that is known of a run, or of a step that is `chosen` in it."""
    row, text = chosen.row(0, named=True), readable(chosen).row(0, named=True)
    if row["run_id"] == run["run_id"][0]:
        show(tag("h2", "Details", id="details"))
    else:
        show(tag("h2", f"Step {row['step']}", id="details"))
        ui.note(ui.link("Back to the whole run", ui.run_url(run.row(0, named=True))))
        if row["error_message"]:
            _error(row)
    for name in (name for name in _DETAILS if name.endswith("_at") and row[name]):
        text[name] = f"{row[name].astimezone(zone(ui.timezone())):%Y-%m-%d %H:%M:%S %Z}"
    if row["status_inferred"]:
        # The tool's last word is then older than the outcome.
        text |= {"status": f"{text['status']}, going by its steps", "source_status": ""}
    facts = {_LABELS.get(name, label(name)): text[name] for name in _DETAILS}
    left, right = st.columns(2, gap="large")
    with left:
        ui.fields(facts)
        if row["system"] == "oci-di" and row["depth"] == 0:
            ui.note("To run it again:")
            st.code(rerun_command(row["run_id"]), language=None, wrap_lines=True)
    with right:
        for name in (name for name in MAPS if row[name]):
            ui.say(ui.strong(name.capitalize()))
            ui.fields(
                {key: (value or "(empty)")[:_LONGEST_TEXT] for key, value in row[name].items()}
            )


def logs(history: History, run: pl.DataFrame, *, is_whole: bool) -> None:
    """The log lines of a run or step, and of the steps below it."""
    lines = history.logs(lookups.exact_id(history, run))
    ui.heading("Log lines" if is_whole else "Log lines of this step")
    if lines.is_empty():
        ui.note("It has none: its format has no log lines, or they were purged.")
        return
    if caller := run["step"][0]:
        own = pl.col("step").str.strip_prefix(caller).str.strip_prefix("/")
        lines = lines.with_columns(own) if is_whole else lines
    _lines(lines, ["step"] if is_whole else [])


def _lines(lines: pl.DataFrame, places: Sequence[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        words = ui.search_box("Search the lines", label_visibility="collapsed")
        is_narrowed = ui.toggle("Only errors and warnings", "errors")
    lines = Filters(search=words).apply(lines.lazy()).collect()
    lines = lines.filter(is_at_level("ERROR", "WARN")) if is_narrowed else lines
    if lines.is_empty():
        ui.note("No lines match.")
        return
    log_lines(page_of(lines, None, ui.page_number(), 50), places)
    ui.downloads(lines, "logs")


def log_lines(lines: Page, places: Sequence[str]) -> None:
    """A page of log lines, each in full. `places` are the columns that say where it is from."""

    def level(row: Row) -> Part:
        text: str | None = row["level"]
        return ui.badge(text, _TONES[text]) if text in _TONES else text

    def message(row: Row) -> Html:
        return tag("pre", (row["message"] or "")[:_LONGEST_TEXT])

    columns = ["time", "level", *places, "message"]
    show_page(lines, Layout(columns, cells={"level": level, "message": message}, is_sortable=False))
