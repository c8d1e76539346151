"""Commands for the store."""

import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from dilog.cli.query import STORE, take
from dilog.cli.reading_options import READING
from dilog.cli.terminal import (
    COULD_NOT_RUN,
    INPUT_LOST,
    print_fields,
    print_table,
    progress_bar,
    report_problems,
    say,
    warn,
)
from dilog.model.errors import DilogError, NothingThereError
from dilog.model.moments import seconds
from dilog.settings import Settings
from dilog.wording.words import counted

if TYPE_CHECKING:
    from dilog.ingest.load import LoadReport
    from dilog.ingest.store import Confirm, Removal, Store

_FILES_SHOWN = 10


def open_store(arguments: dict[str, Any]) -> "Store":
    """The store that the STORE options name. Takes them out of `arguments`."""
    from dilog.ingest.store import Store

    given = take(arguments, STORE)
    return Store(
        given["store"],
        settings=Settings.load(given["settings"]),
        on_wait=lambda: warn("Waiting for another dilog to finish writing to the store."),
    )


def report_load(report: "LoadReport") -> int:
    """Say what a load did, and return its exit code."""
    import polars as pl

    from dilog.wording.accounts import told
    from dilog.wording.readings import readings_told

    files = [*report.accounts["file"], *report.problems["file"]]
    start = os.path.commonprefix(files)  # noqa: RUF071 (they may be URLs)
    folder = re.match(r".*[^:/\\][/\\]", start)
    name = pl.col("file").str.strip_prefix(folder[0] if folder else "")
    # An error keeps its whole path, to open the file by.
    where = pl.when(severity="error").then("file").otherwise(name)
    is_input_lost = report_problems(report.problems.with_columns(where))
    accounts = report.accounts.with_columns(name)
    for sentence in (str(report), *told(accounts), *readings_told(accounts)):
        say(sentence)
    return INPUT_LOST if is_input_lost else 0


@click.command(params=[*READING, *STORE])
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--since", metavar="TIME", help="Skip logs whose names say that they are older.")
@click.option("--full", is_flag=True, help="Compare the content of every file and row.")
@click.option("--cluster", metavar="ADDRESS", help="Fetch, parse and fold on this Dask scheduler.")
@click.option("--watch", is_flag=True, help="Keep loading what arrives.")
@click.option(
    "--every", default="60s", show_default=True, metavar="LENGTH", help="How often --watch looks."
)
@click.option("--timeout", metavar="LENGTH", help="Stop watching after this long.")
def load(
    sources: tuple[str, ...], watch: bool, every: str, timeout: str | None, **arguments: Any
) -> None:
    """Add new and changed files to the store. With no SOURCE, refresh those given before."""
    store = open_store(arguments)
    pause, deadline = seconds(every), time.monotonic() + (seconds(timeout) if timeout else 1e18)

    def once(*, refresh: bool) -> "LoadReport":
        with progress_bar("Loading") as progress:
            return store.load(*sources, refresh=refresh, progress=progress, **arguments)

    try:
        report = once(refresh=False)
    except NothingThereError:
        if not watch:
            raise
        report = once(refresh=True)  # it may yet appear
    if sources and not watch and report.found_nothing:
        from dilog.ingest.scan import nothing_read

        raise DilogError(nothing_read(report.problems))
    report_load(report)
    if report.load:
        held = store.status()
        steps = f" and {counted(held.steps, 'step')}" if held.steps else ""
        say(f"The store now has {counted(held.runs, 'run')}{steps}.")
    is_damaged = report.is_damaged
    while watch and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        report, before = once(refresh=True), report
        is_damaged |= report.is_damaged
        if report.load or not (
            report.problems.is_empty() or report.problems.equals(before.problems)
        ):
            report_load(report)
    # What could not be fetched is tried each time, so only the last try counts.
    sys.exit(INPUT_LOST if is_damaged or "error" in report.problems["severity"] else 0)


@click.group()
def store() -> None:
    """Look at the store, and clean it up."""


