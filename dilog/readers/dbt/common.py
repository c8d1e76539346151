"""What all of dbt's files share: they must name an invocation and its nodes alike."""

from collections.abc import Callable

import polars as pl

from dilog.model.items import bare
from dilog.model.status import STATUS, Status
from dilog.parsing.times import instant, unless_placeholder
from dilog.readers.format import Record
from dilog.readers.values import checked, filled, status, texts

_STATUSES = {
    **dict.fromkeys(("success", "pass", "warn"), Status.SUCCEEDED),
    **dict.fromkeys(("error", "fail", "runtimeerror", "partialsuccess"), Status.FAILED),
    **dict.fromkeys(("skipped", "noop", "reused"), Status.SKIPPED),
}
_RUN_NOTHING = [
    *("generate", "compile", "show", "parse", "list"),
    *("serve", "debug", "deps", "clean", "init"),
]
_IN_FULL = {"generate": "docs generate", "serve": "docs serve", "freshness": "source freshness"}
# Packages that bring more models than many a project has of its own.
_GUESTS = ["elementary", "dbt_artifacts", "dbt_project_evaluator", "re_data"]

METADATA = pl.Struct(
    texts(
        *("dbt_schema_version", "dbt_version", "generated_at"),
        *("invocation_id", "invocation_started_at", "project_name"),
    )
)
TIMING = pl.List(pl.Struct(texts("started_at", "completed_at")))

is_fusion = pl.col("dbt_version").str.starts_with("2.").fill_null(False)
runs_nothing = pl.col("which").is_in(_RUN_NOTHING)
workspace = pl.concat_str("project", "target", separator="/", ignore_nulls=True)


def has_schema(name: str) -> Callable[[Record], bool]:
    """Recognises one kind of artifact."""

    def recognises(record: Record) -> bool:
        metadata = record.get("metadata")
        version = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
        return isinstance(version, str) and f"/{name}/v" in version

    return recognises


def artifacts(records: pl.LazyFrame, content: str) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Those that have their `content`, with `run_id` and `observed_at`; and the problems."""
    records = records.unnest("metadata").with_columns(
        run_id=pl.coalesce(filled(pl.col("invocation_id")), "generated_at"),
        observed_at=time(pl.col("generated_at")),
    )
    rules = {
        "metadata.generated_at is not a readable time": pl.col("observed_at").is_null(),
        f"the file has no list of {content}": pl.col(content).is_null(),
    }
    return checked(records, rules)


def time(text: pl.Expr) -> pl.Expr:
    """A time in UTC."""
    return unless_placeholder(instant(text))


def outcome(word: pl.Expr) -> pl.Expr:
    """The status for dbt's word."""
    return status(word, _STATUSES)


def of_results(field: str) -> pl.Expr:
    """A list of one field of the `results`."""
    return pl.col("results").list.eval(pl.element().struct[field])


def worst_result() -> pl.Expr:
    """An artifact is written at the end, so no step is still to come."""
    outcomes = of_results("status").list.eval(outcome(pl.element()))
    return outcomes.list.max().fill_null(pl.lit("skipped", STATUS))


def timed(field: str) -> pl.Expr:
    """A list of one field of a result's `timing`."""
    return pl.col("timing").list.eval(time(pl.element().struct[field]))


def start() -> pl.Expr:
    """When an artifact's invocation began. Fusion's `elapsed_time` is the sum over its nodes."""
    end = pl.col("observed_at")
    elapsed = pl.col("elapsed_time").cast(pl.Float64, strict=False).fill_nan(None).clip(0, 1e9)
    # Fusion's id is a UUID of version 7, which begins with its time in milliseconds.
    digits = pl.col("run_id").str.extract(r"^(01[0-9a-f]{6}-[0-9a-f]{4})-7").str.replace("-", "")
    minted = (digits.str.to_integer(base=16) * 1000).cast(pl.Datetime("us", "UTC"))
    starts = of_results("timing").list.eval(pl.element().explode().struct["started_at"])
    first_node = time(starts.list.min())
    is_credible = minted.is_between(end - pl.duration(days=7), pl.coalesce(first_node, end))
    return pl.coalesce(
        time(pl.col("invocation_started_at")),
        pl.when(is_fusion)
        .then(pl.coalesce(pl.when(is_credible).then(minted), first_node))
        .otherwise(end - pl.duration(microseconds=(elapsed * 1e6).round().cast(pl.Int64))),
    )


