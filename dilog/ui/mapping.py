"""The form that corrects how a table is read. It opens with dilog's reading, and previews runs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count
from typing import Any
from zoneinfo import available_timezones

import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dilog.history import History, page_of
from dilog.ingest import correcting, inspection, uploads
from dilog.ingest.correcting import Opened, Table
from dilog.model.errors import DilogError
from dilog.model.moments import CHOICES
from dilog.model.secrets import without_secrets
from dilog.model.status import Status
from dilog.ui import saving, text, visitor
from dilog.ui.served import served
from dilog.ui.tables import Layout, show_page
from dilog.wording.words import counted, label

_MAIN = {
    "started_at": "Start",
    "ended_at": "End",
    "duration_s": "Duration",
    "status": "Status",
    "job": "Job name",
    "run_id": "Run id",
    "rows_written": "Rows written",
    "error_message": "Error message",
}
_MORE = {
    "step": "Step name",
    "parent_run_id": "Parent run id",
    "item": "Item or table",
    "workspace": "Workspace",
    "rows_read": "Rows read",
    "exit_code": "Exit code",
    "succeeded": "True if it succeeded",
    "has_failed": "True if it failed",
    "event_at": "Time of a start or end row",
}
_JOINED = ("started_at", "ended_at", "event_at", "status", "job")
_OPTIONS = {
    "timezone": "Times are in",
    "day_order": "Order of dates",
    "decimal": "Decimal mark",
    "duration_unit": "Duration is in",
}
_FLAG = re.compile(
    f"--({'|'.join(_OPTIONS).replace('_', '-')})"
    rf"(?: ({'|'.join(value for values in CHOICES.values() for value in values)})\b)?"
)
_IN_SETTINGS = re.compile(
    r"(?:(?<=name it )|under `statuses` )in a \[\[mappings\]\] entry of dilog\.toml"
)
_SHOWN = (
    *("job", "step", "item", "status", "started_at", "duration_s"),
    *("rows_read", "rows_written", "error_message"),
)
_ACROSS, _FILE_ROWS, _PREVIEW_ROWS, _PROBLEMS = 4, 3, 4, 3
_numbers = count()


@dataclass
class Form:
    """An open form. Without the file's content there is no preview."""

    file: str
    tables: list[Table]
    opened: Opened | None
    number: int = field(default_factory=_numbers.__next__)
    """Keeps its widgets apart from those of an earlier form."""

    statuses: dict[str, dict[str, str]] = field(default_factory=dict)
    """The meanings that were chosen, by the table's key."""


def show(form: Form) -> None:
    """Draw the form for one of the file's tables."""
    table, saved = form.tables[0], visitor.visit().saved_mappings()
    text.say(text.strong(text.breakable(form.file)))
    if form.tables[1:]:
        sheets = {one.sheet or f"Table {n}": one for n, one in enumerate(form.tables, 1)}
        table = sheets[st.selectbox("Sheet", sheets, key=f"form-{form.number}", width=300)]
    if table.rows:
        st.dataframe(_first_rows(table), hide_index=True, placeholder="")
    key, before = f"form-{form.number}-{table.key}", correcting.mapping_of(table, saved)
    mapping = _asked(table, before, key)
    chosen = form.statuses.setdefault(table.key, dict(before.get("statuses", {})))
    mapping |= {"statuses": chosen} if chosen else {}
    entry = None
    with st.container():  # so that the button keeps its place
        try:
            entry = _previewed(form, table, mapping, key)
        except DilogError as error:
            text.notice(worded(str(error)), tone="bad")
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button(saving.verb(), type="primary", disabled=not entry, key=f"{key}-use"):
            saving.correct({table.key: entry})
        text.note("It applies to every file with these headers.")
    if entry:
        with st.expander("The same for dilog.toml"):
            st.code(uploads.as_toml(entry["mapping"]), language="toml")


def options(key: str, given: Mapping[str, Any]) -> dict[str, str]:
    """Ask for the reading options, starting from those given."""
    choices = {"timezone": _zones(), **CHOICES}
    chosen = {
        name: _one_of(place, title, [*choices[name]], given.get(name), f"{key}-{name}", "Default")
        for (name, title), place in zip(_OPTIONS.items(), _places(), strict=False)
    }
    return {name: value for name, value in chosen.items() if value}


def worded(reason: str) -> str:
    """A problem's reason, with the form's boxes in place of the command line's options."""

    def box(flag: re.Match[str]) -> str:
        title = _OPTIONS[flag[1].replace("-", "_")]
        return f"“{title}” set to {flag[2]}" if flag[2] else f"the box “{title}”"

    reason = _IN_SETTINGS.sub("in the form that corrects a table", _FLAG.sub(box, reason))
    reason = reason.replace("`dilog problems`", "The Sources page")
    return reason.replace("`dilog inspect` prints a mapping", "“Correct” shows a reading")