@store.command(params=[*STORE])
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def status(form: str, **arguments: Any) -> None:
    """Say what the store holds: runs, sources, recent loads and failed attempts."""
    import orjson
    import polars as pl

    opened = open_store(arguments)
    facts, zone = (
        asdict(opened.status()) | {"path": str(opened.path)},
        opened.settings.display_timezone,
    )
    loads, attempts = opened.loads(), opened.attempts()
    if form == "json":
        click.echo(
            orjson.dumps(facts | {"loads": loads.to_dicts(), "attempts": attempts.to_dicts()})
        )
        return
    print_fields(pl.DataFrame([facts | {"sources": "\n".join(facts["sources"])}]), zone)
    for title, rows in (
        ("Latest loads", loads.drop("is_intake")),
        ("Latest failed attempts", attempts.drop("source")),
    ):
        if rows.height:
            say(f"\n{title}")
            print_table(rows.head(10), timezone=zone)


@store.command(params=[*STORE])
def verify(**arguments: Any) -> None:
    """Check every file of the store, and the run table against the observations."""
    faults = open_store(arguments).verify()
    say("\n".join(faults) or "The store is whole.")
    if faults:
        warn("Restore the store from a backup, or `dilog store reset` it and load again.")
        sys.exit(COULD_NOT_RUN)


def _cleanup(remove: Callable[..., "Removal | None"]) -> click.Command:
    """A command that shows what `remove` would take, and asks first."""

    @wraps(remove)
    def run(yes: bool, dry_run: bool, **arguments: Any) -> None:
        def confirm(removal: "Removal") -> bool:
            say(f"{'Would remove' if dry_run else 'Removing'} {removal}")
            for file in removal.files[:_FILES_SHOWN]:
                say(f"  {file}")
            if len(removal.files) > _FILES_SHOWN:
                say(f"  ... and {len(removal.files) - _FILES_SHOWN:,} more")
            for source in removal.sources:
                say(f"No longer refreshed: {source}")
            try:
                return not dry_run and (yes or click.confirm("Go ahead?", err=True))
            except click.Abort:
                return False

        if remove(open_store(arguments), confirm, **arguments):
            say("Done.")
        elif not dry_run:
            raise DilogError("Nothing was removed. To go ahead without being asked, add --yes.")

    command = store.command()(run)
    command.params += [
        click.Option(["--yes", "-y"], is_flag=True, help="Do not ask."),
        click.Option(["--dry-run"], is_flag=True, help="Only show what would be removed."),
        *STORE,
    ]
    return command


_GRACE = click.option(
    "--grace/--no-grace",
    default=True,
    help="Keep superseded files on disk for a day, for open notebooks, or delete them at once.",
)


@_cleanup
@_GRACE
def undo(opened: "Store", confirm: "Confirm", grace: bool) -> "Removal | None":
    """Remove the last load."""
    return opened.undo(confirm=confirm, grace=grace)


@_cleanup
@click.argument("what", metavar="LOAD|FILE|SOURCE")
@click.option("--keep-runs", is_flag=True, help="Only stop refreshing this source.")
@_GRACE
def forget(opened: "Store", confirm: "Confirm", what: str, **how: bool) -> "Removal | None":
    """Remove a load (by number), a file or a source, as if it had never been loaded."""
    return opened.forget(int(what) if what.isdecimal() else what, confirm=confirm, **how)


@_cleanup
@click.option("--before", required=True, metavar="TIME", help="90d, 2026-03-01 or an ISO time.")
@_GRACE
def purge(opened: "Store", confirm: "Confirm", before: str, grace: bool) -> "Removal | None":
    """Remove old log lines, and keep the runs."""
    return opened.purge(before, confirm=confirm, grace=grace)


@_cleanup
def reset(opened: "Store", confirm: "Confirm") -> "Removal | None":
    """Remove everything from the store."""
    return opened.reset(confirm=confirm)


COMMANDS = [load, store]
