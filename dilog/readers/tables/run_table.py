"""Any table of runs, by dilog's own column names and their usual synonyms."""

from collections.abc import Set

import polars as pl

from dilog.model import costs
from dilog.model.rollup import UNNAMED
from dilog.model.schema import FACTS, LINEAGE, MAPS, TEXT_MAP, TIME, VOLUMES, Nature
from dilog.readers.file_jobs import with_file_jobs
from dilog.readers.format import Context, Format, Parsed, Record
from dilog.readers.tables.events import paired
from dilog.readers.tables.nested import with_json
from dilog.readers.tables.outcomes import with_outcomes
from dilog.readers.tables.statuses import OwnWords, unknown_words
from dilog.readers.tables.table import Column, Kind, columns_of, filled_in, shape_of, usable
from dilog.readers.values import filled

SYSTEM = "table"


def _either(subjects: str, words: str) -> str:
    """`run job`, `start`: start, run_start, job_start."""
    return " ".join(f"{s}_{w}" for s in ("", *subjects.split()) for w in words.split())


def _by_type(name: str, dtype: pl.DataType) -> Column:
    kinds = {
        TIME: Kind.TIME,
        pl.Int64(): Kind.COUNT,
        pl.Float64(): Kind.NUMBER,
        pl.Boolean(): Kind.FLAG,
    }
    if name.endswith("_s"):
        return Column(Kind.DURATION, name.removesuffix("_s"))
    return Column(Kind.JSON if name in MAPS else kinds.get(dtype, Kind.TEXT))


