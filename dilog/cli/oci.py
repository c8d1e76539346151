"""Commands for OCI Data Integration."""

import json
import math
import re
import sys
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import click

from dilog.cli.adf import report_fetch
from dilog.cli.query import STORE, take
from dilog.cli.store import open_store
from dilog.cli.terminal import FOUND_SOMETHING, say, warn
from dilog.model.errors import DilogError
from dilog.model.moments import moment, seconds

if TYPE_CHECKING:
    from dilog.actions.oci_tasks import Application, Row, Service

_AUTH = click.Choice(
    ["api_key", "security_token", "resource_principal", "instance_principal", "instance_obo_user"]
)
SIGN_IN = [
    click.Option(
        ["--auth"], type=_AUTH, default="api_key", envvar="OCI_CLI_AUTH", show_default=True
    ),
    click.Option(
        ["--profile"],
        default="DEFAULT",
        envvar="OCI_CLI_PROFILE",
        help="The profile in ~/.oci/config.",
    ),
    click.Option(["--endpoint"], metavar="URL", help="[default: that of the profile's region]"),
]
PARAMETERS = [
    click.Option([f"--{name}"], multiple=True, metavar=f"NAME={form}", help=what)
    for name, form, what in (
        ("param", "VALUE", "A plain parameter."),
        ("table", "CONNECTION_KEY/SCHEMA/TABLE", "A table."),
        (
            "csv",
            "CONNECTION_KEY/BUCKET/OBJECT",
            "A CSV file, or all under a prefix that ends in /.",
        ),
        (
            "json",
            "CONNECTION_KEY/BUCKET/OBJECT",
            "A JSON file, or all under a prefix that ends in /.",
        ),
        ("bucket", "CONNECTION_KEY/BUCKET", "A bucket or schema."),
    )
]
FILE_FORMAT = [
    click.Option(["--encoding"], default="UTF-8", show_default=True, help="Of CSV and JSON files."),
    click.Option(["--delimiter"], default=",", show_default=True),
    click.Option(["--quote", "quoteCharacter"], default='"', show_default=True),
    click.Option(["--escape", "escapeCharacter"], default="\\", show_default=True),
    click.Option(["--header/--no-header", "hasHeader"], default=True, show_default=True),
    click.Option(
        ["--timestamp-format", "timestampFormat"],
        default="yyyy-MM-dd HH:mm:ss.SSS",
        show_default=True,
    ),
]
STARTING = [
    click.Option(["--dry-run"], is_flag=True, help="Print the request, and start nothing."),
    click.Option(["--wait"], is_flag=True, help="Follow the run. Exit 1 unless it succeeds."),
    click.Option(
        ["--every"],
        default="10s",
        show_default=True,
        metavar="LENGTH",
        help="How often --wait looks.",
    ),
    click.Option(["--timeout"], metavar="LENGTH", help="Stop waiting after this long."),
    click.Option(
        ["--retry-token"], metavar="TEXT", help="Commands with the same token start one run."
    ),
]


@click.group()
def oci() -> None:
    """OCI Data Integration."""


def _signed_in(arguments: dict[str, Any]) -> Callable[[], "Service"]:
    """Signs in on first use, so that a dry run with keys needs no credentials."""
    from dilog.actions.oci_tasks import Service

    return cache(partial(Service, **take(arguments, SIGN_IN)))


@oci.command(params=[*SIGN_IN, *STORE])
@click.option(
    "--compartment",
    metavar="OCID",
    help="Every workspace in it, at any depth. [default: the tenancy]",
)
@click.option("--workspace", multiple=True, metavar="OCID", help="Only this workspace.")
@click.option("--application", multiple=True, metavar="NAME|KEY", help="Only this application.")
@click.option("--since", default="30d", show_default=True, metavar="TIME", help="From this time.")
def fetch(
    compartment: str | None,
    workspace: tuple[str, ...],
    application: tuple[str, ...],
    since: str,
    **arguments: Any,
) -> None:
    """Load task runs into the store, with the details of failed ones."""
    from dilog.ingest.vendor_apis import fetch_oci

    store, service = open_store(arguments), _signed_in(arguments)()
    start = moment(since, datetime.now(UTC), store.settings.display_timezone)
    fetched = fetch_oci(
        store,
        service,
        start,
        compartment=compartment,
        workspaces=workspace,
        applications=application,
    )
    report_fetch(fetched, f"There are no task runs since {since}.")


