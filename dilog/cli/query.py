"""What all queries share: sources, filters, output formats and exit codes."""

import io
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dilog.cli.reading_options import READING
from dilog.cli.terminal import INPUT_LOST, print_table, progress_bar, report_problems, room, warn
from dilog.model.moments import zone
from dilog.settings import Settings
from dilog.wording.words import counted

if TYPE_CHECKING:
    import polars as pl

    from dilog.history import History

FORMATS = ("table", "csv", "json", "parquet")
_TABLE_ROWS = 50
_NOT_WRITTEN = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ods", ".pptx", ".png", ".zip", ".gz")

STORE = [
    click.Option(
        ["--store"], metavar="DIR", help="The store. [default: DILOG_STORE, the setting, ./.dilog]"
    ),
    click.Option(
        ["--settings"], metavar="FILE", help="Settings. [default: DILOG_SETTINGS, ./dilog.toml]"
    ),
]
FILTERS = [
    click.Option(
        ["--since"],
        metavar="TIME",
        help="From this time: 7d, yesterday, last-month, 2026-03, 2026-03-01 or an ISO time.",
    ),
    click.Option(
        ["--until"], metavar="TIME", help="Up to this time; a day, week or month is included."
    ),
    click.Option(
        ["--job"],
        multiple=True,
        metavar="NAME",
        help="Only this job, or those that fit 'stage_*'; may be repeated.",
    ),
    *(
        click.Option(
            [f"--{name}"], multiple=True, metavar="NAME", help=f"Only this {name}; may be repeated."
        )
        for name in ("owner", "status", "system", "workspace", "environment", "application", "item")
    ),
    click.Option(
        ["--search"],
        metavar="WORDS",
        help="Words to find in names, ids, statuses, parameters or errors.",
    ),
    click.Option(["--min-duration"], metavar="LENGTH", help="At least this long: 90s, 10m, 2h."),
    click.Option(["--max-duration"], metavar="LENGTH", help="At most this long."),
]
CLOCK = [
    click.Option(
        ["--now"], metavar="TIME", help="Answer as of this time, or `latest` for the newest record."
    ),
    click.Option(
        ["--display-timezone"], metavar="ZONE", help="The zone to show and type times in."
    ),
]
OUTPUT = [
    click.Option(
        ["--format"],
        type=click.Choice(FORMATS),
        help="[default: by the ending of --output, else table]",
    ),
    click.Option(["--output", "-o"], metavar="FILE", help="Write to this file instead of stdout."),
    click.Option(
        ["--limit"],
        type=click.IntRange(0),
        help=f"At most this many rows; 0 for all. [table: {_TABLE_ROWS}]",
    ),
]


def take(arguments: dict[str, Any], options: Sequence[click.Option]) -> dict[str, Any]:
    """Move the values of these options out of a command's arguments."""
    return {str(option.name): arguments.pop(str(option.name), None) for option in options}


def refuse_ending(output: str | None, instead: str) -> None:
    """A text file named `.pdf` or `.xlsx` opens for nobody that it is sent to."""
    if (ending := Path(output or "").suffix.lower()) in _NOT_WRITTEN:
        raise click.UsageError(f"dilog does not write {ending} files. Use {instead}.")


