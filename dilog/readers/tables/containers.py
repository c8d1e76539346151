"""Tables that come ready cut: Parquet files and Excel sheets."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from dilog.model.errors import require
from dilog.readers.unpacking import MAX_DOCUMENT, DamagedError

_PARQUET, _XLSX, _XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Grid:
    """A table's cells, in columns that are named by their number, and `line`."""

    cells: pl.DataFrame
    titles: tuple[str, ...] | None
    """None where the header is one of the rows."""


def is_container(content: bytes) -> bool:
    """Whether a file is Parquet or a workbook."""
    return content.startswith((_PARQUET, _XLSX, _XLS))


def grids(content: bytes) -> Iterator[Grid]:
    """The table of a Parquet file, or each sheet of a workbook."""
    if content.startswith(_PARQUET):
        try:
            frame = pl.read_parquet(content)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise DamagedError(f"the Parquet file is damaged ({error})") from error
        yield Grid(_numbered(frame), tuple(frame.columns))
        return
    try:
        if content.startswith(_XLSX):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if not any(part.filename.startswith("xl/") for part in parts):
                return  # a document or a presentation
            if sum(part.file_size for part in parts) > 2 * MAX_DOCUMENT:
                raise DamagedError(
                    f"the workbook unpacks to over {MAX_DOCUMENT >> 29} GB; split it"
                )
    except zipfile.BadZipFile as error:
        raise DamagedError(f"the workbook is damaged ({error})") from error
    excel = require("fastexcel", "excel")
    try:
        book = excel.read_excel(content)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width:
                yield Grid(_numbered(sheet.to_polars()), None)
    except excel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise DamagedError(f"the workbook is damaged or has a password ({cause})") from error


def _numbered(frame: pl.DataFrame) -> pl.DataFrame:
    numbered = frame.rename({name: str(n) for n, name in enumerate(frame.columns)})
    return numbered.with_columns(line=pl.int_range(1, frame.height + 1))
