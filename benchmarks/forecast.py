"""Forecasts: their error against the mean of the last ten runs, and their speed.

python -m benchmarks.forecast [accuracy] [held_out] [speed] [real FILE...]
"""

import sys
from datetime import timedelta
from pathlib import Path

import polars as pl

import dilog
from benchmarks.forecast_cases import HELD_OUT, KINDS, Kind, caught
from benchmarks.harness import DILOG, print_table, scratch, time_process
from benchmarks.servers import large_store
from dilog.wording.words import duration

JOBS, REAL_RUNS = 200, 60
HEADINGS = ["Runs", "Mean error", "Of the last ten", "Ratio", "Ratio of medians", "In the range"]


def scores(rows: pl.DataFrame) -> list:
    """HEADINGS, from forecasts with their true `end` and that by the `last_ten`."""
    ours, theirs = (
        (rows[name] - rows["end"]).dt.total_microseconds().abs() / 1e6
        for name in ("expected_end", "last_ten")
    )
    held = rows.select(pl.col("end").is_between("earliest_end", "latest_end").mean()).item()
    return [
        *(rows.height, duration(ours.mean()), duration(theirs.mean())),
        *(f"{ours.mean() / theirs.mean():.3f}", f"{ours.median() / theirs.median():.3f}"),
        f"{held:.0%}",
    ]


def generated(kinds: dict[str, Kind], jobs: int = JOBS) -> None:
    rows = []
    for name, kind in kinds.items():
        history, truths = caught(kind, jobs)
        rows.append([name, *scores(truths.join(history.forecast(), on="job"))])
    print_table(["Kind", *HEADINGS], rows)


def real(files: list[str], most: int = REAL_RUNS) -> None:
    """Each of the last runs of each job, forecast at its start from the logs before it."""
    rows = []
    for file in files:
        history = dilog.scan(file).in_memory()
        runs = history.runs().filter(status="succeeded").drop_nulls("duration_s").sort("started_at")
        mean = pl.col("duration_s").rolling_mean(10).shift().over("job")
        runs = runs.with_columns(mean=mean).drop_nulls("mean").filter(pl.col("duration_s") > 0)
        found = [
            history.at(run["started_at"])
            .forecast()
            .filter(run_id=run["run_id"], job=run["job"])
            .with_columns(
                end=run["ended_at"], last_ten=run["started_at"] + timedelta(seconds=run["mean"])
            )
            for run in runs.tail(most).to_dicts()
        ]
        if found:
            rows.append([Path(file).name, *scores(pl.concat(found))])
    print_table(["Log", *HEADINGS], rows)


def speed() -> None:
    """On a million runs, with no deadline, with one on a hundredth of the jobs, and on all."""
    store, rows = large_store(), []
    names = dilog.Store(store).history().jobs()["job"].unique().sort()
    for label, jobs in (("none", []), ("1% of jobs", names[::100]), ("all jobs", ["*"])):
        settings = scratch("forecast") / "dilog.toml"
        entries = "".join(f'[[expect]]\njob = "{job}"\ndeadline = "2h"\n' for job in jobs)
        ignoring = '[check]\nignore = ["at risk", "outgrowing"]\n'
        times = []
        for command, more in (("forecast", ""), ("check", ""), ("check", ignoring)):
            settings.write_text(entries + more)
            options = ["--store", store, "--settings", settings, "--now", "latest"]
            times.append(time_process([*DILOG, command, *options]))
        rows.append([label, *times])
    print_table(["Deadlines", "`dilog forecast`", "`dilog check`", "Without forecasts"], rows)


def main() -> None:
    asked = sys.argv[1:] or ["accuracy", "held_out", "speed"]
    if "accuracy" in asked:
        generated(KINDS)
    if "held_out" in asked:
        generated(HELD_OUT)
    if "speed" in asked:
        speed()
    if "real" in asked:
        real(asked[asked.index("real") + 1 :])


if __name__ == "__main__":
    main()
