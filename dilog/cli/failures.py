"""Commands for what failed."""

from typing import TYPE_CHECKING

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import print_fields, print_table, say, warn

if TYPE_CHECKING:
    import polars as pl

_NONE = "No failures match."
_BY = ("cause", "job", "step", "item", "code", "field", "hour", "day", "outcome")
_CAUSES = (
    "cause_id",
    "failures",
    "jobs",
    "still_failing",
    "trend",
    "last_at",
    "lost_s",
    "code",
    "cause",
)
_EACH = (
    "failed_at",
    "workspace",
    "job",
    "step",
    "item",
    "outcome",
    "run_id",
    "cause_id",
    "code",
    "error",
)
_JOBS_SHOWN = 20


@query(needs_all=True)
@click.option("--each", is_flag=True, help="A row per failure, with its cause and outcome.")
@click.option("--by", type=click.Choice(_BY), help="What to group by. [default: cause]")
@click.option("--cause", metavar="CAUSE_ID", help="Only this cause; the start of its id is enough.")
def failures(asked: Query, each: bool, by: str | None, cause: str | None) -> None:
    """Group failures by cause, with those that need attention first."""
    found = asked.history.failures(each=each, by=by, cause=cause)
    if each:
        asked.show(found, _EACH, empty=_NONE)
    elif by not in (None, "cause"):
        if by in ("hour", "day") and asked.format == "table":
            warn(f"{str(by).capitalize()}s are in {asked.timezone}.")
        asked.show(found, [name for name in found.columns if name != "cause_id"], empty=_NONE)
    elif cause is not None and asked.format == "table" and found.height:
        _print_cause(asked, found)
    else:
        asked.show(found, _CAUSES, empty=_NONE, keep=["failures", "still_failing"])


def _print_cause(asked: Query, cause: "pl.DataFrame") -> None:
    fields = [name for name in cause.columns if name not in ("job_names", "root_run_id", "is_new")]
    print_fields(cause, asked.timezone, fields)
    steps = asked.history.failures(by="step", cause=cause["cause_id"][0])
    say()
    columns = ["workspace", "job", "step", "failures", "still_failing", "lost_s", "last_at"]
    print_table(steps.head(_JOBS_SHOWN), columns, asked.timezone)
    if steps.height > _JOBS_SHOWN:
        warn(f"Showing {_JOBS_SHOWN} of {steps.height:,} steps; --by step shows more.")


@query(needs_all=True)
@click.option("--each", is_flag=True, help="A row per outage, not only each job's latest.")
@click.option("--totals", is_flag=True, help="One row: active, failed and resolved pipelines.")
def outcomes(asked: Query, each: bool, totals: bool) -> None:
    """List the jobs that failed: which still fail, and how fast the others recovered."""
    from dilog.history.failures import pipelines_in_words

    if each and totals:
        raise click.UsageError("Choose --each or --totals, not both.")
    history = asked.history
    if totals:
        asked.show(history.pipelines())
        return
    if asked.format == "table":
        say(pipelines_in_words(history) + "\n")
    columns = ["workspace", "job", "item", "outcome", "failed_runs", "first_failed_at", "recover_s"]
    found = history.outages() if each else history.outcomes()
    asked.show(found, [*columns, "failed_step", "code", "error"], empty=_NONE)


@query(needs_all=True)
def bursts(asked: Query) -> None:
    """List the times when several jobs began to fail together."""
    columns = ["started_at", "jobs", "failures", "jobs_still_failing", "recovered_at", "job_names"]
    asked.show(asked.history.bursts(), [*columns, "code", "cause"], empty="No bursts.")


@query(needs_all=True)
def trouble(asked: Query) -> None:
    """List hidden trouble: retries, successes over failed steps, lost and overlong runs."""
    columns = ["trouble", "workspace", "job", "step", "item", "is_current", "trend", "last_at"]
    asked.show(asked.history.trouble(), [*columns, "detail"], empty="No hidden trouble.")


COMMANDS = [failures, outcomes, bursts, trouble]
