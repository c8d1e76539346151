"""Reads and writes the Parquet parts of each table."""

import hashlib
import io
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dilog.model.schema import LINES, LINKS, OBSERVATIONS, RANK, RUNS, Schema, happened_at
from dilog.model.status import STATUS
from dilog.store.durable import write_durably
from dilog.store.ledger import ATTEMPTS, LEDGER
from dilog.store.manifest import PARTS, Part

_CHUNK: Schema = {"chunk": pl.Int64()}
SCHEMAS: dict[str, Schema] = {
    "ledger": LEDGER,
    "attempts": ATTEMPTS,
    "observations": OBSERVATIONS | _CHUNK,
    "lines": LINES | _CHUNK,
    "shelved-observations": OBSERVATIONS | _CHUNK,
    "shelved-lines": LINES | _CHUNK,
    "runs": RUNS,
}
# A load rewrites the parts that it touches, so they stay small enough for that to be quick.
_MOST_ROWS = {"runs": 20_000, "observations": 60_000, "lines": 80_000}
INDEXED = ("observations", "runs")
OUR_FILE = re.compile(r"[a-z-]+-(?P<revision>\d{8,})-[0-9a-f]{8}\.(?:parquet|ids)")


def run_times(runs: pl.DataFrame) -> NDArray[np.int64]:
    """What the run table's parts are ordered by."""
    times = runs[happened_at.meta.root_names()].select(happened_at).to_series()
    return times.dt.epoch("us").fill_null(-(2**62)).to_numpy()


def most_rows(table: str) -> int:
    """The size at which a table's parts are full."""
    return _MOST_ROWS.get(table, 200_000)


def scan(folder: Path, table: str, parts: Sequence[Part]) -> pl.LazyFrame:
    """The rows of some parts, in order. A column that a part lacks is null."""
    return scan_of(table, [folder / part.file for part in parts])


def contents(folder: Path, parts: Sequence[Part]) -> list[bytes]:
    """The files of some parts. A query over these can be sent to another machine."""
    return [(folder / part.file).read_bytes() for part in parts]


def scan_of(table: str, sources: list[Path] | list[bytes]) -> pl.LazyFrame:
    """As `scan`, of files or their contents."""
    schema = SCHEMAS[table]
    if not sources:
        return pl.LazyFrame(schema=schema)
    rows = pl.scan_parquet(
        sources,
        schema={name: pl.String() if dtype == STATUS else dtype for name, dtype in schema.items()},
        missing_columns="insert",
        extra_columns="ignore",
        cast_options=pl.ScanCastOptions(missing_struct_fields="insert"),
        glob=False,
        hive_partitioning=False,
    )
    return rows.cast({"status": STATUS}) if "status" in schema else rows


def holding(parts: Sequence[Part], chunks: set[int]) -> list[Part]:
    """The parts that may hold rows of these chunks."""
    return [part for part in parts if any(part.first <= chunk <= part.last for chunk in chunks)]


def unpacked(table: str, contents: Sequence[bytes]) -> pl.LazyFrame:
    """The rows of parts that this release has packed, with the columns that any of them has."""
    if not contents:
        return pl.LazyFrame(schema=SCHEMAS[table])
    rows = pl.concat(map(pl.scan_parquet, contents), how="diagonal")
    return rows.cast({pl.selectors.by_name("status", require_all=False): STATUS})


@dataclass(frozen=True)
class Packed:
    """A part that is ready to be written. Any thread or machine can make it."""

    part: Part
    """Without the name of its file."""

    content: bytes
    index: bytes | None
    chunks: frozenset[int]


def packed(table: str, rows: pl.DataFrame) -> Iterator[Packed]:
    """Rows as parts, in order."""
    if table == "runs":
        places = run_times(rows)
    else:
        places = rows["chunk"].to_numpy() if "chunk" in rows else np.zeros(rows.height, np.int64)
    start, size = 0, -(-rows.height // max(1, round(rows.height / most_rows(table))))
    while start < rows.height:
        stop = min(start + size, rows.height)
        if table == "runs":  # runs of one instant stay together, so that parts never overlap
            stop = int(np.searchsorted(places, places[stop - 1], "right"))
        some, span = rows[start:stop], places[start:stop]
        content = _parquet(some, table)
        digest = hashlib.sha256(content).hexdigest()
        part = Part("", some.height, len(content), digest, int(span.min()), int(span.max()))
        chunks = frozenset(some["chunk"].unique() if "chunk" in some else ())
        yield Packed(part, content, index_of(some) if table in INDEXED else None, chunks)
        start = stop


def write(folder: Path, table: str, ready: Packed, revision: int) -> Part:
    """Write a new part. Nothing refers to it until the manifest does."""
    name = f"{PARTS}/{table}-{revision:08}-{secrets.token_hex(4)}.parquet"
    write_durably(folder / name, ready.content)
    if ready.index is not None:
        write_durably(index_path(folder, name), ready.index)
    return replace(ready.part, file=name)


def _parquet(rows: pl.DataFrame, table: str) -> bytes:
    if table.endswith("observations"):  # most formats fill a few of the many columns
        rows = rows[[column.name for column in rows if column.count() or column.name in RANK]]
    buffer = io.BytesIO()
    rows = pl.DataFrame([c.cast(pl.String) if c.dtype == STATUS else c for c in rows])
    rows.write_parquet(buffer, compression_level=1, row_group_size=rows.height)
    return buffer.getvalue()


def index_path(folder: Path, file: str) -> Path:
    """Beside a part: the sorted hashes of its run ids, to find a run without opening parts."""
    return folder / index_name(file)


def index_name(file: str) -> str:
    """The same, within the store's folder."""
    return file.removesuffix("parquet") + "ids"


def index_of(rows: pl.DataFrame) -> bytes:
    """The content of a part's index."""
    return _hashes(linked_ids(rows)).tobytes()


def linked_ids(rows: pl.DataFrame) -> pl.Series:
    """Every run id that the rows name."""
    named = [rows[name].unique() for name in (*LINKS, "shared_id") if name in rows]
    return pl.concat(named).drop_nulls().unique()


def naming(folder: Path, parts: Sequence[Part], ids: pl.Series) -> list[Part]:
    """The parts that may name one of these run ids."""
    wanted = _hashes(ids)

    def may_name(part: Part) -> bool:
        known = np.fromfile(index_path(folder, part.file), "<u8")
        fewer, more = sorted((known, wanted), key=len)
        return bool((more.take(np.searchsorted(more, fewer), mode="clip") == fewer).any())

    return [part for part in parts if may_name(part)]


def _hashes(ids: pl.Series) -> NDArray[np.uint64]:
    """A hash of the last 40 bytes that, unlike Polars' own, is the same in every version."""
    tails = ("\0" * 40 + ids).cast(pl.Binary).bin.tail(40)
    words = tails.bin.reinterpret(dtype=pl.Array(pl.UInt64, 5)).to_numpy().reshape(-1, 5)
    mixed = np.zeros(len(words), "<u8")
    for word in words.T:
        mixed = (mixed ^ word) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return np.sort(mixed)