def _asked(table: Table, before: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The mapping that the widgets stand for, but for the statuses."""
    used = correcting.roles_of(table, before)
    job = before["columns"].get("job")
    name = job.get("value", "") if isinstance(job, dict) else ""
    shown = _MAIN | {role: _MORE.get(role) or label(role) for role in used if role not in _MAIN}
    roles = _columns(table, shown, used, key)
    given = options(key, before)
    with st.expander("More columns and formats"):
        roles |= _columns(table, {r: t for r, t in _MORE.items() if r not in shown}, used, key)
        left, right = st.columns(2)
        name = left.text_input("One job for all rows", name, key=f"{key}-name").strip()
        given["time_format"] = right.text_input(
            "Form of the times",
            before.get("time_format", ""),
            placeholder="%d.%m.%Y %H:%M, or s or ms since 1970",
            key=f"{key}-time_format",
        )
    rest = {k: v for k, v in before.items() if k not in (*_OPTIONS, "time_format", "statuses")}
    mapping = correcting.with_roles(table, rest | {k: v for k, v in given.items() if v}, roles)
    if name:
        mapping["columns"]["job"] = {"value": name}
    elif not roles["job"] and mapping["columns"].get("job"):
        mapping["columns"]["job"] = []
    return mapping


def _columns(
    table: Table, labels: Mapping[str, str], used: correcting.Roles, key: str
) -> correcting.Roles:
    titles, roles = [title.strip() for title in table.titles if title.strip()], {}
    for (role, title), place in zip(labels.items(), _places(), strict=False):
        now, own = used.get(role, []), f"{key}-column-{role}"
        choices = list(dict.fromkeys([*titles, *now]))
        if role in _JOINED or now[1:]:
            empty = "The file's name" if role == "job" else "None"
            roles[role] = place.multiselect(
                title, choices, now, placeholder=empty, key=own, select_all=False
            )
        else:
            one = _one_of(place, title, choices, now[0] if now else None, own, "None")
            roles[role] = [one] if one else []
    return roles


def _one_of(
    place: DeltaGenerator, title: str, choices: list[str], now: str | None, key: str, empty: str
) -> str | None:
    """A box that starts filled, and yet can be cleared."""
    st.session_state.setdefault(key, now)
    if now and now not in choices:
        choices = [*choices, now]
    return place.selectbox(title, choices, None, placeholder=empty, key=key)


def _previewed(
    form: Form, table: Table, mapping: dict[str, Any], key: str
) -> dict[str, Any] | None:
    """Show what the real reader makes of the file. Gives the entry to save, if that is any run."""
    if not any(map(mapping["columns"].get, ("started_at", "ended_at", "event_at"))):
        text.notice("Choose the column of the start or the end. A date and a time can be joined.")
        return None
    entry, chosen = correcting.entry_of(form.file, table, mapping), form.statuses[table.key]
    if form.opened is None:
        _statuses(dict(chosen), chosen, key)
        text.notice("The file is no longer at hand. Drop it again for a preview.")
        return entry
    saved = correcting.changed(visitor.visit().saved_mappings(), {table.key: entry})
    history = form.opened.preview(saved, served().settings)
    runs = history.runs(steps=True)
    words = inspection.statuses(runs).drop_nulls("source_status")
    if mapping["columns"].get("status"):
        _statuses(dict(words.select("source_status", "status").rows()), chosen, key)
    _preview(history, runs)
    return entry if runs.height else None


def _statuses(meanings: Mapping[str, str], chosen: dict[str, str], key: str) -> None:
    def choose(word: str, own: str) -> None:
        chosen[word] = st.session_state[own]

    for word, place in zip(sorted(meanings), _places(), strict=False):
        own = f"{key}-status-{word}"
        st.session_state[own] = chosen.get(word, meanings[word])
        place.selectbox(
            f"{text.literal(word[:40])} means",
            [status.value for status in Status],
            key=own,
            on_change=partial(choose, word, own),
        )


def _preview(history: History, runs: pl.DataFrame) -> None:
    problems = history.problems()
    for _, line, reason, severity in problems.head(_PROBLEMS).iter_rows():
        said = f"Line {line:,}: {reason}" if line else reason
        text.notice(worded(said), tone="warning" if severity == "warning" else "bad")
    if problems.height > _PROBLEMS:
        text.note(f"And {counted(problems.height - _PROBLEMS, 'more problem')}.")
    if runs.height:
        tops = history.runs()
        failed = f", {tops.filter(status='failed').height:,} failed. The latest:"
        text.lead("This gives ", text.strong(counted(tops.height, "run")), failed)
        shown = [name for name in _SHOWN if runs[name].count()]
        unlinked = dict.fromkeys(shown, lambda _: None)
        show_page(
            page_of(runs.select(shown).head(_PREVIEW_ROWS), None, 1, _PREVIEW_ROWS),
            Layout(shown, links=unlinked, is_sortable=False),
        )


def _first_rows(table: Table) -> pl.DataFrame:
    rows = [dict(zip(table.titles, row, strict=False)) for row in table.rows[:_FILE_ROWS]]
    titles = dict.fromkeys(filter(str.strip, table.titles), pl.String)
    return without_secrets(pl.DataFrame(rows, titles))


def _places() -> Iterator[DeltaGenerator]:
    while True:
        yield from st.columns(_ACROSS)


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
