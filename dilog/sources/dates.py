"""Reads dates from folder and object names, so that old logs need not be listed or fetched."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

PADDING = timedelta(days=2)
"""Records are filed by arrival, up to a day late, and folder dates may be local."""

_YEAR = r"((?:19|20)\d\d)"
_FOLDER = re.compile(
    rf"(?:^|/)(?:y|year)={_YEAR}(?:/(?:m|month)=(\d\d?)(?:/(?:d|day)=(\d\d?))?)?(?=/|$)"
    rf"|(?:^|/)(?:\w+=)?{_YEAR}[-/](\d\d)[-/](\d\d)(?=/|$)"
)
# Connector Hub: <from>_<to>.<n>.log.gz
_WINDOW = re.compile(r"(?:^|/)\d{8}T\d{6}Z_(\d{4})(\d\d)(\d\d)T\d{6}Z\.[^/]*$")


def ends_at(path: str) -> datetime | None:
    """The end of the period that a path, taken below its source, is named after."""
    match = _WINDOW.search(path) or _FOLDER.search(path)
    if match is None:
        return None
    year, *rest = (int(part) for part in match.groups() if part)
    try:
        if len(rest) == 2:
            return datetime(year, rest[0], rest[1], tzinfo=UTC) + timedelta(days=1)
        month = rest[0] if rest else 12
        return datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def is_before(path: str, since: datetime | None) -> bool:
    """Whether nothing under this path can be about `since` or later."""
    end = since and ends_at(path)
    return end is not None and since is not None and end + PADDING <= since


def newest(paths: Iterable[str]) -> datetime | None:
    """The latest period end among the paths."""
    return max(filter(None, map(ends_at, paths)), default=None)
