"""Tables that come ready cut: Parquet files and Excel sheets."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from dilog.model.errors import require
from dilog.readers.tables.limits import MAX_COLUMNS, check_expansion, check_text
from dilog.readers.tables.workbooks import check_workbook
from dilog.readers.unpacking import DamagedError

_PARQUET, _XLSX, _XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ROW_BYTES = 100
"""What a row counts as, since Parquet needs a few bytes for a billion rows that are alike."""
_BAD_PARQUET, _BAD_WORKBOOK = "the Parquet file is damaged", "the workbook is damaged"


@dataclass(frozen=True)
class Grid:
    """A table, of which only the cells that are asked for are read."""

    frame: pl.LazyFrame
    width: int
    titles: tuple[str, ...] | None
    """None where the header is one of the rows."""
    file_size: int

    def cells(self, wanted: Sequence[int] | None = None, rows: int | None = None) -> pl.DataFrame:
        """`line` and these columns, else all, each named by its number."""
        numbers = range(min(self.width, MAX_COLUMNS + 1)) if wanted is None else wanted
        with _damage(_BAD_PARQUET):
            cells = self.frame.select(pl.nth(n).alias(str(n)) for n in numbers).slice(0, rows)
            frame = cells.collect()
        check_text(sum(map(_text_bytes, frame)), self.file_size)
        return frame.with_columns(line=pl.int_range(1, frame.height + 1))


def is_container(content: bytes) -> bool:
    """Whether a file is Parquet or a workbook."""
    return content.startswith((_PARQUET, _XLSX, _XLS))


def grids(content: bytes) -> list[Grid]:
    """The table of a Parquet file, or each sheet of a workbook. Raises DamagedError."""
    return [_of_parquet(content)] if content.startswith(_PARQUET) else _of_workbook(content)


def _of_parquet(content: bytes) -> Grid:
    from pyarrow import parquet

    with _damage(_BAD_PARQUET):
        about = parquet.read_metadata(io.BytesIO(content))
        size = 0
        for group in map(about.row_group, range(about.num_row_groups)):
            columns = [group.column(n) for n in range(group.num_columns)]
            rows = max([group.num_rows, *(column.num_values for column in columns)])
            size += rows * _ROW_BYTES + sum(column.total_uncompressed_size for column in columns)
        check_expansion(max(size, about.num_rows * _ROW_BYTES), len(content))
        frame = pl.scan_parquet(content)
        titles = tuple(frame.collect_schema())
    return Grid(frame, len(titles), titles, len(content))


def _of_workbook(content: bytes) -> list[Grid]:
    if content.startswith(_XLSX):
        with _damage(_BAD_WORKBOOK):
            archive = zipfile.ZipFile(io.BytesIO(content))
            if not any(name.startswith("xl/") for name in archive.namelist()):
                return []  # a document or a presentation
            check_workbook(archive, len(content))
    excel = require("fastexcel", "excel")
    with _damage(f"{_BAD_WORKBOOK} or has a password"):
        book = excel.read_excel(content)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        )
        return [Grid(s.to_polars().lazy(), s.width, None, len(content)) for s in sheets if s.width]


@contextmanager
def _damage(what: str) -> Iterator[None]:
    """These libraries raise errors of any class for a damaged file, or panic."""
    try:
        yield
    except (DamagedError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = str(error).partition("\n")[0][:200]
        raise DamagedError(f"{what} ({cause})") from error


def _text_bytes(cells: pl.Series) -> int:
    """A text that many rows repeat is stored once, until each row's is worked on."""
    if cells.dtype in (pl.String, pl.Binary):
        return int(cells.cast(pl.Binary).bin.size().cast(pl.Int64).sum())
    if cells.dtype in (pl.Categorical, pl.Enum):
        return _text_bytes(cells.cast(pl.String))
    if cells.dtype == pl.Struct:
        return sum(map(_text_bytes, cells.struct.unnest()))
    if cells.dtype == pl.Map:
        return _text_bytes(cells.map.entries())
    return _text_bytes(cells.explode()) if cells.dtype.is_nested() else 0
