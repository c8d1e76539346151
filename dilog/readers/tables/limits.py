"""What is too large to be a table of runs. docs/input.md lists these limits."""

from dilog.readers.unpacking import MAX_DOCUMENT, MAX_LINE, TOO_PACKED, TooLargeError, is_too_packed

MAX_COLUMNS = 16_384
"""Excel's limit, to which its CSV may run on with empty cells. Log Analytics allows 500."""
MAX_CELL = 16 << 20
"""Bytes in a cell, and in a row of delimited text. ADF allows an activity 4 MB of output."""
MAX_EMPTY_CELLS = 10_000_000
"""That a file may leave out: each takes memory all the same."""

TOO_WIDE = f"the table has more than {MAX_COLUMNS:,} columns; export only those about runs"
TOO_LONG = f"the row is longer than {MAX_CELL >> 20} MB"


def check_expansion(unpacked: int, file_size: int, *, beyond: int = MAX_LINE) -> None:
    """Raises TooLargeError for a Parquet file or a workbook that is packed too well."""
    if is_too_packed(unpacked, file_size, beyond):
        raise TooLargeError(TOO_PACKED)


def check_text(size: int, file_size: int) -> None:
    """The same for the text of all cells. Real rows do repeat long messages, so it starts later."""
    check_expansion(size, file_size, beyond=MAX_DOCUMENT // 4)
