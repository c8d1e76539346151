"""`dilog runs` and a first `dilog load` of 2 million OCI lines, beside tuned DuckDB SQL.

The peer is a script that is run as `SCRIPT LOGS OUT [--keep-lines]`. DILOG_PEER names it.
"""

import os
import sys
from pathlib import Path

from benchmarks.harness import DILOG, ROOT, print_table, scratch, time_process
from benchmarks.inputs import oci_logs

PEER = Path(os.environ.get("DILOG_PEER", ROOT.parent / "shared" / "peer" / "duckdb_load.py"))


def time_peer(logs: Path, *flags: str):
    if not PEER.exists():
        sys.exit(f"{PEER} is missing. Set DILOG_PEER to the DuckDB script to compare with.")
    return time_process([sys.executable, PEER, logs, scratch("peer"), *flags])


def main() -> None:
    rows = []
    for lines, files in ((2_000_000, 100), (2_000_000, 10_000), (20_000, 100)):
        logs, out = oci_logs(lines, files), scratch("out")
        commands = {
            "runs": ([*DILOG, "runs", logs, "--output", out / "runs.parquet"], []),
            "load": ([*DILOG, "load", logs, "--store", out / "store"], ["--keep-lines"]),
        }
        for name, (command, flags) in commands.items():
            if sys.argv[1:] and name not in sys.argv[1:]:
                continue
            ours = time_process(command, before=lambda: scratch("out"))
            peer = time_peer(logs, *flags)
            rows.append(
                [
                    f"`dilog {name}`",
                    f"{lines:,} in {files:,}",
                    ours,
                    peer,
                    f"{ours.seconds / peer.seconds:.2f}",
                ]
            )
    print_table(["Command", "Lines in files", "dilog", "DuckDB", "dilog's time ÷ DuckDB's"], rows)


if __name__ == "__main__":
    main()
