"""The command that starts the dashboard."""

import os
import secrets
import socket
from pathlib import Path
from typing import Any

import click

from dilog.cli.query import STORE
from dilog.cli.reading_options import READING
from dilog.cli.terminal import warn


@click.command(params=[*READING, *STORE])
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--demo", is_flag=True, help="Show sample data.")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next free one]")
@click.option(
    "--address",
    default="127.0.0.1",
    show_default=True,
    help="Where to listen. Any address but loopback needs an access token or an OIDC login.",
)
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def ui(
    sources: tuple[str, ...],
    demo: bool,
    port: int | None,
    address: str,
    no_browser: bool,
    store: str | None,
    settings: str | None,
    **reading: Any,
) -> None:
    """Open the dashboard on the SOURCEs, the demo or the store."""
    if demo and sources:
        raise click.UsageError("Give SOURCEs or --demo, not both.")
    from streamlit.web import cli

    from dilog.reading import as_source
    from dilog.settings import Settings
    from dilog.ui import access
    from dilog.ui.served import Launch

    for source in sources:  # so that a mistyped path is reported here, not in the browser
        as_source(source, Settings.load(settings), **reading).files()
    Launch(list(sources), demo, store, settings, reading).announce()
    flags = [f"--server.address={address}", *([f"--server.port={port}"] if port else [])]
    if no_browser:
        flags.append("--server.headless=true")
    name = socket.gethostname() if address in ("0.0.0.0", "::") else address
    if not access.is_loopback(address) and not access.is_shared():
        os.environ[access.TOKEN] = secrets.token_urlsafe(24)
        warn(f"Visitors need this access token: {os.environ[access.TOKEN]}")
        warn(f"To keep one across restarts, set {access.TOKEN}.")
    flags.append(f"--browser.serverAddress={f'[{name}]' if ':' in name else name}")
    cli.main(["run", str(_app()), *flags], prog_name="dilog ui")


def _app() -> Path:
    """app.py: inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return (package / "_app" if (package / "_app").is_dir() else package.parent) / "app.py"


COMMANDS = [ui]
