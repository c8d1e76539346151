"""Writing to a terminal: messages, tables and progress. Log text is never a control sequence."""

import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from time import monotonic
from typing import TYPE_CHECKING

import click

from dilog.wording.words import counted, duration, label, problem

if TYPE_CHECKING:
    import polars as pl

FOUND_SOMETHING, COULD_NOT_RUN, INPUT_LOST = 1, 2, 3

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PROBLEMS_SHOWN, _LEAST_ROOM = 20, 40


def plain(text: str) -> str:
    """Text with its control characters made visible."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def room() -> int | None:
    """The width that results must fit: COLUMNS, or the terminal's. A pipe or a file has none."""
    is_asked = os.environ.get("COLUMNS", "").isdecimal() and not isinstance(sys.stdout, io.StringIO)
    return _width() if is_asked or sys.stdout.isatty() else None


def _width() -> int:
    return max(shutil.get_terminal_size().columns, _LEAST_ROOM)


def wrapped(text: str, width: int | None) -> list[str]:
    """The lines of a text that fit a width, with its control characters made visible."""
    if width is None:
        return plain(text).split("\n")
    from dilog.cli import layout  # imports rich, which `--help` does without

    return layout.wrapped(plain(text), width)


def say(text: str = "", *, wrap: bool = True) -> None:
    """Write a result to stdout. Text that is meant to be copied should not `wrap`."""
    click.echo("\n".join(wrapped(text, room() if wrap else None)))


def warn(text: str) -> None:
    """Write a remark to stderr, with its secrets masked."""
    from dilog.model.secrets import masked_text  # imports Polars, which `--help` does without

    width = _width() if sys.stderr.isatty() and sys.stdout.isatty() else None
    click.echo("\n".join(wrapped(masked_text(text), width)), err=True)


def report_problems(problems: "pl.DataFrame") -> bool:
    """List problems on stderr, the worst first. Returns whether any input was lost."""
    ordered = problems.sort(problems["severity"] == "skipped", "severity", maintain_order=True)
    for row in ordered.head(_PROBLEMS_SHOWN).to_dicts():
        warn(f"{row['severity']}: {problem(row['file'], row['line'], row['reason'])}")
    if (more := problems.height - _PROBLEMS_SHOWN) > 0:
        warn(f"... and {counted(more, 'more problem')}. `dilog problems` lists them all.")
    return bool((problems["severity"] == "error").any())


def print_table(
    frame: "pl.DataFrame",
    columns: Sequence[str] | None = None,
    timezone: str = "UTC",
    keep: Sequence[str] = (),
) -> bool:
    """Print a frame for people, without its empty columns. Returns whether a cell was cut.

    Where `room` is short, `layout.laid_out` says what gives way; columns to `keep` do so last.
    """
    from dilog.cli.layout import Column, laid_out
    from dilog.wording.display import readable

    text = readable(frame, timezone, short=room() is not None)

    def column(name: str) -> Column:
        dtype, title = frame[name].dtype, plain(label(name))
        cells = [*map(plain, text[name].str.replace_all(r"\s*[\t\r\n]\s*", " "))]
        if dtype.to_python() is datetime:
            return Column(name, f"{title} ({timezone})", cells, datetime)
        return Column(name, title, cells, float if dtype.is_numeric() else str)

    filled = [column(name) for name in columns or frame.columns if (text[name] != "").any()]
    layout = laid_out(filled, room(), keep)
    click.echo("\n".join(layout.lines()))
    if layout.left_out:
        titles = ", ".join(label(column.name) for column in layout.left_out)
        warn(f"Not shown at this width: {titles}.")
    return layout.is_cut


def print_fields(
    frame: "pl.DataFrame", timezone: str = "UTC", columns: Sequence[str] | None = None
) -> None:
    """Print the first row of a frame, a field on each line."""
    from dilog.wording.display import readable

    row = readable(frame.head(1), timezone, short=False).row(0, named=True)
    print_pairs(
        {
            label(name): row[name] + (f" {timezone}" if name.endswith("_at") else "")
            for name in columns or row
            if row[name]
        }
    )


def print_pairs(pairs: Mapping[str, str]) -> None:
    """Print names and values in two columns."""
    from dilog.cli.layout import pair_lines

    safe = [(plain(" ".join(name.split())), plain(value)) for name, value in pairs.items()]
    click.echo("\n".join(pair_lines(safe, room())))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A progress callback. The bar appears on a terminal, once the work has taken a moment."""
    started, is_shown = monotonic(), False

    def advance(done: int, in_all: int) -> None:
        nonlocal is_shown
        elapsed = monotonic() - started
        if sys.stderr.isatty() and elapsed > 0.5 and done:
            is_shown, share = True, done / max(in_all, done)
            left = duration(round(elapsed / share - elapsed))
            click.echo(
                f"\r{title} {'█' * int(30 * share):░<30} {share:4.0%}  {left} left".ljust(70),
                err=True,
                nl=False,
            )

    try:
        yield advance
    finally:
        if is_shown:
            click.echo("\r" + " " * 70 + "\r", err=True, nl=False)
