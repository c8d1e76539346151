"""The columns of every table. docs/run-table.md explains them to users."""

from enum import StrEnum

import numpy as np
import polars as pl

from dilog.model.status import STATUS

# Polars looks NumPy up on first use, and fails if two threads do so at once.
pl.Series(np.zeros(1))

Schema = dict[str, pl.DataType]

TIME = pl.Datetime("us", "UTC")
TEXT_MAP = pl.Map(pl.String, pl.String)
_TEXT, _COUNT, _NUMBER, _FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()

# What a run read and wrote. A link is another name for it: a file's table, or a table's folder.
DATASET = pl.Struct(
    dict.fromkeys(("direction", "namespace", "table", "link_namespace", "link_table"), _TEXT)
)
# What each step of a project reads and writes, whether it ran or not.
EDGE = pl.Struct(dict.fromkeys(("step", "direction", "table"), _TEXT))
LINEAGE: Schema = {"datasets": pl.List(DATASET), "graph": pl.List(EDGE)}

KEY = ("system", "scope", "run_id")
JOB = ("system", "workspace", "job")
SERIES = (*JOB, "step", "item")
MAPS = ("parameters", "outputs", "attributes")
maps_never_null = pl.col(MAPS).fill_null(pl.lit({}, TEXT_MAP))
"""For frames that users get: Polars' `reverse` panics on a map column that is all null."""

# What a parent takes as the sum over its children, unless the tool gave a figure for it.
VOLUMES = (
    "rows_read",
    "rows_written",
    "rows_inserted",
    "rows_updated",
    "rows_deleted",
    "rows_rejected",
    "bytes_read",
    "bytes_written",
    "null_values",
    "transformed_values",
    "total_values",
)


class Nature(StrEnum):
    """How the records of a format relate to each other."""

    EVENT = "event"
    """The tool only appends them. They add up, and a failure outranks a later success."""

    STATE = "state"
    """Each is all that was known of a run at one time. The newest replaces the others."""

    ROW = "row"
    """Of a table that defines no key. Finished rows that differ in times or status are two runs."""

    POST = "post"
    """They add up, and the one that arrived last corrects the others."""

    WHOLE_POST = "whole post"
    """A post that replaces the earlier ones."""


# What a reader may say about a run, and the run table keeps.
FACTS: Schema = {
    "workspace": _TEXT,
    "application": _TEXT,
    "parent_run_id": _TEXT,
    "name": _TEXT,
    "task_key": _TEXT,
    "shared_id": _TEXT,
    "run_name": _TEXT,
    "kind": _TEXT,
    "item": _TEXT,
    "status": STATUS,
    "source_status": _TEXT,
    "attempt": _COUNT,
    "rerun_of": _TEXT,
    "scheduled_at": TIME,
    "next_scheduled_at": TIME,
    "started_at": TIME,
    "ended_at": TIME,
    "first_log_at": TIME,
    "last_log_at": TIME,
    "duration_s": _NUMBER,
    "queue_s": _NUMBER,
    "first_byte_s": _NUMBER,
    "transfer_s": _NUMBER,
    "declared_s": _NUMBER,
    **dict.fromkeys(VOLUMES, _COUNT),
    "billing_units": _NUMBER,
    "billing_unit": _TEXT,
    "cost": _NUMBER,
    "cost_unit": _TEXT,
    "error_code": _TEXT,
    "error_message": _TEXT,
    "source": _TEXT,
    "target": _TEXT,
    **LINEAGE,
    "trigger": _TEXT,
    "owner": _TEXT,
    "runtime": _TEXT,
    "parallelism": _COUNT,
    **dict.fromkeys(MAPS, TEXT_MAP),
    "note": _TEXT,
    "is_job": _FLAG,
    "is_container": _FLAG,
    "is_debug": _FLAG,
    "is_partial": _FLAG,
    "successes_only": _FLAG,
    "file": _TEXT,
}

# What a reader tells the roll-up, and the run table does not keep.
HINTS: Schema = {
    # The facts are about a run, but do not prove that there is one: a trigger's record, say.
    "mention": _FLAG,
    # The step that started this run. It replaces parent_run_id when that step is known.
    "called_by": _TEXT,
    # Another name of the run, which other formats know too. model/aliases.py has the rules.
    "alias": _TEXT,
    # The format logs no outcome for a parent.
    "steps_decide": _FLAG,
    # The run's own record says that it is under way. Its steps can then only make it fail.
    "awaits_end": _FLAG,
    # Counts only while no sibling of the same kind comes from a native log.
    "stand_in": _FLAG,
    # An error line. The first few stand in for the message of a failed run that reports none.
    "error_hint": _TEXT,
    # The volumes are those of one part of the run, such as a dataset. The parts are summed.
    "part": _TEXT,
    # The status is what dilog once inferred. Where the steps are known, they decide again.
    "was_inferred": _FLAG,
    # The log that this run is from. It is not `successes_only` if any run in it has failed.
    "ledger": _TEXT,
    # The mention that holds this run's design: its name, kind, target, attributes and `under`.
    "defined_by": _TEXT,
    # Failing that, a step is defined by `<its parent's blueprint>/<its place>`.
    "blueprint": _TEXT,
    "place": _TEXT,
    # The name of a run whose design is not known.
    "default_name": _TEXT,
    # The step hangs under its sibling `<parent_run_id>/<under>`, if that is known.
    "under": _TEXT,
    # Counts the executions at one place. One that follows a failure is a retry, any other a loop.
    "turn": _COUNT,
    # The log in which this record has no end, or with `is_rest` no start: it may have been rotated.
    "cut_in": _TEXT,
    "is_rest": _FLAG,
}

