"""A store as it stands at one revision. Reading takes no lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from dilog.model import rollup
from dilog.model.schema import RUNS
from dilog.store import ledger, parts
from dilog.store.manifest import Manifest, Part

RUN_TABLE = f"{rollup.VERSION}/{len(RUNS)}"


@dataclass
class Snapshot:
    """The tables of one manifest."""

    folder: Path
    manifest: Manifest

    def scan(self, table: str, some: Sequence[Part] | None = None) -> pl.LazyFrame:
        """A whole table, or some of its parts."""
        return parts.scan(self.folder, table, self.manifest.parts[table] if some is None else some)

    def holding(self, table: str, chunks: set[int]) -> list[Part]:
        """The parts that may hold rows of these chunks."""
        return parts.holding(self.manifest.parts[table], chunks)

    def rows_of(self, table: str, chunks: set[int]) -> pl.LazyFrame:
        """The rows of these chunks."""
        return self.scan(table, self.holding(table, chunks)).filter(pl.col("chunk").is_in(chunks))

    def runs(self) -> pl.LazyFrame:
        """The run table. If another release derived it, it is derived again, in memory."""
        if self.manifest.run_table == RUN_TABLE:
            return self.scan("runs")
        return self.derived_runs().lazy()

    def editions(self) -> pl.DataFrame:
        """Which chunks are versions of one file or table."""
        return ledger.editions(self.scan("ledger"))

    def derived_runs(self) -> pl.DataFrame:
        """The run table, afresh from the observations."""
        return rollup.run_table(self.scan("observations").collect(), self.editions())
