"""Runs every benchmark, or those named: `python -m benchmarks [NAME...]`."""

import subprocess
import sys

from benchmarks.harness import ROOT

ALL = (
    *("oci_logs", "json_readers", "table_readers", "text_logs", "store", "object_storage"),
    *("fetching", "airflow", "cluster", "commands", "drift", "causes"),
    *("failures", "health", "lineage", "forecast", "dashboard", "live"),
)

for name in sys.argv[1:] or ALL:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT, check=True)