_RUN = "run job execution exec pipeline batch load task"
_SYNONYMS = {
    "run_id": Column(
        Kind.ID,
        "run_id execution_id exec_id job_run_id pipeline_run_id dag_run_id run_no run_number "
        "run_key batch_id load_id session_id",
    ),
    "job": Column(
        Kind.NAME,
        "job job_name pipeline pipeline_name workflow workflow_name dag_id dag package "
        "package_name process process_name scenario flow flow_name",
    ),
    "step": Column(Kind.TEXT, "step step_name activity activity_name task task_name task_id"),
    "status": Column(Kind.TEXT, _either(_RUN, "status state result outcome")),
    "started_at": Column(
        Kind.TIME,
        _either(
            _RUN,
            "started_at start_time start_datetime start_timestamp start_ts start started "
            "start_at start_date started_on start_dt begin begin_time",
        )
        + " run_at run_date",
    ),
    "ended_at": Column(
        Kind.TIME,
        _either(
            _RUN,
            "ended_at end_time end_datetime end_timestamp end_ts end ended end_at end_date "
            "end_dt finished_at finished finish_time finish completed_at stop_time",
        ),
    ),
    "duration_s": Column(
        Kind.DURATION, _either(_RUN, "duration elapsed elapsed_time") + " execution_time"
    ),
    "queue_s": Column(Kind.DURATION, "queue queue_time queue_duration wait_time"),
    "rows_read": Column(
        Kind.COUNT,
        "rows_read records_read read_rows rows_in input_rows source_rows rows_processed "
        "records_processed row_count record_count rows records",
    ),
    "rows_written": Column(
        Kind.COUNT,
        "rows_written records_written written_rows rows_out output_rows target_rows "
        "rows_loaded records_loaded rows_copied rows_affected",
    ),
    **{
        f"rows_{done}": Column(Kind.COUNT, f"rows_{done} records_{done} {done}_rows {done} {noun}")
        for done, noun in (
            ("inserted", "inserts"),
            ("updated", "updates"),
            ("deleted", "deletes"),
            ("rejected", "rejects"),
        )
    },
    "bytes_read": Column(Kind.COUNT, "bytes_read read_bytes bytes_in bytes_processed bytes"),
    "bytes_written": Column(Kind.COUNT, "bytes_written written_bytes bytes_out"),
    "cost": Column(Kind.NUMBER, costs.HEADERS),
    "cost_unit": Column(Kind.TEXT, "cost_unit cost_currency"),
    "error_message": Column(
        Kind.TEXT,
        "error_message error_msg error_text error_description error failure_reason exception",
    ),
    "message": Column(Kind.TEXT),
    "error_code": Column(Kind.CODE),
    "parent_run_id": Column(Kind.ID, "parent_run_id parent_id parent_execution_id"),
    "workspace": Column(Kind.TEXT, "workspace project"),
    "environment": Column(Kind.TEXT, "environment env"),
    "organisation": Column(
        Kind.TEXT,
        "organisation organization org tenant organisation_id organization_id org_id tenant_id",
    ),
    "map_index": Column(Kind.ID),
    "item": Column(Kind.TEXT, "item table table_name entity"),
    "source": Column(Kind.TEXT, "source source_table source_tables input_tables"),
    "target": Column(Kind.TEXT, "target target_table destination target_tables output_tables"),
    "trigger": Column(Kind.TEXT, "trigger triggered_by trigger_name"),
    # Not "user" or "run as": the account that a job runs under does not answer for it.
    "owner": Column(
        Kind.TEXT,
        _either("job pipeline dag workflow process task data", "owner owners owner_name team")
        + " owned_by owner_email owner_team owning_team team_name responsible responsible_team "
        "maintainer squad",
    ),
    "attempt": Column(Kind.COUNT, "attempt try_number"),
    "name": Column(Kind.NAME),
}
_FACTS = {name: dtype for name, dtype in FACTS.items() if name not in ("file", *LINEAGE)}
_PLAIN = [
    name for name in _FACTS if name not in ("status", "source_status", "name", "parent_run_id")
]
COLUMNS = {
    **{name: _by_type(name, dtype) for name, dtype in _FACTS.items()},
    **_SYNONYMS,
    "id": Column(Kind.ID),
    "succeeded": Column(Kind.FLAG, "succeeded success is_success successful"),
    "has_failed": Column(Kind.FLAG),
    "exit_code": Column(Kind.CODE),
    # The time of a row, where a run has one row at its start and another at its end.
    "event_at": Column(Kind.TIME),
    # A day that goes into the ids of a table without any, in place of the start.
    "run_day": Column(Kind.TIME),
    "system": Column(Kind.TEXT),
    "other_cells": Column(Kind.JSON, gathers="(.+)"),
    # What dilog's own export has besides.
    "scope": Column(Kind.NAME),
    "root_run_id": Column(Kind.ID),
    "depth": Column(Kind.COUNT),
    "last_seen_at": Column(Kind.TIME),
    "status_inferred": Column(Kind.FLAG),
}
_GUID = r"^[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"
_ADVICE = ". Give its meaning under `statuses` in a [[mappings]] entry of dilog.toml"
_TELL_APART = ("other_cells", "of_job", "place", "by_file")
TIMES = {"started_at", "ended_at", "event_at"}
OWN_EXPORT = {"system", "run_id", "root_run_id"}
_NAMES = ("job", "name", "step", "item")
_SUBJECT = (*_NAMES, "run_id", "workspace", "environment", "target")
_NO_TIMES = (
    "no column is known to hold a start or an end, so the runs have no times. "
    "If one does, name it in a [[mappings]] entry of dilog.toml"
)


def is_run_table(found: Record) -> bool:
    """A name, and enough besides to tell runs from a list of projects or meetings."""
    columns = found.keys()
    has_name = bool(columns & {"job", "name", "step"})
    has_outcome = bool(columns & {"status", "succeeded"})
    is_telling = "run_id" in columns or (
        "job" in columns and (has_outcome or "duration_s" in columns)
    )
    return (
        has_name
        and is_telling
        and bool(columns & {"started_at", "ended_at"} or ("run_id" in columns and has_outcome))
    )


