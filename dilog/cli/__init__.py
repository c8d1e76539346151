"""The `dilog` command. Each module lists its `COMMANDS` and imports heavy libraries on use."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from typing import Any

import click

from dilog import __version__
from dilog.cli.terminal import COULD_NOT_RUN, warn
from dilog.model.errors import DilogError

GROUPS = {
    "See what needs attention": ("check", "forecast", "ack", "accept", "retire"),
    "See what ran": ("runs", "show", "logs", "jobs", "summary"),
    "Find out why runs fail": ("failures", "outcomes", "bursts", "trouble"),
    "Find what is slow, late or incomplete": ("drift", "explain", "timeliness", "completeness"),
    "Follow the data": ("stale", "impact", "lineage", "datasets"),
    "Count use, cost and promises": ("consumption", "concurrency", "cost", "sla"),
    "Get logs in": ("load", "inspect", "problems", "store", "run", "consume", "demo"),
    "Share the answers": ("ui", "report", "serve"),
    "Work with a vendor's service": ("oci", "adf", "odi"),
}
"""The commands in `--help`, by what one wants to do."""


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        others = sorted(set(self.commands).difference(*GROUPS.values()))
        width = max(map(len, self.commands))
        for title, names in (*GROUPS.items(), ("Other commands", others)):
            if listed := [name for name in names if name in self.commands]:
                with formatter.section(title):
                    formatter.write_dl(
                        [(n.ljust(width), self.commands[n].get_short_help_str(999)) for n in listed]
                    )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which means a finding
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except (DilogError, OSError) as error:
            is_of_file = isinstance(error, OSError) and error.filename and error.strerror
            told = f"{error.filename}: {error.strerror}." if is_of_file else error  # type: ignore[union-attr]
            warn(f"dilog: {DilogError(told)}")
            ctx.exit(COULD_NOT_RUN)
        except click.UsageError as error:  # it repeats what was typed
            if (safe := str(DilogError(error.format_message()))) == error.format_message():
                raise
            raise click.UsageError(safe, error.ctx) from None
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dilog")
def dilog() -> None:
    """One history of your data-integration runs: what ran, what failed, what is slower or late.

    A SOURCE is a file, folder, glob or URL such as s3://logs/oci/. A query given SOURCEs reads them
    and writes nothing; without any it reads the store. To look around: dilog ui --demo
    """
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        click.get_current_context().color = False


# `layout` has no commands, and imports rich.
for _name in (each.name for each in pkgutil.iter_modules(__path__) if each.name != "layout"):
    for _command in getattr(importlib.import_module(f"{__name__}.{_name}"), "COMMANDS", ()):
        dilog.add_command(_command)


def main() -> None:
    """Run the command line."""
    inherited = set(os.environ)
    # Idle BLAS threads would take cores from Polars.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars then hands freed memory back sooner, which takes a tenth off the peak.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:200,muzzy_decay_ms:0")
    # PyArrow's own allocator reserves a gigabyte at once, which counts against a memory limit.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.argv[1:2] == ["run"]:  # its command gets the environment as it was
        for name in set(os.environ) - inherited:
            del os.environ[name]
    # Most objects belong to modules, and searching them for garbage takes a tenth of a query.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    dilog(prog_name="dilog", windows_expand_args=False)
