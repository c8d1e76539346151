"""Every query command as a whole process, on the demo's store and on one of a million runs."""

import sys

from benchmarks.dashboard import large_store
from benchmarks.harness import DILOG, print_table, scratch, time_process
from dilog import Store, demo

QUERIES = (
    *("runs", "show", "logs --since 1h", "jobs", "summary", "drift", "failures", "trouble"),
    *("timeliness", "completeness", "consumption", "check", "report"),
)


def main() -> None:
    small = Store(scratch("commands") / "store")
    small.load(demo.write(small.path.parent / "logs"))
    stores = [small, Store(large_store())]
    newest = [
        store.history().runs(lazy=True).select("run_id").first().collect().item()
        for store in stores
    ]
    rows = [
        ["`python -c 'import polars'`", time_process([sys.executable, "-c", "import polars"]), ""],
        ["`dilog --help`", time_process([*DILOG, "--help"]), ""],
    ]
    for query in QUERIES:
        timings = [
            time_process(
                [
                    *DILOG,
                    *query.split(),
                    *[run_id] * (query == "show"),
                    "--now",
                    "latest",
                    "--store",
                    store.path,
                ],
                repeats=3 if store is small else 1,
            )
            for store, run_id in zip(stores, newest, strict=True)
        ]
        rows.append([f"`dilog {query}`", *timings])
    sizes = [
        f"{(status := store.status()).runs + status.steps:,} runs and steps" for store in stores
    ]
    print_table(["Command", *sizes], rows)


if __name__ == "__main__":
    main()