def read(
    rows: pl.LazyFrame,
    context: Context,
    system: str = SYSTEM,
    words: OwnWords | None = None,
) -> Parsed:
    """Rows are runs, or steps where they name a parent or have both a job and a step."""
    columns = columns_of(rows)
    is_own = columns >= OWN_EXPORT
    rows = rows if is_own else _with_attributes(rows, columns)
    rows, problems = with_json(rows, dict.fromkeys(MAPS, TEXT_MAP))
    rows = filled_in(rows, COLUMNS)
    if "other_cells" in columns:  # a column `owner` that a mapping set aside names nobody
        is_aside = pl.col("other_cells").str.contains('"owner":', literal=True)
        rows = rows.with_columns(pl.col("owner").fill_null(pl.when(is_aside).then(pl.lit(""))))
    rows, doubts = with_outcomes(rows, columns, words)
    problems += doubts
    if "event_at" in columns:
        rows = paired(rows, [name for name in _SUBJECT if name in columns])
    rows = _with_error_and_note(rows, columns).with_columns(pl.col("system").fill_null(system))
    rows = _as_exported(rows) if is_own else _as_found(rows, columns, context)
    time = pl.coalesce("last_seen_at", "event_at", "ended_at", "started_at")
    rows, rejected = usable(
        rows, run_id=pl.col("run_id"), **({} if is_own else {"job": pl.col("name")})
    )
    kept = (*_PLAIN, "name", "system", "scope", "run_id", "parent_run_id", "source_status")
    runs = rows.select(
        "row",
        observed_at="last_seen_at" if is_own else time,
        status="meaning",
        was_inferred="status_inferred",
        awaits_end=pl.when(pl.col("meaning").is_in(["running", "queued"])).then(not is_own),
        shape=shape_of(columns),
        **({"nature": pl.lit(Nature.STATE.value)} if is_own else {n: n for n in _TELL_APART}),
        **{name: name for name in kept},
    )
    tops = (
        rows.select("file", "system", "scope", "workspace", run_id="root_run_id", name="job")
        .drop_nulls(["run_id", "name"])
        .unique()
    )
    tops = tops.with_columns(mention=True, exactness=0, observed_at=None, steps_decide=not is_own)
    kind = pl.when(pl.col("parent_run_id").is_null()).then(pl.lit("run")).otherwise(pl.lit("step"))
    problems += [rejected, unknown_words(rows, "status", "meaning", _ADVICE)]
    if not columns & TIMES:
        files = rows.select(pl.col("file").unique())
        problems.append(files.with_columns(reason=pl.lit(_NO_TIMES), severity=pl.lit("warning")))
    return Parsed([runs, tops], rows.select("row", kind=kind), problems=problems)


def _with_error_and_note(rows: pl.LazyFrame, columns: Set[str]) -> pl.LazyFrame:
    """A message is the error where the run ended without success. So is `why` in `failed: why`."""
    if not columns & {"message", "status"}:
        return rows
    why = pl.when(pl.col("meaning") == "failed").then("status").str.extract(r"^[^:]+:\s*(\S.*)")
    is_well = pl.col("meaning").is_in(["succeeded", "running", "queued"])
    is_error = ~is_well & pl.col("error_message").is_null()
    return rows.with_columns(
        error_message=pl.coalesce("error_message", pl.when(is_error).then("message"), why),
        note=pl.coalesce("note", pl.when(is_error).then(None).otherwise("message")),
    )


def _with_attributes(rows: pl.LazyFrame, columns: Set[str]) -> pl.LazyFrame:
    """Columns without a role join the attributes, which are still JSON."""
    if "other_cells" not in columns:
        return rows
    if "attributes" not in columns:
        return rows.with_columns(attributes="other_cells")
    members = pl.col("attributes", "other_cells").str.extract(r"(?s)^\{\s*(\S.*)\}$")
    return rows.with_columns(
        attributes="{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}"
    )


def _as_exported(rows: pl.LazyFrame) -> pl.LazyFrame:
    job = pl.col("job").replace(UNNAMED, None)
    is_top = pl.col("parent_run_id").is_null()
    return rows.with_columns(
        job=job,
        name=pl.coalesce(
            "name",
            pl.when(is_top).then(job),
            pl.col("step").str.extract("[^/]*$", 0).replace(UNNAMED, None),
        ),
        scope=pl.col("scope").fill_null(""),
        root_run_id=pl.when(~is_top).then("root_run_id"),
    )