def with_package(runs: pl.LazyFrame, nodes: pl.Expr, by: str = "row") -> pl.LazyFrame:
    """Add the project's `package`: the one that its `folder` is named after, else the commonest."""
    package = pl.col("package")
    packages = (
        runs.select(by, "folder", package=nodes)
        .explode("package", empty_as_null=True)
        .with_columns(package.str.split(".").list.get(1, null_on_oob=True))
        .drop_nulls("package")
        .group_by(by, "folder", "package")
        .len()
        .sort(
            bare(package).ne_missing(bare(pl.col("folder"))),
            package.is_in(_GUESTS),
            -pl.col("len").cast(pl.Int64),
            package,
        )
        .unique(by, keep="first")
    )
    return runs.join(packages.select(by, "package"), on=by, how="left", maintain_order="left")


def job() -> pl.Expr:
    """The project, the command and its selector: `shop build --select tag:daily`."""

    def words(flag: str) -> pl.Expr:
        return f"--{flag} " + filled(
            pl.col(flag).str.extract_all(r"\S+").list.sort().list.join(" ")
        )

    return pl.concat_str(
        "project",
        pl.col("which").replace(_IN_FULL),
        "macro",
        *map(words, ("select", "exclude", "selector")),
        pl.when("full_refresh").then(pl.lit("--full-refresh")),
        separator=" ",
        ignore_nulls=True,
    )


def node_columns(node: pl.Expr) -> dict[str, pl.Expr]:
    """`name` and `kind` from `type.package.name`, which for a test ends in a hash."""
    parts = node.str.splitn(".", 3).struct
    name = pl.when(is_test(node)).then(parts[2].str.replace(r"\.[0-9a-f]{10}$", ""))
    return {
        "name": pl.coalesce(name, parts[2], node),
        "kind": parts[0].replace("unit_test", "unit test"),
    }


def is_test(node: pl.Expr) -> pl.Expr:
    """Whether a node is a data test or a unit test."""
    return node.str.contains(r"^(?:unit_)?test\.")


def design_id(node: pl.Expr, at: pl.Expr) -> pl.Expr:
    """Names what the manifests of one week say of a node. One id for all time would make a load
    derive the project's whole history again."""
    return pl.format("{}@{}", node, at.dt.to_string("%G-W%V"))


def relation(name: pl.Expr) -> pl.Expr:
    """A table's name without its quotes."""
    return filled(name.str.replace_all(r'["`]', ""))


def result_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    """A row per result, with its fields and the columns that every step has."""
    node = filled(pl.col("unique_id"))
    return (
        records.select("row", "observed_at", "results", "dbt_version", parent_run_id="run_id")
        .with_columns(place=pl.int_ranges(1, pl.col("results").list.len() + 1))
        .filter(pl.col("results").list.len() > 0)
        .explode("results", "place")
        .unnest("results")
        .with_columns(
            **node_columns(node),
            run_id=pl.format(
                "{}/{}", "parent_run_id", pl.coalesce(node, pl.col("place").cast(str))
            ),
            defined_by=design_id(node, pl.col("observed_at")),
            source_status=pl.col("status").str.to_lowercase(),
            status=outcome(pl.col("status")),
            started_at=timed("started_at").list.min(),
            ended_at=timed("completed_at").list.max(),
        )
        # Fusion does not say what was selected, so only the same node can make up for a failure.
        .with_columns(item=pl.when(is_fusion).then("name"))
    )


STEP = (
    *("row", "observed_at", "run_id", "parent_run_id", "defined_by", "name", "kind", "item"),
    *("status", "source_status", "started_at", "ended_at"),
)
