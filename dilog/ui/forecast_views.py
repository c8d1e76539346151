"""When runs will end: on the Timeliness page, and on the pages of a job and of a run."""

import polars as pl

from dilog import ui
from dilog.history import History
from dilog.model.schema import JOB
from dilog.ui.links import Row
from dilog.ui.text import Part
from dilog.wording.forecasts import outgrowing, outlook

_ENDS = ("expected_end", "earliest_end", "latest_end", "deadline")
_MOST_TOLD = 5


def warnings(history: History) -> None:
    """The first few runs at risk, and jobs that are outgrowing their deadline."""
    rows = history.forecast()
    for row in rows.filter("at_risk").head(_MOST_TOLD).to_dicts():
        _tell(history, row, ui.link(row["job"], ui.job_url(row)))
    for row in rows.drop_nulls("outgrows_at").head(_MOST_TOLD).to_dicts():
        ui.say(ui.link(row["job"], ui.job_url(row)), f": {outgrowing(row, ui.timezone())}.")


def forecasts(history: History) -> None:
    """Every running and next-due run."""
    rows = history.forecast()
    standing = pl.when("at_risk").then(pl.lit("at risk")).otherwise("state")
    ui.table(
        rows.with_columns(state=standing),
        ["job", "workspace", "state", *_ENDS, "basis"],
        labels={"earliest_end": "Earliest", "latest_end": "Latest", "basis": "Based on"},
        cells=ui.badges("state", {"at risk": "warning", "overdue": "bad"}),
        download="forecast",
        empty="Nothing is running or due.",
    )
    if rows.height:
        ui.note("Nine runs in ten end between the earliest and the latest time.")


def of_job(own: History, system: str, workspace: str | None, job: str) -> None:
    """When the job's present or next run will end."""
    rows = own.forecast().filter(
        pl.col(name).eq_missing(value)
        for name, value in zip(JOB, (system, workspace, job), strict=True)
    )
    for row in rows.head(_MOST_TOLD).to_dicts():
        name = ui.link("The run under way", ui.run_url(row)) if row["run_id"] else "The next run"
        _tell(own, row, name)
    for row in rows.drop_nulls("outgrows_at").head(1).to_dicts():
        ui.say(f"It is taking longer: {outgrowing(row, ui.timezone())}.")


def of_run(history: History, run: pl.DataFrame) -> None:
    """When a run will end, if it has not."""
    about = run.row(0, named=True)
    if about["status"] in ("running", "queued") or about["status_inferred"]:
        rows = history.forecast().filter(
            pl.col(name).eq_missing(about[name]) for name in ("system", "workspace", "run_id")
        )
        for row in rows.filter(pl.col("job").is_in([about["job"], about["name"]])).to_dicts():
            _tell(history, row, "Its end")


def _tell(history: History, row: Row, subject: Part) -> None:
    words = f": {outlook(row, history.now, ui.timezone())}. Based on {row['basis']}."
    if row["at_risk"]:
        ui.notice(subject, words, tone="warning")
    else:
        ui.say(subject, words)
