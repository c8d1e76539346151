"""Large generated inputs for the benchmarks. Each is made once and kept under benchmarks/.data."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import prepared
from dilog.demo import write_oci_logs
from dilog.history import History
from dilog.history.base import Tables
from dilog.model.rollup import run_table
from dilog.model.schema import FILES, LINES, OBSERVATIONS, PROBLEMS, TIME

END = datetime(2026, 6, 30, 12, tzinfo=UTC)
HOUR, DAY = 3600, 86400

# A code, and a message that takes a table and a number.
ERRORS = [
    ("ORA-00942", 'ORA-00942: table or view "STAGE"."{}" does not exist (session {})'),
    ("ORA-01653", "ORA-01653: unable to extend table DW.{} by {} in tablespace DW_DATA"),
    ("ORA-00001", "ORA-00001: unique constraint (DW.PK_{}) violated at row {}"),
    ("ORA-12170", "java.sql.SQLException: {}: ORA-12170: TNS:Connect timeout after {} ms"),
    ("ORA-00060", "ORA-00060: deadlock detected while waiting for resource {}, process {}"),
    (
        "2200",
        "Failure happened on 'Sink' side. ErrorCode=SqlOperationFailed,'Type=Microsoft."
        "DataTransfer.Common.Shared.HybridDeliveryException,Message=String or binary data would "
        "be truncated in table '{}', row {}.,Source=Microsoft.DataTransfer.ClientLibrary,'",
    ),
    (
        "2200",
        "ErrorCode=UserErrorFileNotFound,'Type=Microsoft.DataTransfer.Common.Shared."
        "HybridDeliveryException,Message=No file at landing/{}/part-{}.csv,Source=Client,'",
    ),
    (
        "2108",
        "Error calling the endpoint https://api.example.com/{}?page={}: 429 Too Many Requests",
    ),
    ("DF-Executor-OutOfMemoryError", "Job failed at sink '{}': out of memory in stage {}"),
    (None, "Database Error in model {}\n  division by zero at line {}"),
]


def oci_logs(lines: int, files: int) -> Path:
    """A folder of exactly `files` Connector Hub objects, with about `lines` lines in all."""

    def write(folder: Path) -> None:
        write_oci_logs(folder, lines, files, end=END)

    return prepared(f"oci-{lines}-{files}", write) / "oci"


def large_observations(runs: int = 1_000_000, jobs: int = 5_000, seed: int = 0) -> pl.DataFrame:
    """One final observation for each of `runs` runs and steps of `jobs` jobs, up to END.

    The history reaches as far back as it takes to fill the rows.
    """
    random = np.random.default_rng(seed)
    tops = _scheduled(_jobs(jobs, random), runs)
    steps = _timed(_with_retries(_steps(tops, random), random))
    name = pl.format("job_{}", pl.col("job").cast(pl.String).str.zfill(5))
    alone, is_loop = pl.col("width") == 0, pl.col("width") > 5
    table = pl.format("table_{}_{}", "job", "place")
    failed = pl.col("failed")
    leaves = steps.with_columns(
        number=pl.int_range(pl.len()) + tops.height,
        parent=pl.when(~alone).then("top"),
        name=pl.when(alone)
        .then(name)
        .when(is_loop)
        .then(pl.lit("copy_table"))
        .otherwise(pl.format("step_{}", "place")),
        kind=pl.when(is_loop).then(pl.lit("copy")).otherwise(pl.lit("data flow")),
        item=pl.when(is_loop).then(table),
        target=pl.format("dw.{}", table),
        rows_read=pl.when(~failed).then("rows"),
        rows_written=pl.when(~failed).then("rows"),
        bytes_read=pl.when(~failed).then(pl.col("rows") * 87),
        error_code=pl.when(failed).then(pl.lit(pl.Series([c for c, _ in ERRORS])).gather("error")),
        error_message=pl.coalesce(
            pl.when(failed & (pl.col("error") == n)).then(pl.format(text, table, "rows"))
            for n, (_, text) in enumerate(ERRORS)
        ),
    )
    parents = (
        steps.filter(~alone)
        .group_by("top")
        .agg(
            pl.col("job", "system", "workspace", "due").first(),
            pl.col("start").min() - 1,
            pl.col("end").max() + 1,
            failed=(failed & ~pl.col("is_retried")).any(),
        )
        .with_columns(number=pl.col("top").cast(pl.Int64), name=name, kind=pl.lit("pipeline"))
    )
    rows = (
        pl.concat([parents, leaves], how="diagonal")
        .sort(-pl.col("due"), "top", "number")
        .head(runs)
        .reverse()
    )
    observed = rows.with_columns(
        scope=pl.lit(""),
        run_id=_run_id(pl.col("number")),
        parent_run_id=_run_id(pl.col("parent")),
        final=True,
        exactness=2,
        mention=False,
        status=pl.when(failed).then(pl.lit("failed")).otherwise(pl.lit("succeeded")),
        started_at=_instant("start"),
        ended_at=_instant("end"),
        observed_at=_instant("end"),
    )
    return observed.select(
        pl.col(column).cast(dtype) for column, dtype in OBSERVATIONS.items() if column in observed
    )


def large_history(runs: int = 1_000_000, jobs: int = 5_000, seed: int = 0) -> History:
    """The History of `large_observations`, in memory and as of its newest record."""

    def write(folder: Path) -> None:
        run_table(large_observations(runs, jobs, seed)).write_parquet(folder / "runs.parquet")

    table = pl.read_parquet(prepared(f"history-{runs}-{jobs}-{seed}", write) / "runs.parquet")
    empty = (pl.LazyFrame(schema=schema) for schema in (LINES, PROBLEMS, FILES))
    return History(Tables(table.rechunk().lazy(), *empty)).at("latest")


def _jobs(count: int, random: np.random.Generator) -> pl.DataFrame:
    """`width` is the number of steps: none, a few in a row, or a loop over eight tables."""
    cadence = random.choice(["hourly", "daily", "weekdays"], count, p=[0.02, 0.7, 0.28])
    is_hourly = cadence == "hourly"
    return pl.DataFrame(
        {
            "job": np.arange(count),
            "system": random.choice(["oci-di", "adf", "odi", "dbt"], count),
            "workspace": random.choice(["prod", "prod-eu", "test", "dev"], count),
            "on_weekdays": cadence == "weekdays",
            "period": np.where(is_hourly, HOUR, DAY),
            "offset": random.integers(0, 96, count) * 900,
            "width": random.choice([0, 2, 3, 5, 8], count, p=[0.76, 0.08, 0.07, 0.05, 0.04]),
            "usual_s": random.lognormal(4.8, 0.7, count).clip(5, np.where(is_hourly, 120, 1500)),
            "usual_rows": random.lognormal(11, 1.5, count),
            "overhead": random.uniform(0.05, 0.9, count),
            "failure_rate": random.beta(0.5, 25, count),
        }
    )


def _scheduled(jobs: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Top-level runs, due in epoch seconds, that make at least `rows` rows with their steps."""
    period, offset = pl.col("period"), pl.col("offset")
    a_week = 7 * DAY / period * (1 - pl.col("on_weekdays") * 2 / 7) * (1 + pl.col("width"))
    days = int(np.ceil(7 * rows / jobs.select(a_week.sum()).item())) + 3
    last = (int(END.timestamp()) - offset) // period * period + offset
    weekday = (pl.col("due") // DAY + 3) % 7
    return (
        jobs.with_columns(ago=pl.int_ranges(days * DAY // period))
        .explode("ago")
        .with_columns(due=last - pl.col("ago") * period)
        .with_columns(is_weekend=weekday >= 5)
        .filter(~(pl.col("on_weekdays") & pl.col("is_weekend")))
        .with_row_index("top")
    )


def _steps(tops: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """The runs that do the work: a job's steps, or the job itself if it has none."""
    steps = tops.with_columns(place=pl.int_ranges(pl.col("width").clip(1))).explode("place")
    count, overhead = steps.height, pl.col("overhead")
    load = (1 - 0.4 * pl.col("is_weekend")) * pl.Series(random.lognormal(0, 0.1, count))
    size = 0.5 + (pl.col("job") + pl.col("place") * 3) % 7 / 6
    noise = pl.Series(random.lognormal(0, 0.08, count))
    return steps.with_columns(
        rows=(pl.col("usual_rows") * size * load).cast(pl.Int64),
        seconds=pl.col("usual_s") * size * (overhead + (1 - overhead) * load) * noise,
        failed=pl.col("failure_rate") > pl.Series(random.random(count)),
        error=(pl.col("job") + pl.Series(random.geometric(0.6, count))) % len(ERRORS),
        delay=pl.Series(random.uniform(2, 20, count)),
    )


def _with_retries(steps: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Half of the failed steps pass at a second attempt."""
    is_retried = (
        pl.col("failed") & (pl.col("width") > 0) & pl.Series(random.random(steps.height) < 0.5)
    )
    firsts = steps.with_columns(attempt=1, is_retried=is_retried)
    seconds = firsts.filter("is_retried").with_columns(attempt=2, failed=False, is_retried=False)
    return pl.concat([firsts, seconds]).sort("top", "place", "attempt")


def _timed(steps: pl.DataFrame) -> pl.DataFrame:
    seconds = pl.col("seconds") * (1 - 0.7 * pl.col("failed"))
    end = pl.col("due") + (pl.col("delay").first() + seconds.cum_sum()).over("top")
    return steps.with_columns(end=end).with_columns(start=pl.col("end") - seconds)


def _instant(seconds: str) -> pl.Expr:
    return ((pl.col(seconds) * 1000).cast(pl.Int64) * 1000).cast(TIME)


def _run_id(number: pl.Expr) -> pl.Expr:
    """As long as a UUID, and in no order."""
    digits = number.cast(pl.Int64)
    scattered = (digits * 48_271 % 99_999_989).cast(pl.String).str.zfill(8)
    return pl.format("{}-0000-4000-8000-{}", scattered, digits.cast(pl.String).str.zfill(12))
