"""Commands for what is late or incomplete."""

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import warn
from dilog.wording.words import counted, duration

_JOB = ("workspace", "job")
_SERIES = (*_JOB, "step", "item")


def _only_one(**flags: bool) -> None:
    if len(given := [f"--{name}" for name, is_on in flags.items() if is_on]) > 1:
        raise click.UsageError(f"Choose one of {' and '.join(given)}.")


@query(needs_all=True)
@click.option("--each", is_flag=True, help="A row per expected run.")
@click.option("--late", is_flag=True, help="A row per late start and missed run.")
@click.option(
    "--tables", is_flag=True, help="A row per target table: its last load, and if it is stale."
)
@click.option("--breaches", is_flag=True, help="A row per broken promise, with its cause.")
@click.option("--activity", is_flag=True, help="A row per workspace: when it was last heard from.")
def timeliness(
    asked: Query, each: bool, late: bool, tables: bool, breaches: bool, activity: bool
) -> None:
    """List each job's schedule, whether it keeps to it, and its next expected run."""
    _only_one(each=each, late=late, tables=tables, breaches=breaches, activity=activity)
    history = asked.history
    if each or late:
        columns = ["due_at", *_JOB, "outcome", "started_at", "delay_s", "run_id"]
        empty = "No run was late or missed." if late else "No job keeps a schedule."
        asked.show(history.expected_runs(odd=late), columns, empty=empty, keep=["delay_s"])
    elif tables:
        columns = ["table", "verdict", "last_loaded_at", "age_s", "due_at", "reason", "max_age_s"]
        columns += [*_JOB, "owner"]
        asked.show(history.freshness(), columns, empty="No run names a target table.")
    elif breaches:
        _show_breaches(asked, "Nothing in [[expect]] was broken.")
    elif activity:
        asked.show(history.activity())
        return
    else:
        columns = [*_JOB, "verdict", "schedule", "last_run_at", "next_expected_at", "overdue_s"]
        counts = ["late_starts", "missed_runs", "missed_deadlines"]
        asked.show(
            history.timeliness(),
            [*columns, *counts],
            empty="No jobs match.",
            keep=["schedule", "overdue_s"],
        )
    quiet = history.activity().filter("is_quiet")
    if quiet.height:
        silence = duration(min(quiet["silence_s"]))
        warn(
            f"No data for {silence} from {counted(quiet.height, 'workspace')}; --activity lists "
            "them. For an old export, add --now latest."
        )


@query(needs_all=True)
@click.option("--each", "--breaches", is_flag=True, help="A row per breach, with its cause.")
def sla(asked: Query, each: bool) -> None:
    """Show how often each job and table kept what [[expect]] promises of it."""
    history = asked.history
    found = history.sla()
    none = (
        'No promise matches. Declare one in dilog.toml: [[expect]] with job and deadline = "06:00".'
    )
    if each:
        is_known = (found["verdict"] != "unknown").any()
        empty = "No promise was broken." if is_known else "Nothing was due or measured."
        _show_breaches(asked, empty if found.height else none)
        return
    columns = [*_JOB, "table", "target", "attainment", "breaches", "turns", "verdict"]
    asked.show(found, [*columns, "last_cause", "last_breach_at", "note"], empty=none)
    if asked.format == "table" and found["breaches"].sum():
        warn("--each lists every breach with its cause.")


def _show_breaches(asked: Query, empty: str) -> None:
    columns = ["broken_at", *_JOB, "table", "breach", "cause", "why", "detail"]
    asked.show(asked.history.breaches(), columns, empty=empty)


@query(needs_all=True)
@click.option("--each", is_flag=True, help="A row per load, beside its usual volume.")
@click.option("--short", is_flag=True, help="A row per load that was empty, low or lost rows.")
@click.option("--missing", is_flag=True, help="A row per run whose loop left out items.")
def completeness(asked: Query, each: bool, short: bool, missing: bool) -> None:
    """List rows read, written and rejected for each asset, and whether its last load was whole."""
    _only_one(each=each, short=short, missing=missing)
    history, no_rows = asked.history, "No run that matches reports rows."
    if missing:
        columns = ["started_at", *_SERIES[:3], "detail"]
        asked.show(history.missing_items(), columns, empty="No loop left out an item.")
    elif each or short:
        columns = ["loaded_at", *_SERIES, "verdict", "rows_read", "rows_written", "usual_rows"]
        empty = "No load fell short." if short else no_rows
        asked.show(
            history.loads(short=short), [*columns, "detail"], empty=empty, keep=["rows_written"]
        )
    else:
        columns = [*_SERIES, "verdict", "last_rows", "usual_rows", "loads", "written_rate"]
        shares = ["rejected_rate", "null_rate", "transformed_rate"]
        asked.show(history.completeness(), [*columns, *shares], empty=no_rows, keep=["last_rows"])
        for row in history.missing_items().filter("is_latest").head(10).to_dicts():
            warn(f"{row['job']}, step {row['step']}: {row['detail']}")


COMMANDS = [timeliness, sla, completeness]
