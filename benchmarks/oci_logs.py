"""`dilog runs` and a first `dilog load` of 2 million OCI lines, beside tuned DuckDB SQL.

One peer does the least that gives a row per run. It is a script, run as
`SCRIPT LOGS OUT [--keep-lines]`, and DILOG_PEER names it. The other, oci_whole, does it all.
"""

import os
import sys
from pathlib import Path

import polars as pl

from benchmarks import oci_whole
from benchmarks.harness import (
    DILOG,
    ROOT,
    Timing,
    print_table,
    scratch,
    time_process,
    time_statement,
)
from benchmarks.inputs import oci_logs
from dilog import Store

PEER = Path(os.environ.get("DILOG_PEER", ROOT.parent / "shared" / "peer" / "duckdb_load.py"))


def time_peer(logs: Path, *flags: str) -> Timing | None:
    command = [sys.executable, PEER, logs, scratch("peer"), *flags]
    return time_process(command) if PEER.exists() else None


def ratio(ours: Timing, peer: Timing | None) -> str:
    return f"{ours.seconds / peer.seconds:.2f}" if peer else "DILOG_PEER is not set"


def compared(logs: Path, *, is_load: bool) -> list:
    out, whole = scratch("out"), scratch("whole")
    words = ["load", logs, "--store", out] if is_load else ["runs", logs, "-o", out / "a.parquet"]
    call = f"Store({str(out)!r}).load(logs)" if is_load else "scan(logs, logs=False).runs()"
    ours = time_process([*DILOG, *words], before=lambda: scratch("out"))
    runs = Store(out).history().runs(steps=True) if is_load else pl.read_parquet(out / "a.parquet")
    peers = [
        time_peer(logs, *["--keep-lines"] * is_load),
        time_process(oci_whole.command(logs, whole, keep_lines=is_load)),
    ]
    oci_whole.assert_same_runs(whole, runs)
    setup = f"from dilog import Store, scan; logs = {str(logs)!r}"
    in_python = time_statement(setup, call, repeats=1, before=lambda: scratch("out"))
    return [ours, in_python, *(f"{peer or ''} (**{ratio(ours, peer)}**)" for peer in peers)]


def main() -> None:
    rows = [
        [
            f"`dilog {name}`",
            f"{lines:,} in {files:,}",
            *compared(oci_logs(lines, files), is_load=name == "load"),
        ]
        for lines, files in ((2_000_000, 100), (2_000_000, 10_000), (20_000, 100))
        for name in sys.argv[1:] or ("runs", "load")
    ]
    print_table(["", "Lines in files", "Command", "Python", "Lean SQL", "Whole SQL"], rows)


if __name__ == "__main__":
    main()
