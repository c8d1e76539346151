"""The command that says what needs attention now."""

from shlex import quote
from typing import TYPE_CHECKING

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import (
    COULD_NOT_RUN,
    FOUND_SOMETHING,
    INPUT_LOST,
    progress_bar,
    report_problems,
    room,
    say,
    warn,
    wrapped,
)
from dilog.model.errors import DilogError
from dilog.wording.words import counted

if TYPE_CHECKING:
    import polars as pl

    from dilog.alerts import Sent
    from dilog.history import History, Verdict

_COLOURS = {"info": None, "warning": "yellow", "critical": "red"}
_OFFERS = {
    "retire": "If that is meant: dilog retire {}",
    "accept": "If this is normal now: dilog accept {}",
}
_OF_A_RUN = ("failing", "hidden failure", "cancelled", "running long", "no final record")
_SHOWN, _ALSO_SHOWN, _INDENT = 50, 3, 22


@query(needs_all=True)
@click.option(
    "--fail-on",
    type=click.Choice([*_COLOURS, "never"]),
    help="Exit 1 for a finding of this severity or worse. [default: the setting, warning]",
)
@click.option("--refresh", is_flag=True, help="Load what is new into the store first.")
@click.option("--all", "set_aside", is_flag=True, help="Also list what is acknowledged.")
@click.option("--no-alerts", is_flag=True, help="Notify nobody, and remember nothing.")
@click.option("--test-alerts", is_flag=True, help="Only send a test message to each target.")
def check(
    asked: Query,
    fail_on: str | None,
    refresh: bool,
    set_aside: bool,
    no_alerts: bool,
    test_alerts: bool,
) -> int:
    """Say what needs attention now. Exit 1 if anything does, else 3 if not all could be judged.

    If dilog.toml has [alerts], notify each owner's targets of what is new and what has recovered.
    """
    import polars as pl

    from dilog.alerts import Alerts
    from dilog.settings.expectations import thresholds

    alerts, fail_on = Alerts(asked.settings), fail_on or thresholds(asked.settings).fail_on
    if test_alerts:
        return 0 if _report(alerts.test()) else COULD_NOT_RUN
    history = _refreshed(asked) if refresh else asked.history
    asked.is_input_lost = False  # the verdict says whether that still matters
    verdict = history.verdict()
    try:
        if asked.format == "table":
            aside = verdict.acknowledged if set_aside else verdict.acknowledged.clear()
            _print(pl.concat([verdict.doubts, verdict.findings, aside]), verdict, asked)
        else:
            asked.show(history.check(set_aside=set_aside))
            for sentence in verdict.doubts["sentence"]:
                warn(sentence)
    finally:  # a closed pipe or a full disk must not cost the alerts
        if not no_alerts:
            _report(alerts.send(history))
    if fail_on == "never":
        return 0
    if verdict.reaches(fail_on):
        return FOUND_SOMETHING
    return INPUT_LOST if verdict.doubts.height or verdict.state == "cannot tell" else 0


def _refreshed(asked: Query) -> "History":
    """Load, and go on whatever comes of it: logs that cannot be fetched are a reason to alert."""
    from dilog.ingest.store import Store

    store, sources = Store(asked.options["store"], settings=asked.settings), asked.sources
    asked.sources = ()
    try:
        with progress_bar("Loading") as progress:
            report = store.load(*sources, refresh=True, progress=progress, **asked.reading)
    except (DilogError, OSError) as error:
        if not store.exists():
            raise
        return asked.history.after_failed_refresh(str(error))
    report_problems(report.problems)
    warn(str(report))
    return asked.history


def _report(sent: "Sent") -> bool:
    if sent.count:
        warn(f"Sent {counted(sent.count, 'notification')}.")
    for problem in sent.problems:
        warn(f"Alerts: {problem}")
    return not sent.problems


def _print(findings: "pl.DataFrame", verdict: "Verdict", asked: Query) -> None:
    """Whole sentences, wrapped: a table would cut them short."""
    from dilog.history import DOUBTS
    from dilog.wording.display import readable

    limit = asked.options["limit"]
    limit = _SHOWN if limit is None and not asked.options["output"] else limit
    shown = findings.head(limit) if limit else findings
    if shown["kind"].is_in(_OF_A_RUN).any():
        shown = asked.with_typable_ids(shown)
    ends = readable(shown.select("set_aside_until"), asked.timezone).to_series()
    for row, end in zip(shown.to_dicts(), ends, strict=True):
        more, key = len(row["also"]) - _ALSO_SHOWN, row["finding_id"]
        who = f" by {row['set_aside_by']}" if row["set_aside_by"] else ""
        lines = [
            row["sentence"],
            *([f"Owner: {row['owner']}"] if row["owner"] else []),
            *(f"Also: {sentence}" for sentence in row["also"][:_ALSO_SHOWN]),
            *([f"And {more:,} more."] if more > 0 else []),
            *([f"Since it was acknowledged, it is {row['returned']}."] if row["returned"] else []),
            *(
                [f"Acknowledged{who} until {end} {asked.timezone}. {row['note'] or ''}"]
                if end
                else []
            ),
            *(
                [f"The run: dilog show {quote(row['run_id'])}"]
                if row["run_id"] and row["kind"] in _OF_A_RUN
                else []
            ),
            *([_OFFERS[row["offers"]].format(key)] if row["offers"] else []),
        ]
        word = "unknown" if row["kind"] in DOUBTS else row["severity"]
        text = ("\n" + " " * _INDENT).join(part for line in lines for part in _wrapped(line))
        click.echo(f"{click.style(word.ljust(8), fg=_COLOURS.get(word), bold=True)}  {key}  {text}")
    if shown.height < findings.height:
        warn(f"Showing {shown.height:,} of {findings.height:,} findings; --limit 0 shows all.")
    say("\n" * bool(shown.height) + str(verdict))


def _wrapped(line: str) -> list[str]:
    width = room()
    return wrapped(" ".join(line.split()), width and width - _INDENT)


COMMANDS = [check]