def _as_found(rows: pl.LazyFrame, columns: Set[str], context: Context) -> pl.LazyFrame:
    """Give each row an id, a scope and a parent. Few tables have ids that are unique as given."""
    job = next((name for name in _NAMES if name in columns), "file_job")
    is_by_file = job == "file_job"
    times = ["first_event_at"] if "event_at" in columns else ["run_day", "started_at", "ended_at"]
    made_up = pl.format("{}@{}", job, pl.coalesce(times).dt.epoch("ms"))
    given = next((name for name in ("run_id", "id") if name in columns), None)
    if given == "id" and "event_at" in columns:  # it counts rows, not runs
        given = None
    label = pl.lit(context.options.repository or "")
    others = [] if given else [name for name in (*VOLUMES, "error_message") if name in columns]
    others += [name for name in ("other_cells", "source", "cost") if name in columns]
    if is_by_file:
        rows = with_file_jobs(rows, context.files)
    if "by_day" in columns:  # without a clock or a number, two runs of a day may look alike
        has_no_id = ~pl.col(given).str.contains(r"\d") if given else pl.lit(True)
        is_alike = pl.col("by_day") & has_no_id
        alike = pl.when(is_alike).then(pl.col("digest") ^ pl.col("file").hash())
        turn = pl.int_range(pl.len()).over(alike) * is_alike
        rows, others = rows.with_columns(turn_of_day=turn), [*others, "turn_of_day"]
    map_index = pl.when(pl.col("map_index") != "-1").then("map_index")
    within = pl.concat_str(
        "organisation", "workspace", "environment", separator="/", ignore_nulls=True
    )
    # Airflow gives all jobs' runs of one night the same id, and each table counts from 1.
    counted_in = pl.coalesce("workspace", "environment")
    rows = rows.with_columns(
        job=job,
        run_id=pl.coalesce(given, made_up) if given and is_by_file else given or made_up,
        counted_in=pl.concat_str(label, counted_in, job, separator="/", ignore_nulls=True),
        workspace=pl.coalesce(filled(within), "file_folder" if is_by_file else None),
        by_file=pl.lit(is_by_file or None, pl.Boolean),
        other_cells=pl.struct(others).hash() if others else None,
        of_job=pl.lit(None, pl.String),
        map_index=pl.format("[{}]", map_index),
        place=filled(pl.concat_str(map_index, "target", separator="/", ignore_nulls=True)),
        source_status=pl.coalesce("source_status", "status"),
        root_run_id=pl.lit(None, pl.String),
    )
    if "parent_run_id" in columns:
        return rows.with_columns(name=pl.coalesce("step", "name", "job"), scope=label)
    is_global = pl.col("run_id").str.contains(_GUID)
    rows = rows.with_columns(
        scope=pl.when(is_global).then(pl.lit("")).otherwise("counted_in"), name="job"
    )
    parts = [name for name in ("step", "item", "map_index") if name in columns and name != job]
    if "attempt" in columns:
        parts.append("retry")
        rows = rows.with_columns(
            retry=pl.when(pl.col("attempt") > 1).then(pl.format("#{}", "attempt"))
        )
    if "step" in parts and given:
        parent = pl.when(pl.col("step").is_not_null()).then("run_id")
        rows = rows.with_columns(parent_run_id=parent, root_run_id=parent, of_job="job")
    elif "step" in parts:  # nothing says which steps ran together
        rows = rows.with_columns(item=pl.coalesce("item", "step"))
    own_id = pl.concat_str("run_id", *parts, separator="/", ignore_nulls=True)
    return rows.with_columns(
        run_id=pl.when(pl.col("run_id").is_not_null()).then(own_id),
        name=pl.when(pl.col("parent_run_id").is_null()).then("job").otherwise("step"),
    )


FORMAT = Format(
    name="run-table",
    title="A table of runs",
    system=SYSTEM,
    version=6,
    columns=COLUMNS,
    recognises=is_run_table,
    read=read,
    nature=Nature.ROW,
    exactness=1,
)
