"""The statuses that every tool's own words map to."""

from enum import StrEnum

import polars as pl


class Status(StrEnum):
    """In rising order: of two statuses reported for the same instant, the later one here stands."""

    UNKNOWN = "unknown"
    QUEUED = "queued"
    RUNNING = "running"
    SKIPPED = "skipped"
    SUCCEEDED = "succeeded"
    CANCELLED = "cancelled"
    FAILED = "failed"


STATUS = pl.Enum([status.value for status in Status])
FINAL = ["skipped", "succeeded", "cancelled", "failed"]

is_finished = pl.col("status").is_in(FINAL)
is_unfinished = pl.col("status").is_in(["queued", "running"])
is_failed = pl.col("status") == "failed"
is_succeeded = pl.col("status") == "succeeded"
