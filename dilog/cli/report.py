"""The command that writes the report."""

import sys
from pathlib import Path
from typing import Any

import click

from dilog.cli.query import CLOCK, FILTERS, STORE, Query, refuse_ending, take
from dilog.cli.reading_options import READING
from dilog.cli.terminal import INPUT_LOST, say

# A report on only the failed or the long runs would show false rates.
_FILTERS = [
    option
    for option in FILTERS
    if option.name not in ("status", "search", "min_duration", "max_duration")
]


@click.command(params=[*_FILTERS, *CLOCK, *READING, *STORE])
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "markdown", "md"]),
    help="[default: html for an --output that does not end in .md, else markdown]",
)
@click.option("--output", "-o", metavar="FILE", help="Write to this file instead of stdout.")
def report(
    sources: tuple[str, ...], form: str | None, output: str | None, **arguments: Any
) -> None:
    """Write a report on the last week, or from --since to --until, to mail or attach."""
    refuse_ending(output, ".html, which a browser can print, or .md")
    asked = Query(
        sources,
        take(arguments, [*STORE, *CLOCK]),
        take(arguments, READING),
        arguments,
        needs_all=True,
    )
    is_html = (
        form == "html"
        if form
        else Path(output or "-.md").suffix.lower() not in (".md", ".markdown", ".txt")
    )
    text = asked.history.report("html" if is_html else "markdown")
    if output:
        Path(output).write_text(text, encoding="utf-8")
    else:
        say(text.rstrip("\n"), wrap=False)
    sys.exit(INPUT_LOST if asked.is_input_lost else 0)


COMMANDS = [report]
