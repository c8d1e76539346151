"""What ADF's tables of pipeline and activity runs share: the way into `adf.common`."""

import polars as pl

from dilog.model.schema import TEXT_MAP, TIME, Schema, complete
from dilog.parsing.lines import PLACE
from dilog.readers.adf import common as adf
from dilog.readers.adf.inputs import INPUT
from dilog.readers.format import Parsed
from dilog.readers.tables.nested import with_json
from dilog.readers.tables.statuses import unknown_words
from dilog.readers.values import status, texts

_SHARED: Schema = {
    **texts("run_id", "name", "status", "resource"),
    **dict.fromkeys(("started_at", "ended_at", "observed_at"), TIME),
    "is_debug": pl.Boolean(),
}
_PIPELINE: Schema = {
    **texts("group_id", "execution_start", "message", "failure_type"),
    **texts("invoker_id", "invoker_name", "invoker_type", "invoker_run_id", "invoker_pipeline"),
    "parameters": TEXT_MAP,
}
_ACTIVITY: Schema = {
    **texts("pipeline_run_id", "pipeline_name", "type", "retries"),
    "input": INPUT,
    "output": adf.OUTPUT,
    "error": adf.ERROR,
    "user_properties": TEXT_MAP,
}


def adf_runs(pipelines: pl.LazyFrame, activities: pl.LazyFrame | None = None) -> Parsed:
    """Read rows whose columns are named as `adf.common` needs them. Any may be absent.

    `started_at` and `ended_at` are times, and a nested column may still be JSON text.
    """
    observations, problems, kinds = [], [], []
    for rows, needs, read, kind in (
        (pipelines, _PIPELINE, adf.pipeline_runs, "pipeline row"),
        (activities, _ACTIVITY, adf.activity_runs, "activity row"),
    ):
        if rows is not None:
            records, broken = with_json(rows, {n: t for n, t in needs.items() if t.is_nested()})
            records = complete(records, PLACE | {"row": pl.UInt32()} | _SHARED | needs)
            found, faults = read(records.rename({"started_at": "start", "ended_at": "end"}))
            meant = records.with_columns(meaning=status(pl.col("status"), adf.STATUSES))
            observations += found
            problems += [*faults, *broken, unknown_words(meant, "status", "meaning")]
            kinds.append(records.select("row", kind=pl.lit(kind)))
    return Parsed(observations, pl.concat(kinds), problems=problems)
