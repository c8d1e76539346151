"""Commands for what ran."""

from typing import TYPE_CHECKING

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import INPUT_LOST, print_fields, print_pairs, print_table, say, warn
from dilog.wording.words import counted

if TYPE_CHECKING:
    import polars as pl

_NO_RUNS = "No runs match."
_RUN_FIELDS = (
    *("job", "step", "item", "run_id", "run_name", "kind", "system", "workspace", "application"),
    *(
        "owner",
        "status",
        "trigger",
        "rerun_of",
        "parent_run_id",
        "started_at",
        "ended_at",
        "duration_s",
    ),
    *("work_s", "queue_s", "rows_read", "rows_written", "rows_inserted", "rows_updated"),
    *("rows_deleted", "rows_rejected", "bytes_read", "bytes_written", "source", "target"),
    *("cost", "cost_unit", "failed_step", "error_code", "error_message", "note", "file"),
)


@query()
@click.option("--steps", is_flag=True, help="Include steps, at every depth.")
def runs(asked: Query, steps: bool) -> None:
    """List runs, newest first."""
    columns = [
        "started_at",
        "workspace",
        "job",
        "step",
        "item",
        "status",
        "duration_s",
        "rows_written",
    ]
    found = asked.history.runs(steps=steps, lazy=True)
    if asked.format == "table":
        import polars as pl  # `--help` needs no Polars

        warning = pl.when(pl.col("source_status") == "warn").then("Warning: " + pl.col("note"))
        found = found.with_columns(error_message=pl.coalesce("error_message", warning))
    asked.show(found, [*columns, "run_id", "error_message"], empty=_NO_RUNS, keep=["duration_s"])


@query()
@click.argument("run_id")
def show(asked: Query, run_id: str) -> None:
    """Show one run: its figures, steps, parameters and error. A short id is enough."""
    tree = asked.history.run(run_id)
    if asked.format != "table":
        asked.show(tree)
        return
    print_fields(tree, asked.timezone, _RUN_FIELDS)
    if tree.height > 1:
        say("\nSteps")
        _print_steps(tree, asked.timezone)
    for name in ("parameters", "outputs", "attributes"):
        if values := tree[name][0]:
            say(f"\n{name.capitalize()}")
            print_pairs({key: value or "" for key, value in values.items()})


def _print_steps(tree: "pl.DataFrame", timezone: str) -> None:
    import polars as pl

    indent = pl.lit("  ").repeat_by(pl.col("depth") - tree["depth"][0] - 1).list.join("")
    steps = tree.slice(1).with_columns(
        step=indent + pl.col("name").fill_null("(unnamed)"),
        attempt=pl.when(pl.col("attempt") > 1).then("attempt"),
        error_message=pl.when("is_fault").then("error_message"),
    )
    columns = (
        "step",
        "item",
        "attempt",
        "status",
        "started_at",
        "duration_s",
        "rows_written",
        "error_message",
    )
    print_table(steps, columns, timezone, keep=["duration_s"])


@query(needs_lines=True)
@click.option("--run", "run_id", metavar="RUN_ID", help="Only the lines of this run and its steps.")
@click.option("--level", metavar="LEVEL", help="Only this level: INFO, WARN, or ERROR and worse.")
def logs(asked: Query, run_id: str | None, level: str | None) -> None:
    """List log lines, oldest first."""
    lines = asked.history.logs(run_id, level=level)
    asked.show(lines, ["time", "level", "job", "step", "message"], empty="No log lines match.")


@query()
def jobs(asked: Query) -> None:
    """List jobs, with their success rate and usual duration."""
    columns = ["system", "workspace", "job", "runs", "failed", "success_rate", "median_duration_s"]
    found = asked.history.jobs()
    asked.show(
        found,
        [*columns, "last_status", "last_run_at", "called_by", "owner"],
        empty=_NO_RUNS,
        keep=["runs", "failed"],
    )


@query()
def summary(asked: Query) -> None:
    """Count runs, outcomes, time and volume."""
    totals = asked.history.summary()
    if asked.format != "table":
        asked.show(totals)
        return
    rare = (
        "cancelled",
        "skipped",
        "unknown",
        "reruns",
        "successes_only",
        "succeeded_over_failed_steps",
    )
    print_fields(totals.drop(name for name in rare if not totals[name][0]), asked.timezone)
    if totals["successes_only"][0]:
        say("\nRuns from logs that record only successes are left out of the success rate.")
    files = asked.history.files()
    kinds = files.group_by("kind").agg("records").sort("kind")
    read = ", ".join(counted(sum(records), kind) for kind, records in kinds.iter_rows())
    records, names = counted(sum(files["records"]), "record"), files["file"].n_unique()
    say(f"\nRead {records} from {counted(names, 'file')}: {read}.")


@query()
@click.option("--files", is_flag=True, help="Count instead what became of each file's records.")
def problems(asked: Query, *, files: bool) -> int:
    """List the input that could not be read: file, line and reason."""
    from dilog.wording.accounts import told

    history = asked.unfiltered(allow_empty=True)
    found, accounts = history.problems(), history.accounts()
    if files:
        asked.show(accounts, empty="No file has records.")
    else:
        asked.show(found, ["severity", "file", "line", "reason"], empty="No problems.")
        troubled = accounts.join(found, on="file", how="semi", maintain_order="left")
        for sentence in told(troubled if troubled.height else accounts):
            warn(sentence)
    return INPUT_LOST if (found["severity"] == "error").any() else 0


COMMANDS = [runs, show, logs, jobs, summary, problems]
