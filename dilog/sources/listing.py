"""From a SOURCE to its files."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dilog.model.errors import DilogError
from dilog.model.secrets import masked_text
from dilog.sources.files import File, Upload
from dilog.sources.local import list_local

# The dialects that SQLAlchemy brings along, and any other URL that asks for a table or a query.
_DATABASE = re.compile(
    r"(?:sqlite|postgres(?:ql)?|mysql|mariadb|mssql|oracle)(?:\+\w+)?://"
    r"|(?!https?://)[\w+]+://[^#]*[?&](?:table|query)="
)


def is_url(location: str) -> bool:
    """Whether a SOURCE names something other than a local path. A drive letter is no scheme."""
    return bool(re.match(r"[A-Za-z][\w+.-]+://", location)) and not location.startswith("file://")


def is_database(location: str) -> bool:
    """Whether a SOURCE is a SQLAlchemy URL."""
    return bool(_DATABASE.match(location))


def shown(location: str) -> str:
    """A SOURCE as it may be stored and shown: valid text, without secrets."""
    name = location.encode(errors="backslashreplace").decode()
    return masked_text(name) if is_url(name) else name


def absolute(location: str) -> str:
    """A SOURCE that means the same from any folder."""
    if not location.strip():  # an unset variable in a script must not mean the current folder
        raise DilogError("A path is empty. For the current folder, write a dot.")
    if match := re.fullmatch(r"(sqlite(?:\+\w+)?:///)([^?]+)(.*)", location, re.DOTALL):
        return match[1] + os.path.abspath(os.path.expanduser(match[2])) + match[3]
    if is_url(location):
        return location
    return os.path.abspath(os.path.expanduser(location.removeprefix("file://")))


def list_files(
    location: str | Upload,
    since: datetime | None,
    storage_options: Mapping[str, Any],
    resume: str | None = None,
) -> list[File]:
    """List a source once. Dated folders and names from before `since` are left out.

    A database gives its rows from `resume` on: the `version` of the last file it gave before.
    """
    if isinstance(location, Upload):
        return [location.as_file()]
    if not is_url(location):
        return list_local(absolute(location), since)
    if is_database(location):
        from dilog.sources.database import list_rows

        return list_rows(absolute(location), resume)
    from dilog.sources.remote import list_remote

    return list_remote(location, since, storage_options)
