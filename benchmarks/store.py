"""The store at size: a first load's time, memory and bytes, then adding one file to it."""

import shutil
import sys
from datetime import timedelta

from benchmarks.harness import DILOG, prepared, print_table, scratch, time_process
from benchmarks.inputs import oci_logs
from benchmarks.oci_logs import ratio, time_peer
from dilog import Store
from tests.records import adf_pipeline, at, oci_pipeline, write


def megabytes(folder) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def first_loads():
    """The logs and the store of the largest load."""
    rows = []
    for lines in (2_000_000, 20_000_000):
        logs, store = oci_logs(lines, lines // 20_000), scratch("store")
        timing = time_process([*DILOG, "load", logs, "--store", store], repeats=1)
        status = Store(store).status()
        sizes = (f"{megabytes(folder):,.0f} MB" for folder in (logs, store))
        rows.append([f"{lines:,}", f"{status.runs + status.steps:,}", timing, *sizes])
    print_table(["Lines", "Runs and steps", "First load", "Gzipped logs", "Store"], rows)
    return logs, store


def one_more_file(logs, store) -> None:
    """The newest object is forgotten and arrives again, so its runs are half known."""
    newest = max(logs.rglob("*.log.gz"), key=lambda path: path.name)
    small = write(scratch("small") / "small.log.gz", oci_pipeline("new", 4e7, steps=8))
    peers = [time_peer(oci_logs(2_000_000, 100), *flags) for flags in ([], ["--keep-lines"])]
    rows = []
    for title, file in (("103 lines", small), ("20,000 lines", newest)):

        def forget(file=file):
            Store(store).load(file)
            Store(store).forget(file)

        ours = time_process([*DILOG, "load", file, "--store", store], before=forget)
        rows.append([f"add a file of {title}", ours, *(ratio(ours, peer) for peer in peers)])
    ours = time_process([*DILOG, "runs", "--since", "1d", "--now", "latest", "--store", store])
    rows.append(["`dilog runs --since 1d`", ours, *(ratio(ours, peer) for peer in peers)])
    print_table(
        [
            "On that store",
            "Whole process",
            f"÷ DuckDB's rescan of 2 million lines ({peers[0]})",
            f"÷ the same, keeping the lines ({peers[1]})",
        ],
        rows,
    )


def refreshes() -> None:
    layouts = {
        "folders": "y={0:%Y}/m={0:%m}/d={0:%d}/h={0:%H}/m=00/PT1H.json",
        "partitions": "dt={0:%Y-%m-%d}/{0:%H}.json",
        "names": "c/{0:%Y%m%dT%H%M%SZ}_{0:%Y%m%dT%H%M%SZ}.0.log.gz",
    }
    rows = []
    for layout, name in layouts.items():
        timings = []
        for hours in (2_600, 26_000):

            def blob(folder, hour, name=name):
                path = folder / name.format(at(0) + timedelta(hours=hour))
                return write(path, [adf_pipeline(f"{hour} {n}", hour * 3600 + n) for n in range(4)])

            logs = prepared(
                f"dated-{layout}-{hours}",
                lambda to, hours=hours: [blob(to, -h) for h in range(hours)],
            )
            store, added = scratch("dated"), []
            Store(store).load(logs)
            try:
                timings.append(
                    time_process(
                        [*DILOG, "load", "--store", store],
                        before=lambda logs=logs, added=added: added.append(
                            blob(logs, len(added) + 1)
                        ),
                    )
                )
            finally:
                for path in added:
                    path.unlink()
        rows.append([f"dated {layout}", *timings, f"{timings[1].seconds / timings[0].seconds:.2f}"])
    print_table(["Refresh with one new file", "2,600 files", "26,000 files", "Growth"], rows)


def main() -> None:
    if "refresh" not in sys.argv:
        logs, store = first_loads()
        one_more_file(logs, store)
        shutil.rmtree(store)
    refreshes()


if __name__ == "__main__":
    main()
