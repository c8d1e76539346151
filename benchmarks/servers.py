"""What the benchmarks of the dashboard and of the API share: two stores, and a server's memory."""

import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

import dilog
from benchmarks.harness import prepared, scratch
from benchmarks.inputs import END, large_observations
from dilog.model.schema import LINES, complete
from dilog.store.ledger import LEDGER
from dilog.store.snapshot import RUN_TABLE
from dilog.store.writer import writing

RUNS, JOBS = 1_000_000, 5_000
ROLL_UP = RUN_TABLE.replace("/", "-")
"""Part of a cached store's name: one from another roll-up would be derived at each reading."""


def demo_store() -> Path:
    def write(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as logs:
            settings = dilog.Settings.load(dilog.demo.write(logs, end=END) / "dilog.toml")
            dilog.Store(folder, settings=settings).load(logs)

    return prepared(f"demo-store-{ROLL_UP}", write)


def large_store(*, until_now: bool = False) -> Path:
    """The runs of `large_observations`, each with a log line. One `until_now` is not kept."""

    def write(folder: Path) -> None:
        shift = (datetime.now(UTC) - END) * until_now
        observed = large_observations(RUNS, JOBS).with_columns(pl.selectors.datetime() + shift)
        lines = observed.lazy().select(
            "system",
            "scope",
            "run_id",
            time="ended_at",
            level=pl.when(pl.col("status") == "failed")
            .then(pl.lit("ERROR"))
            .otherwise(pl.lit("INFO")),
            message=pl.concat_str(
                "name", "status", "error_message", separator=" ", ignore_nulls=True
            ),
        )
        with writing(folder, create=True) as writer:
            number = writer.new_id()
            chunk = pl.lit(number, pl.Int64)
            entry = dict.fromkeys(("entry", "lineage", "load"), number)
            entry |= dict.fromkeys(("source", "url", "sha256"), "generated")
            entry |= {"loaded_at": END, "state": "kept", "chunks": [number], "is_intake": False}
            writer.append("ledger", pl.DataFrame([entry], LEDGER))
            writer.append("observations", observed.with_columns(chunk=chunk))
            writer.append("lines", complete(lines, LINES).with_columns(chunk=chunk).collect())
            writer.commit()

    if until_now:
        write(folder := scratch("large-store"))
        return folder
    return prepared(f"large-store-{RUNS}-{JOBS}-{ROLL_UP}", write)


def peak_mb(server) -> str:
    """The most memory that a running process has had so far. Linux only."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    kilobytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
    return f"{kilobytes * 1024 / 1e6:,.0f} MB"
