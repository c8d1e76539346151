"""The files whose tables come ready cut."""

from dilog.readers.tables.grid import Grid
from dilog.readers.tables.parquet import parquet_grid
from dilog.readers.tables.workbooks import XLS, XLSX, sheets

_PARQUET = b"PAR1"


def is_container(content: bytes) -> bool:
    """Whether a file is Parquet or a workbook."""
    return content.startswith((_PARQUET, XLSX, XLS))


def grids(content: bytes) -> list[Grid]:
    """The table of a Parquet file, or each sheet of a workbook. Raises DamagedError."""
    return [parquet_grid(content)] if content.startswith(_PARQUET) else sheets(content)
