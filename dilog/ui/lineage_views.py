"""Lineage on its own page, and on a job's and a run's."""

import polars as pl
import streamlit as st

from dilog import charts
from dilog.charts.lineage_charts import LINEAGE_LOOKS
from dilog.history import Filters, History
from dilog.history.lineage import has_lineage, impact_of
from dilog.ui import plots, tables, text
from dilog.ui.filters import timezone
from dilog.ui.links import Links, Row

_COLUMNS = ["name", "state", "kind", "direction", "hops", "stale_since", "caused_by", "last_run_at"]


def neighbourhood(history: History, what: str) -> None:
    """The answer, the drawing and every row."""
    rows = history.lineage(what)
    if rows.is_empty():
        text.note("The logs do not say what it reads or writes.")
        return
    text.lead(impact_of(history, what).sentence)
    _drawing(rows)
    text.note(
        "Data flows from left to right. In a box, the name opens its lineage and the "
        "second line opens its job."
    )
    _table(rows, [*_COLUMNS, "owner"], download="lineage")


def of_job(history: History, system: str, workspace: str | None, name: str) -> None:
    """What feeds a job and what it feeds, if the logs say."""
    job = {"system": system, "workspace": workspace, "job": name}
    if has_lineage(history, job):
        history, what = at_place(history, system, workspace), f"job:{name}"
        text.heading("Lineage")
        text.say(impact_of(history, what).sentence, " ", _whole(job))
        _drawing_if_wanted(history.lineage(what))


def of_run(history: History, rows: pl.DataFrame, run_id: str) -> None:
    """What lies downstream of a run, if the logs say."""
    run = rows.row(0, named=True)
    run |= {"job": run["name"]} if run["depth"] else {}
    if not has_lineage(history, run):
        return
    found = impact_of(at_place(history, run["system"], run["workspace"]), f"run:{run_id}")
    if found.rows.height:
        text.heading("Impact")
        text.say(found.sentence, " ", _whole(run))
        _drawing_if_wanted(found.rows)


def at_place(history: History, system: str | None, workspace: str | None) -> History:
    """A view in which a name means the job of this system and workspace."""
    return history.with_filters(Filters()).filter(system=system, workspace=workspace)


def _whole(job: Row) -> text.Html:
    return text.link(
        "See the lineage", _address(Links(), {**job, "kind": "job", "name": job["job"]})
    )


def _address(links: Links, row: Row) -> str:
    is_job = row["kind"] == "job"
    place = {"tool": row["system"], "in": row["workspace"]} if is_job else {}
    return links.page("lineage", name=f"{row['kind']}:{row['name']}", **place)


def _drawing_if_wanted(rows: pl.DataFrame) -> None:
    """Open at once only if something is stale, since it takes as long as the rest of a page."""
    part = st.expander("The drawing", expanded=rows["is_stale"].any(), on_change="rerun")
    if part.open:
        with part:
            _drawing(rows)


def _drawing(rows: pl.DataFrame) -> None:
    if rows.is_empty():
        return
    links = Links()
    addresses = plots.with_links(
        rows.select("kind", "name", "system", "workspace"), lambda row: _address(links, row)
    )
    drawn = charts.lineage(rows.with_columns(addresses["link"]), timezone=timezone())
    with st.container(key="drawing"):
        plots.chart(drawn, "Tables from source to reader, each with its state")


def _table(rows: pl.DataFrame, columns: list[str], download: str) -> None:
    links = Links()

    def state(row: Row) -> text.Html:
        colour, sign = LINEAGE_LOOKS[row["state"]]
        mark = text.tag("span", sign, css="sign", aria_hidden="true")
        return text.tag("span", mark, row["state"], css="badge", style=f"--tone:{colour}")

    tables.table(
        rows.sort(~pl.col("is_stale"), "hops", maintain_order=True),
        columns,
        links={"name": lambda row: _address(links, row)},
        cells={"state": state},
        download=download,
    )
