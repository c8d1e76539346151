"""Reads dates from folder and object names, so that old logs need not be listed or fetched."""

import re
from datetime import UTC, date, datetime, timedelta

PADDING = timedelta(days=2)
"""Records are filed by arrival, up to a day late, and a folder's date may be local."""

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH, _DAY = r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>[0-3]\d)"
# Each spelling sorts by time. The first is Connector Hub's <from>_<to>.<n>.log.gz.
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"/{_YEAR}{_MONTH}{_DAY}T\d{{6}}Z_\d{{8}}T\d{{6}}Z\.[^/]*$",
        rf"/(?:y|year)={_YEAR}(?:/(?:m|month)={_MONTH}(?:/(?:d|day)={_DAY})?)?/",
        rf"/(?:\w+=)?{_YEAR}[-/]{_MONTH}[-/]{_DAY}/",
    )
]


def _dated(path: str) -> re.Match[str] | None:
    """The outermost date, since that is the one by which a folder is left out."""
    first = None
    for spelling in _SPELLINGS:
        if (match := spelling.search(path)) and (first is None or match.start() < first.start()):
            first = match
    return first


def last_day(path: str) -> str | None:
    """The end of the period that a path is named after, as YYYYMMDD. Folders end in `/`."""
    match = _dated(path)
    return match and f"{match['year']}{match['month'] or 12}{match['day'] or 31}"


def is_one_day(path: str) -> bool:
    """Whether a path is named after a single day."""
    match = _dated(path)
    return bool(match and match["day"])


def start_of(day: str) -> datetime:
    """The first instant of a `last_day`, even of the 31st of a short month."""
    first = datetime(int(day[:4]), int(day[4:6]), 1, tzinfo=UTC)
    return first + timedelta(days=int(day[6:]) - 1)


class Cutoff:
    """Tells which dated paths, taken below their source, hold nothing from `since` on."""

    def __init__(self, since: datetime | None) -> None:
        self._day = max(since.astimezone(UTC).date(), date(1900, 1, 9)) - PADDING if since else None
        self._stamp = f"{self._day:%Y%m%d}" if self._day else ""

    def __bool__(self) -> bool:
        return self._day is not None

    def excludes(self, path: str) -> bool:
        """Whether the path is too old."""
        return self._day is not None and (last_day(path) or "9") < self._stamp

    def skip_to(self, path: str) -> str | None:
        """If the path is too old, the name at which newer ones of its spelling begin."""
        match = _dated(path)
        if not (self._day and match and match["day"] and self.excludes(path)):
            return None
        before, to_month, to_day = (
            path[start:stop]
            for start, stop in (
                (0, match.start("year")),
                (match.end("year"), match.start("month")),
                (match.end("month"), match.start("day")),
            )
        )
        return f"{before}{self._day:%Y}{to_month}{self._day:%m}{to_day}{self._day:%d}"