@dataclass
class Query:
    """A question as it was typed."""

    sources: tuple[str, ...]
    options: dict[str, Any]
    reading: dict[str, Any]
    filters: dict[str, Any]
    needs_lines: bool = False
    needs_all: bool = False
    """Read all history, even with --since: the answer depends on what came before."""

    is_input_lost: bool = field(default=False, init=False)

    @cached_property
    def settings(self) -> Settings:
        """dilog.toml, with what the command line overrides."""
        settings = Settings.load(self.options["settings"])
        zone = self.options["display_timezone"]
        return (
            Settings({**settings.values, "display_timezone": zone}, settings.path)
            if zone
            else settings
        )

    @property
    def timezone(self) -> str:
        """The zone to show times in."""
        return self.settings.display_timezone

    @property
    def folder(self) -> Path:
        """The store's folder, which keeps people's decisions about SOURCEs too."""
        return self.settings.store_path(self.options["store"])

    @property
    def format(self) -> str:
        """One of FORMATS."""
        ending = Path(self.options["output"] or "").suffix.lower().removeprefix(".")
        return str(self.options["format"] or (ending if ending in FORMATS else "table"))

    @cached_property
    def history(self) -> "History":
        """The filtered history. Problems in the SOURCEs are reported on the way."""
        history = self.unfiltered()
        history.store = self.folder
        if self.sources:
            from dilog.wording.readings import readings_told

            for line in readings_told(history.tables.accounts.filter("is_worked_out").collect()):
                warn(line)
            self.is_input_lost = report_problems(history.problems())
        if self.options["now"]:
            history = history.at(self.options["now"])
        return history.filter(**{name: value for name, value in self.filters.items() if value})

    def unfiltered(self, *, allow_empty: bool = False) -> "History":
        """Read the SOURCEs, or open the store."""
        from dilog.ingest.store import Store

        store = Store(self.options["store"], settings=self.settings)
        if not self.sources:
            return store.history()
        from dilog.ingest.scan import scan

        since = None if self.needs_all or self.options["now"] else self.filters["since"]
        with progress_bar("Reading") as progress:
            return scan(
                *self.sources,
                since=since,
                settings=self.settings,
                saved_mappings=store.saved_mappings(),
                logs=self.needs_lines,
                allow_empty=allow_empty,
                progress=progress,
                **self.reading,
            )

    def show(
        self,
        rows: "pl.DataFrame | pl.LazyFrame",
        columns: Sequence[str] | None = None,
        *,
        empty: str = "Nothing matches.",
        keep: Sequence[str] = (),
    ) -> None:
        """Write a result in the chosen format. A table shows `columns`, and drops `keep` last."""
        import polars as pl

        limit = self.options["limit"]
        if self.format != "table":
            frame = (rows.lazy().head(limit) if limit else rows.lazy()).collect()
            self._export(frame)
            if frame.is_empty() and (mistake := self._unknown_jobs()):
                warn(mistake)
            return
        limit = _TABLE_ROWS if limit is None and not self.options["output"] else limit
        names = rows.collect_schema().names()
        qualifiers = ("provisional", "no_final_record", "steps_failed", "system", "scope")
        needed = rows.lazy().select(
            name for name in names if name in (*(columns or names), *qualifiers)
        )
        shown, counts = pl.collect_all(
            [needed.head(limit) if limit else needed, needed.select(pl.len())]
        )
        if shown.is_empty():
            warn(self._unknown_jobs() or empty + self._too_recent())
            return
        is_cut = print_table(self.with_typable_ids(shown), columns, self.timezone, keep)
        if counts.item() > shown.height:
            warn(
                f"Showing {shown.height:,} of {counted(counts.item(), 'row')}; --limit 0 shows all."
            )
        if is_cut:
            warn("Long values are cut short; a pipe, --format csv or json has them whole.")

    def with_typable_ids(self, rows: "pl.DataFrame") -> "pl.DataFrame":
        """Rows with ids that every command takes, and that are short where room is."""
        from dilog.history.lookups import with_typable_ids

        if not any(name.endswith(("run_id", "cause_id")) for name in rows.columns):
            return rows  # there may be no history to ask
        return with_typable_ids(self.history, rows, short=room() is not None)

    def _unknown_jobs(self) -> str:
        """What to say instead of a calm "No failures", if a --job means no job at all."""
        from dilog.history.lookups import unknown_jobs

        names = unknown_jobs(self.history) if self.filters.get("job") else []
        return f"No job matches {' or '.join(map(repr, names))}." if names else ""

    def _too_recent(self) -> str:
        """What to add to a calm "No failures", if the logs end before --since."""
        if not (self.filters.get("since") and (since := self.history.filters.since)):
            return ""
        newest = self.history.newest_record_at()
        if newest is None and self.sources:  # older files were not even opened
            return " The logs have nothing that recent. For an old export, add --now latest."
        if newest is None or newest >= since:
            return ""
        when = f"{newest.astimezone(zone(self.timezone)):%Y-%m-%d %H:%M} {self.timezone}"
        return f" The newest record is from {when}. To count back from it, add --now latest."

    def _export(self, frame: "pl.DataFrame") -> None:
        from dilog.wording.exports import exported

        if self.options["output"]:
            Path(self.options["output"]).write_bytes(exported(frame, self.format))
        elif self.format == "parquet" and sys.stdout.isatty():
            raise click.UsageError("Parquet is not for a terminal: add --output FILE.")
        else:
            click.echo(exported(frame, self.format), nl=False)


def query(
    name: str | None = None, *, needs_lines: bool = False, needs_all: bool = False
) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function of a Query and its own options. It may return an exit code."""

    def make(answer: Callable[..., int | None]) -> click.Command:
        @wraps(answer)
        def run(sources: tuple[str, ...], **arguments: Any) -> None:
            shared = take(arguments, [*STORE, *CLOCK, *OUTPUT])
            refuse_ending(shared["output"], ".csv, .json, .parquet or .txt")
            asked = Query(
                sources,
                shared,
                take(arguments, READING),
                take(arguments, FILTERS),
                needs_lines,
                needs_all,
            )
            if shared["output"] and asked.format == "table":
                with redirect_stdout(io.StringIO()) as text:
                    code = answer(asked, **arguments)
                Path(shared["output"]).write_text(text.getvalue(), encoding="utf-8")
            else:
                code = answer(asked, **arguments)
            sys.exit(code or (INPUT_LOST if asked.is_input_lost else 0))

        command = click.command(name)(run)
        command.params += [
            click.Argument(["sources"], nargs=-1, metavar="[SOURCE]..."),
            *FILTERS,
            *CLOCK,
            *OUTPUT,
            *READING,
            *STORE,
        ]
        return command

    return make
