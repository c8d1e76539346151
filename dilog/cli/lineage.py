"""Commands for what feeds what, and what is stale."""

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import say, warn
from dilog.wording.words import counted

_STANDING = ["kind", "name", "hops", "state", "stale_since", "caught_up_at"]
_WHOSE = ["last_run_at", "workspace", "owner"]


@query(needs_all=True)
def stale(asked: Query) -> None:
    """List the tables that are stale now, why, and whose they are."""
    tables = asked.history.freshness()
    asked.show(
        tables.filter(tables["verdict"].is_in(["stale", "never loaded"])),
        ["table", "due_at", "last_loaded_at", "workspace", "job", "owner", "reason"],
        empty="No table is known to be stale." if tables.height else "No run names a target table.",
        keep=["owner"],
    )
    if unknown := tables.filter(verdict="cannot tell").height:
        warn(f"Cannot tell for {counted(unknown, 'table')}; `dilog timeliness --tables` has all.")


@query(needs_all=True)
@click.argument("what", metavar="RUN_ID|JOB|TABLE")
def impact(asked: Query, what: str) -> None:
    """List the tables, jobs and exposures downstream, and which of them are stale.

    job:NAME, table:NAME or run:ID says which is meant.
    """
    from dilog.history.lineage import impact_of

    found = impact_of(asked.history, what)
    if asked.format != "table":
        asked.show(found.rows)
        return
    say(found.sentence)
    if found.rows.height:
        say()
        asked.show(found.rows, [*_STANDING, *_WHOSE])


@query(needs_all=True)
@click.argument("what", metavar="JOB|TABLE")
def lineage(asked: Query, what: str) -> None:
    """List what feeds a job or table and what it feeds, and how each stands."""
    asked.show(
        asked.history.lineage(what),
        ["direction", *_STANDING[:-1], "caused_by", *_WHOSE],
        empty="The logs do not say what it reads or writes. [[expect]] has `reads` and `writes`.",
        keep=["caused_by"],
    )


COMMANDS = [stale, impact, lineage]
