"""`impact`, `forecast` and `sla` beside `check`, with 20,000 datasets.

python -m benchmarks.lineage [RUNS]

Daily jobs in ten layers each write a table and read up to two of the layer before. A cell has the
time elapsed for the whole command, and in brackets its CPU seconds.
"""

import resource
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DILOG, prepared, print_table, time_process
from dilog import Store
from dilog.cli import dilog

END = datetime(2026, 6, 1, tzinfo=UTC)
DAYS, LAYERS, STEPS, SUBJECTS = 44, 10, 4, 10
REPEATS = 3


def estate(runs: int, *, with_datasets: bool) -> pl.DataFrame:
    """Jobs of STEPS steps. On the last day the first job fails, and so does one step in 500."""
    random = np.random.default_rng(17)
    width = runs // DAYS // (STEPS + 1) // LAYERS * STEPS
    table = np.arange(width * LAYERS)
    layer, place = np.divmod(table, width)
    # Most tables keep to their subject area, and one in fifty reads from any.
    area = width // SUBJECTS
    near = place // area * area + random.integers(area, size=table.size)
    other = np.where(
        random.random(table.size) < 0.02, random.integers(width, size=table.size), near
    )
    below = (layer - 1) * width
    name = pl.col("table", "first", "second")
    steps = pl.DataFrame(
        {"table": table, "first": below + place, "second": below + other % width, "layer": layer}
    ).with_columns(
        name.cast(pl.String).str.replace("^-", "erp.t").str.replace(r"^\d", "dw.t$0"),
        job=pl.format("job_{}", pl.col("table") // STEPS),
        step=pl.format("load_{}", "table"),
        turn=pl.col("table") % STEPS,
    )
    rows = pl.DataFrame({"day": range(DAYS)}).join(steps, how="cross")
    minutes = pl.col("day") * 1440 + pl.col("layer") * 60 + pl.col("turn") * 10
    start = pl.lit(END - timedelta(days=DAYS)) + pl.duration(minutes=minutes)
    is_first = (pl.col("table") == "dw.t0") & (pl.col("day") == DAYS - 1)
    fails = is_first | pl.lit(pl.Series(random.random(rows.height) < 0.002))
    rows = rows.select(
        "job",
        "step",
        run_id=pl.format("{}-{}", "job", "day"),
        status=pl.when(fails).then(pl.lit("failed")).otherwise(pl.lit("succeeded")),
        started_at=start,
        ended_at=start + pl.duration(seconds=pl.Series(random.integers(240, 360, rows.height))),
        rows_written=pl.Series(random.integers(9_000, 11_000, rows.height)),
        error=pl.when(fails).then(pl.lit("Connection refused")),
        source=pl.format("{}, {}", "first", "second"),
        target="table",
    )
    return rows if with_datasets else rows.drop("source", "target")


def stored(runs: int, *, with_datasets: bool) -> Path:
    def write(folder: Path) -> None:
        estate(runs, with_datasets=with_datasets).write_parquet(folder / "runs.parquet")
        Store(folder / "store").load(folder / "runs.parquet")
        (folder / "dilog.toml").write_text('[[expect]]\njob = "job_1*"\ndeadline = "12:00"\n')

    return prepared(f"lineage-{runs}-{'with' if with_datasets else 'without'}", write)


def timed(folder: Path, command: str) -> str:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    options = ["--now", "latest", "--store", folder / "store", "--settings", folder / "dilog.toml"]
    before = spent()
    timing = time_process([*DILOG, *command.split(), *options], repeats=REPEATS)
    return f"{timing} ({(spent() - before) / REPEATS:.2f})"


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 1_010_000
    plain, linked = (stored(runs, with_datasets=flag) for flag in (False, True))
    history = Store(linked / "store").history()
    tables = history._edges()["dataset"].unique()
    last = f"dw.t{history._edges().filter(direction='write').height - 1}"
    commands = ["check", f"impact job_0-{DAYS - 1}", "impact job_0", f"impact {last}"]
    commands += [
        f"lineage {last}",
        *(name for name in ("forecast", "sla") if name in dilog.commands),
    ]
    rows = [["`check`, without datasets", timed(plain, "check")]]
    rows += [[f"`{command}`", timed(linked, command)] for command in commands]
    size = history.table.select(pl.len()).collect().item()
    print_table(["", f"{size:,} runs and steps, {tables.len():,} datasets"], rows)


if __name__ == "__main__":
    main()
