"""What a billion lines need: who spends the processor time of a load of 2 million, on Dask."""

import os
import subprocess
import sys
import time

import distributed
import psutil

from benchmarks.harness import print_table, scratch
from benchmarks.inputs import oci_logs
from dilog import Store

LINES = 2_000_000


def dask(*words) -> psutil.Popen:
    command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen(command, env=os.environ | {"POLARS_MAX_THREADS": "1"}, **quiet)


def main() -> None:
    logs, file = oci_logs(LINES, 100), scratch("scheduler") / "scheduler.json"
    found_by = "--scheduler-file", str(file)
    cluster = [dask("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", *found_by)]
    cluster += [dask("worker", "--nthreads", "1", "--no-nanny", *found_by) for _ in range(2)]

    def spent() -> tuple[float, ...]:
        workers = sum(sum(process.cpu_times()[:2]) for process in cluster)
        return workers, time.process_time(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    try:
        with distributed.Client(scheduler_file=file) as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        Store(scratch("cluster")).load(oci_logs(20_000, 100), cluster=address)  # for the imports
        store, before = Store(scratch("cluster")), spent()
        store.load(logs, cluster=address)
        workers, here, sent = (now - then for now, then in zip(spent(), before, strict=True))
    finally:
        for process in cluster:
            process.kill()
    scale = 1e9 / LINES
    rows = [
        [stage, f"{seconds * scale / 3600:.2f}", f"{seconds / (workers + here):.1%}"]
        for stage, seconds in (("the cluster", workers), ("the loading machine", here))
    ]
    print_table(["", "Core-hours for a billion", "Share"], rows)
    sizes = (sent, store.status().bytes)
    print_table(["Sent in all", "Stored"], [[f"{size * scale / 1e9:.0f} GB" for size in sizes]])


if __name__ == "__main__":
    main()
