"""The command that shows how a file is read."""

import sys
from typing import TYPE_CHECKING, Any

import click

from dilog.cli.query import STORE, take
from dilog.cli.reading_options import READING
from dilog.cli.terminal import COULD_NOT_RUN, INPUT_LOST, print_table, report_problems, say, warn
from dilog.model.errors import DilogError
from dilog.settings import Settings
from dilog.wording.words import counted, listed

if TYPE_CHECKING:
    from dilog.history import History

_FILES_SHOWN, _RUNS_SHOWN = 10, 5
_RUN_COLUMNS = (
    *("started_at", "workspace", "job", "step", "status", "duration_s"),
    *("rows_read", "rows_written", "error_message"),
)


@click.command(params=[*READING, *STORE])
@click.argument("location", metavar="FILE")
def inspect(location: str, **arguments: Any) -> None:
    """Show how a file is read, column by column, and the mapping with which to correct that."""
    from dilog.ingest import inspection
    from dilog.ingest.scan import scan
    from dilog.ingest.source_options import as_source
    from dilog.ingest.store import Store

    given = take(arguments, STORE)
    settings = Settings.load(given["settings"])
    saved = Store(given["store"], settings=settings).saved_mappings()
    source = as_source(location, settings, **arguments)
    history = scan(source, settings=settings, saved_mappings=saved, allow_empty=True, logs=False)
    accounts = history.tables.accounts.drop_nulls("records").sort("file").collect()
    problems = history.problems()
    if accounts.is_empty() and problems.is_empty():
        raise DilogError(f"{location}: there are no files there.")
    for number, account in enumerate(accounts.head(_FILES_SHOWN).to_dicts()):
        if number:
            say()
        _print_file(history, account)
    if (more := accounts.height - _FILES_SHOWN) > 0:
        warn(f"... and {counted(more, 'more file')}. Name one to see it.")
    is_input_lost = report_problems(problems)
    if accounts.is_empty():
        files = list(source.files())
        if len(files) == 1 and (mapping := inspection.proposed(files[0])):
            say(
                f"# If it is a run log, complete this and add it to dilog.toml:\n{mapping}",
                wrap=False,
            )
        sys.exit(COULD_NOT_RUN)
    sys.exit(INPUT_LOST if is_input_lost else 0)


def _print_file(history: "History", account: dict[str, Any]) -> None:
    from dilog.ingest import inspection, uploads
    from dilog.wording.accounts import of_file
    from dilog.wording.readings import headers_by_role, reading

    file, zone = account["file"], history.settings.display_timezone
    runs = inspection.runs_of(history, file)
    say(of_file(account))
    found = uploads.with_titles(history.files().filter(file=file))
    for (title,), kinds in found.group_by("format", maintain_order=True):
        counts = [counted(records, kind) for kind, records in kinds["kind", "records"].rows()]
        say(f"Format: {title}." if account["roles"] else f"Format: {title}, with {listed(counts)}.")
    if account["roles"]:
        sentence = reading(headers_by_role(account["roles"]))
        say(f"{sentence[0].upper()}{sentence[1:]}\n")
        print_table(inspection.columns(account["roles"], runs, zone))
    if (first := inspection.oldest(runs, _RUNS_SHOWN)).height:
        say()
        print_table(inspection.statuses(runs))
        say("\nThe first runs")
        print_table(first, _RUN_COLUMNS, zone)
    if account["mapping"]:
        say("\n# To confirm or correct this reading, edit this and add it to dilog.toml:")
        say(inspection.to_paste(account["mapping"], runs).rstrip(), wrap=False)


COMMANDS = [inspect]