# What a reader says of the record itself, to tell runs and versions apart. docs/run-table.md has
# the rules.
ORIGIN: Schema = {
    "format": _TEXT,
    # One of `Nature`.
    "nature": _TEXT,
    # Equal for the observations of one record, which stand or fall together.
    "record": pl.UInt64(),
    # Names the fields that the export has. A state replaces only one that could say as much.
    "shape": _TEXT,
    # Stands for the rest of a row. Rows of one file that differ here are two runs.
    "other_cells": pl.UInt64(),
    # The job that a step's own row names.
    "of_job": _TEXT,
    # The tool never gives this id to another run, whatever its records seem to say.
    "never_reused": _FLAG,
    # The times have no time of day.
    "by_day": _FLAG,
    # The times are only a guess at the day and the zone. Their order in the `ledger` is certain.
    "undated": _FLAG,
    # The workspace is only the folder that the file lay in, so a copy may have another.
    "by_file": _FLAG,
}

# With `by_file`, what a copy of the file in another place may have otherwise.
FROM_THE_FILE = ("file", "chunk", "origin", "record", "workspace")

# A run's row depends only on the observations that a chain of equal values here leads to.
LINKS = (
    "run_id",
    "parent_run_id",
    "called_by",
    "defined_by",
    "blueprint",
    "ledger",
    "alias",
    "cut_in",
)

# Which versions of which files or tables hold a chunk of observations. A higher edition is newer.
EDITIONS: Schema = {"chunk": _COUNT, "place": _TEXT, "edition": _COUNT}

# Of two values for one field, the one that ranks higher by these stands.
RANK: Schema = {"final": _FLAG, "exactness": pl.Int8(), "observed_at": TIME}

OBSERVATIONS: Schema = {**dict.fromkeys(KEY, _TEXT), **RANK, **ORIGIN, **HINTS, **FACTS}

_RUN_COLUMNS: Schema = {
    **FACTS,
    **dict.fromkeys((*KEY, "root_run_id", "job", "step", "parent_name"), _TEXT),
    **dict.fromkeys(("depth", "steps_succeeded", "steps_failed"), _COUNT),
    **dict.fromkeys(("status_inferred", "is_leaf", "is_fault", "last_attempt"), _FLAG),
    **dict.fromkeys(("failed_step", "failed_run_id"), _TEXT),
    **dict.fromkeys(("steps_started_at", "steps_ended_at", "last_seen_at"), TIME),
    "work_s": _NUMBER,
}
_LEADING = (
    *("system", "workspace", "job", "step", "item", "run_id", "status", "started_at", "ended_at"),
    *("duration_s", "work_s", "queue_s", *VOLUMES[:8], "steps_succeeded", "steps_failed"),
    *("error_code", "error_message", "failed_step", "parent_run_id", "root_run_id", "depth"),
)
RUNS: Schema = {name: _RUN_COLUMNS[name] for name in (*_LEADING, *_RUN_COLUMNS)}

LINES: Schema = {
    "time": TIME,
    "level": _TEXT,
    "message": _TEXT,
    **dict.fromkeys((*KEY, "record_id", "file"), _TEXT),
    # Counts equal lines in one file, where they have no ids.
    "occurrence": _COUNT,
}

# severity: "error" (input was lost), "warning" (read, with a doubt) or "skipped" (not a run log).
PROBLEMS: Schema = {"file": _TEXT, "line": _COUNT, "reason": _TEXT, "severity": _TEXT}

FILES: Schema = {"file": _TEXT, "format": _TEXT, "kind": _TEXT, "records": _COUNT}

# What became of a record. It is "repeated" if it equals an earlier one of its file or adds to no
# run, and "passed_over" if it is about something else.
OUTCOMES = ("used", "repeated", "rejected", "passed_over")

# A file's `records` are the sum of the outcomes. The runs and steps are those of the file alone.
COUNTS: Schema = dict.fromkeys(("records", *OUTCOMES, "runs", "steps"), _COUNT)

# How a table was read: the headers of each role as JSON, the same as a mapping in TOML, and whether
# dilog worked it out from more than the usual names of columns.
READING: Schema = {"roles": _TEXT, "mapping": _TEXT, "is_worked_out": _FLAG}

# The keys of the headers of a file's tables, the main one first. A skipped file has no more.
# A file `lacks_header` if only its values told its columns apart.
TABLES: Schema = {"tables": pl.List(_TEXT), "lacks_header": _FLAG}

ACCOUNTS: Schema = {"file": _TEXT, **COUNTS, **READING, **TABLES}


# When a run happened, for ordering and date filters, even if its start is unknown.
happened_at = pl.coalesce("started_at", "ended_at", "last_seen_at")


def complete(frame: pl.LazyFrame, schema: Schema) -> pl.LazyFrame:
    """Exactly the schema's columns, in its order and types; absent ones are null."""
    present = frame.collect_schema()
    return frame.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in present
    ).select(pl.col(name).cast(dtype) for name, dtype in schema.items())


def stacked(frames: list[pl.DataFrame], schema: Schema) -> pl.DataFrame:
    """One frame of many, with the columns that any has; the whole schema if all are empty."""
    filled = [frame for frame in frames if frame.height]
    return pl.concat(filled, how="diagonal") if filled else pl.DataFrame(schema=schema)


def total(values: pl.Expr) -> pl.Expr:
    """A sum that stays unknown, not 0, when every value is unknown."""
    return pl.when(values.count() > 0).then(values.sum())