@oci.command(params=[*PARAMETERS, *FILE_FORMAT, *STARTING, *SIGN_IN])
@click.argument("task")
@click.option("--workspace", required=True, metavar="OCID")
@click.option("--application", required=True, metavar="NAME|KEY")
def run(task: str, workspace: str, application: str, **arguments: Any) -> None:
    """Start a published TASK, given by its name or key."""
    from dilog.actions import oci_tasks

    service, bindings = _signed_in(arguments), _bindings(arguments)
    place = _application(service, workspace, application)
    key = task if oci_tasks.is_key(task) else oci_tasks.find_task(service(), place, task)
    _start(service, place, oci_tasks.request(key, bindings), **arguments)


@oci.command(params=[*PARAMETERS, *FILE_FORMAT, *STARTING, *SIGN_IN, *STORE])
@click.argument("run_id")
@click.option("--workspace", metavar="OCID", help="[default: as the store has it]")
@click.option("--application", metavar="NAME|KEY", help="[default: whichever has the run]")
@click.option("--from-failed", is_flag=True, help="Go on from a pipeline's failed step.")
def rerun(
    run_id: str, workspace: str | None, application: str | None, from_failed: bool, **arguments: Any
) -> None:
    """Repeat a run with its own parameters, as OCI has them. Options replace single ones."""
    from dilog.actions import oci_tasks

    store, service, changes = open_store(arguments), _signed_in(arguments), _bindings(arguments)
    if workspace is None:
        if not store.exists():
            raise DilogError("There is no store to look the run up in. Name its --workspace.")
        run_id, workspace, key = oci_tasks.logged_place(store.history().tables.runs, run_id)
        application = application or key
    places = (
        [_application(service, workspace, application)]
        if application
        else service().applications(workspace)
    )
    place, earlier = oci_tasks.find_run(service(), places, run_id)
    body = oci_tasks.repeat_request(service(), place, earlier, changes, from_failed=from_failed)
    _start(service, place, body, **arguments)


def _application(service: Callable[[], "Service"], workspace: str, name: str) -> "Application":
    from dilog.actions import oci_tasks

    if oci_tasks.is_key(name):
        return oci_tasks.Application(workspace, name)
    return oci_tasks.find_application(service(), workspace, name)


def _bindings(arguments: dict[str, Any]) -> dict[str, "Row"]:
    from dilog.actions import oci_tasks

    attributes = take(arguments, FILE_FORMAT)
    makers: dict[str, Callable[[str], Row]] = {
        "param": oci_tasks.scalar,
        "table": oci_tasks.table,
        "csv": lambda place: oci_tasks.file(place, "CSV", attributes),
        "json": lambda place: oci_tasks.file(place, "JSON", {"encoding": attributes["encoding"]}),
        "bucket": oci_tasks.bucket,
    }
    bindings = {}
    for kind, given in take(arguments, PARAMETERS).items():
        for name, equals, value in (text.partition("=") for text in given):
            if not (equals and re.fullmatch(r"\S(.*\S)?", name)) or name in bindings:
                raise DilogError(f"Write --{kind} NAME=..., each name once, with no space by it.")
            if re.search(r"[\ud800-\udfff]", name + value):
                raise DilogError(f"--{kind} {name!r} holds bytes that are not UTF-8 text.")
            bindings[name] = makers[kind](value)
    return bindings


def _start(
    service: Callable[[], "Service"],
    place: "Application",
    body: "Row",
    *,
    dry_run: bool,
    wait: bool,
    every: str,
    timeout: str | None,
    retry_token: str | None,
) -> None:
    from dilog.actions import oci_tasks

    pause, patience = seconds(every), seconds(timeout) if timeout else math.inf
    if not pause:
        raise DilogError("--every must be longer than 0s.")
    if retry_token is not None and not re.fullmatch("[!-~]+", retry_token):
        raise DilogError("--retry-token must be ASCII text without spaces.")
    if dry_run:
        warn(f"POST /workspaces/{place.workspace}/applications/{place.key}/taskRuns")
        say(json.dumps(oci_tasks.shown(body), indent=2), wrap=False)
        return
    token, signed_in = retry_token or uuid.uuid4().hex, service()
    try:
        started = signed_in.start(place, body, token)
    except DilogError as error:
        advice = f"To try again without starting it twice, add --retry-token {token}"
        raise DilogError(f"{error}\n{advice}") from error
    say(started["key"])
    if not wait:
        return
    for started in oci_tasks.follow(signed_in, place, started, pause, patience):  # noqa: B020
        warn(f"{datetime.now(UTC):%H:%M:%S} UTC  {started.get('status')}")
    if started["status"] != "SUCCESS":
        warn(started.get("errorMessage") or "It gave no error message.")
        sys.exit(FOUND_SOMETHING)


COMMANDS = [oci]
