"""Commands for Azure Data Factory."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from dilog.cli.query import STORE
from dilog.cli.store import open_store, report_load
from dilog.cli.terminal import INPUT_LOST, progress_bar, say, warn
from dilog.model.errors import DilogError
from dilog.model.moments import moment

if TYPE_CHECKING:
    from dilog.archive import Store

_FOLDER = "adf-fetch/"


@click.group()
def adf() -> None:
    """Azure Data Factory."""


@adf.command(params=[*STORE])
@click.option("--subscription", required=True, envvar="AZURE_SUBSCRIPTION_ID", metavar="ID")
@click.option("--resource-group", "-g", required=True, metavar="NAME")
@click.option("--factory", required=True, metavar="NAME")
@click.option("--since", default="45d", show_default=True, metavar="TIME", help="From this time.")
@click.option("--until", metavar="TIME", help="Up to this time. [default: now]")
def fetch(
    subscription: str,
    resource_group: str,
    factory: str,
    since: str,
    until: str | None,
    **arguments: Any,
) -> None:
    """Load a factory's pipeline and activity runs into the store, with your Azure login."""
    import orjson

    from dilog.sources import adf_api
    from dilog.sources.files import Upload

    store, now = open_store(arguments), datetime.now(UTC)
    zone = store.settings.display_timezone
    start, end = moment(since, now, zone), moment(until or now, now, zone, end=True)
    if start >= end:
        raise DilogError("--since must be before --until.")
    source = adf_api.Factory(adf_api.connect(subscription), resource_group, factory)
    content, is_cut = bytearray(), False
    try:
        with progress_bar("Fetching") as progress:
            for rows in source.runs(start, end, _fetched_before(store), progress):
                content += b"".join(orjson.dumps(row) + b"\n" for row in rows)
    except (DilogError, KeyboardInterrupt) as error:
        if not content:
            raise
        is_cut = True
        warn(f"{error} What came so far is kept; fetch again for the rest.".strip())
    if not content:
        say(f"{factory} has no new runs since {since}.")
        return
    name = f"{_FOLDER}{factory}/{now:%Y%m%dT%H%M%S.%fZ}.jsonl"
    code = report_load(store.load(Upload(name, bytes(content))))
    sys.exit(INPUT_LOST if is_cut else code)


def _fetched_before(store: "Store") -> set[str]:
    """Runs that had finished at an earlier fetch. Each would cost a request, for nothing new."""
    import polars as pl

    from dilog.model.status import is_finished

    if not store.exists():
        return set()
    is_fetched = pl.col("file").str.starts_with(_FOLDER) & (pl.col("kind") == "pipeline")
    runs = store.history().table.filter(is_fetched, is_finished, system="adf")
    return set(runs.select("run_id").collect()["run_id"])


COMMANDS = [adf]
