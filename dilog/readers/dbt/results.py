"""run_results.json: one invocation, with a step for each model, seed, snapshot and test."""

import polars as pl

from dilog.model.schema import TEXT_MAP, Nature
from dilog.model.status import is_failed
from dilog.parsing.numbers import count, number
from dilog.readers.dbt import command_line, common
from dilog.readers.format import Context, Format, Parsed
from dilog.readers.values import filled, text_map, texts

_RESULT = pl.Struct(
    {
        **texts("unique_id", "status", "execution_time", "message", "failures", "relation_name"),
        "timing": common.TIMING,
        "adapter_response": pl.Struct(
            texts("code", "rows_affected", "bytes_processed", "bytes_billed", "query_id", "job_id")
        ),
    }
)
_ARGS = pl.Struct(
    {
        **texts("which", "project_dir", "target", "selector", "selector_name", "macro"),
        **texts("full_refresh", "threads", "invocation_command"),
        **dict.fromkeys(("select", "models", "exclude"), pl.List(pl.String)),
        "vars": TEXT_MAP,
    }
)


def _read(records: pl.LazyFrame, _: Context) -> Parsed:
    kinds = records.select("row", kind=pl.lit("invocation"))
    records, rejected = common.artifacts(records.unnest("args"), "results")
    return Parsed([*_invocations(records), _nodes(records)], kinds, problems=[rejected])


def _invocations(records: pl.LazyFrame) -> list[pl.LazyFrame]:
    select, models, exclude = (
        filled(pl.col(name).list.join(" ")) for name in ("select", "models", "exclude")
    )
    records = records.with_columns(
        folder=pl.col("project_dir").str.extract(r"([^/\\.][^/\\]*)[/\\]*$"),
        select=pl.coalesce(select, models),
        exclude=exclude,
        selector=pl.coalesce("selector", "selector_name"),
        full_refresh=pl.col("full_refresh") == "true",
        target=pl.coalesce("target", pl.when(common.is_fusion).then(_schema())),
    )
    records = (
        common.with_package(records, common.of_results("unique_id"))
        .with_columns(project=pl.coalesce("package", "folder", pl.lit("dbt")))
        .with_columns(name=common.job(), workspace=common.workspace)
        .cache()
    )
    # The log and `dilog run` know the project of an empty run, and Fusion's target and selector.
    is_guess = common.is_fusion | pl.col("package").is_null()
    guesses = records.filter(is_guess).select(
        "row", "run_id", "observed_at", "name", "workspace", exactness=0
    )
    is_empty = pl.col("results").list.len() == 0
    # A retry has the `args` of the command that it repeats.
    asked = command_line.which(pl.col("invocation_command"))
    runs = records.select(
        *("row", "run_id", "observed_at"),
        pl.when(~is_guess).then(pl.col("name", "workspace")),
        kind=pl.lit("invocation"),
        defined_by=common.design_id(pl.col("package"), pl.col("observed_at")),
        status=common.worst_result(),
        note=pl.when(is_empty).then(pl.lit("Nothing matched the selection.")),
        started_at=common.start(),
        ended_at="observed_at",
        is_debug=common.runs_nothing,
        is_partial=((pl.col("which") == "retry") | (asked == "retry")).fill_null(False),
        parallelism=count(pl.col("threads")),
        parameters="vars",
        attributes=text_map(
            command=pl.col("which"),
            selection=pl.when(~is_guess).then("name"),
            dbt_version=pl.col("dbt_version"),
            schema=pl.col("dbt_schema_version").str.extract(r"/(v\d+)"),
        ),
    )
    return [runs, guesses]


def _schema() -> pl.Expr:
    """Stands for the target. Custom schemas add to the target's own, so that is the shortest."""
    schema = common.relation(pl.element()).str.extract(r"^(.+)\.[^.]+$")
    shortest = pl.element().sort_by(pl.element().str.len_bytes(), pl.element())
    schemas = common.of_results("relation_name").list.eval(schema).list.drop_nulls()
    return schemas.list.eval(shortest).list.first()


def _nodes(records: pl.LazyFrame) -> pl.LazyFrame:
    answer = pl.col("adapter_response").struct
    billed = number(answer["bytes_billed"]) / 1e9
    # A test "affects" the one row that holds its count.
    writes = ~common.is_test(filled(pl.col("unique_id")))
    return common.result_rows(records).select(
        *common.STEP,
        duration_s=number(pl.col("execution_time")),
        rows_written=pl.when(writes).then(count(answer["rows_affected"])),
        bytes_read=count(answer["bytes_processed"]),
        billing_units=billed,
        billing_unit=pl.when(billed.is_not_null()).then(pl.lit("GB billed")),
        target=pl.when(writes).then(common.relation(pl.col("relation_name"))),
        error_message=pl.when(is_failed).then(_error()),
        note=pl.when(pl.col("source_status") == "warn").then(_error()),
        outputs=text_map(
            code=answer["code"],
            failures=pl.col("failures"),
            query_id=pl.coalesce(answer["query_id"], answer["job_id"]),
        ),
    )


def _error() -> pl.Expr:
    """Before dbt 1.0 a failed test had no text, only its number of failing rows."""
    message = filled(pl.col("message").str.strip_chars())
    failing = pl.coalesce(count(message), count(pl.col("failures")))
    text = pl.when(count(message).is_null()).then(message)
    return pl.coalesce(text, pl.format("Failing rows: {}", failing))


FORMAT = Format(
    name="dbt",
    title="dbt run results",
    system="dbt",
    version=4,
    recognises=common.has_schema("run-results"),
    fields={
        "metadata": common.METADATA,
        "args": _ARGS,
        "elapsed_time": pl.String(),
        "results": pl.List(_RESULT),
    },
    read=_read,
    nature=Nature.STATE,
)
