"""`dilog odi`."""

import click

from dilog.sources.queries import shipped_queries


@click.group()
def odi() -> None:
    """Oracle Data Integrator."""


@odi.command()
@click.argument("name", required=False)
def query(name: str | None) -> None:
    """Print an export query for a work repository, or without NAME list them.

    Run it in SQL Developer or SQLcl, save the result as CSV, and load that.
    """
    queries = {n.removeprefix("odi-"): sql for n, sql in shipped_queries().items()}
    if name is None:
        for known, sql in queries.items():
            click.echo(f"{known:14}{sql.splitlines()[0].removeprefix('-- ')}")
    elif (sql := queries.get(name.removeprefix("odi-"), "")) == "":
        raise click.UsageError(f"{name!r} is not a query. Choose from {', '.join(queries)}.")
    else:
        click.echo(sql, nl=False)


COMMANDS = [odi]
