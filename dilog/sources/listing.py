"""From a SOURCE to its files."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dilog.sources.files import File, Upload
from dilog.sources.local import list_local


def is_url(location: str) -> bool:
    """Whether a SOURCE names something other than a local path. A drive letter is no scheme."""
    return bool(re.match(r"[A-Za-z][\w+.-]+://", location)) and not location.startswith("file://")


def absolute(location: str) -> str:
    """A SOURCE that means the same from any folder."""
    if is_url(location):
        return location
    return os.path.abspath(os.path.expanduser(location.removeprefix("file://")))


def list_files(
    location: str | Upload, since: datetime | None, storage_options: Mapping[str, Any]
) -> list[File]:
    """List a source once. Dated folders and names from before `since` are left out."""
    if isinstance(location, Upload):
        return [location.as_file()]
    if not is_url(location):
        return list_local(absolute(location), since)
    from dilog.sources.remote import list_remote

    return list_remote(location, since, storage_options)
