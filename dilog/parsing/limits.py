"""What is too large to be a run log. docs/input.md lists these limits."""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_RECORD = 16 << 20
"""Bytes in a line of JSON Lines, a row or a cell. ADF allows an activity 4 MB of output."""
MAX_LINE = 64 << 20
"""A line of a document, which may be all of it."""
MAX_DOCUMENT = 1 << 30
MAX_BAD = 10_000
"""Unreadable lines of one file that are looked at one by one."""
MAX_SCRAPS = 100_000
"""Broken values, or values that can be no record, that are passed over in one JSON document."""
MAX_EXPANSION = 400
"""Logs compress some 10 to 100 times."""
MAX_ARCHIVE_DEPTH = 3
MAX_COLUMNS = 16_384
"""Excel's limit, to which its CSV may run on with empty cells. Log Analytics allows 500."""
MAX_EMPTY_CELLS = 10_000_000
"""That a file may leave out: each takes memory all the same."""

TOO_PACKED = f"it expands more than {MAX_EXPANSION}-fold, which no log does"
TOO_WIDE = f"the table has more than {MAX_COLUMNS:,} columns; export only those about runs"
TOO_LONG = f"the row is longer than {MAX_RECORD >> 20} MB"


class DamagedError(Exception):
    """The rest of this content cannot be read. What came before it stands."""


class TooLargeError(DamagedError):
    """The content is beyond a limit."""


@contextmanager
def damage(what: str) -> Iterator[None]:
    """For calling a library that raises errors of any class for a damaged file, or panics."""
    try:
        yield
    except (DamagedError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = str(error).partition("\n")[0][:200]
        raise DamagedError(f"{what} ({cause})") from error


def is_too_packed(unpacked: int, packed: int, beyond: int = 1 << 20) -> bool:
    """Whether content expands more than any log does. Up to `beyond` bytes, any may."""
    return unpacked > max(beyond, MAX_EXPANSION * packed)


def check_expansion(unpacked: int, file_size: int, *, beyond: int = MAX_LINE) -> None:
    """Raises TooLargeError for a Parquet file or a workbook that is packed too well."""
    if is_too_packed(unpacked, file_size, beyond):
        raise TooLargeError(TOO_PACKED)


def check_text(size: int, file_size: int) -> None:
    """The same for the text of all cells. Real rows do repeat long messages, so it starts later."""
    check_expansion(size, file_size, beyond=MAX_DOCUMENT // 4)
