"""dbt.log: every invocation, also those whose results were overwritten or never written."""

import re

import polars as pl

from dilog.model.schema import TIME
from dilog.model.status import STATUS, Status
from dilog.readers.dbt import command_line, common
from dilog.readers.dbt.log_events import events
from dilog.readers.dbt.log_steps import steps
from dilog.readers.format import Context, Format, Parsed
from dilog.readers.values import filled, text_map

_SIGNATURE = re.compile(
    r"(?m)^(?:\x1b\[0m)?(?:={20,30} [\d: TZ.-]{15,30} \| [0-9a-f-]{36} ={20}"
    r"|\d\d:\d\d:\d\d\.\d{6} \[(?:debug|info |warn |error)\] \[(?:MainThread|Thread)[^\]\n]*\]: "
    r'|\{"(?:data|code)": ?.*"invocation_id": ?"[0-9a-f-]{36}", ?"level")'
)
_ENDED = r"^Command `[^`]*` (succeeded|failed) at \S+ after ([\d.]+) seconds"
_SUMMARY = r"(?m)^Finished '([\w -]+)' (successfully|with .*?)(?: for target '([^']*)')?(?: \[.*)?$"
_DIED = "dbt stopped without a result: it was killed, or it crashed"
_CUT = "the log begins within an invocation, which is left out: its start is in the file before"

_message, _at = pl.col("message"), pl.col("at")
_KEY = ("file", "run_id")


def _read(lines: pl.LazyFrame, context: Context) -> Parsed:
    times = pl.Series([int(time * 1e6) or None for time in context.modified]).cast(TIME)
    nothing = pl.lit(None, pl.String)
    return observed(
        lines.with_columns(modified=pl.lit(times).gather(pl.col("file"))),
        lines.select("file", given_command=nothing, given_project=nothing).unique(),
        context.options.timezone,
    )


def observed(lines: pl.LazyFrame, given: pl.LazyFrame, zone: str | None) -> Parsed:
    """Read logs. `given` has each file's `given_command` and `given_project`, if they are known."""
    found, broken = events(lines, zone)
    found = found.cache()
    cut = found.filter(pl.col("run_id").is_null()).unique("file", keep="first")
    warnings = cut.select("file", "line", reason=pl.lit(_CUT), severity=pl.lit("warning"))
    found = _with_ends_in_place(found.drop_nulls("run_id")).cache()
    runs = _with_status(_named(_invocations(found).join(given, on="file"))).cache()
    shared = ("row", "run_id", "ledger", "undated")
    invocations = runs.select(
        *(*shared, "status", "name", "workspace", "started_at", "error_message"),
        observed_at="last_at",
        ended_at=pl.when(pl.col("status") != "running").then("last_at"),
        kind=pl.lit("invocation"),
        is_debug=common.runs_nothing,
        is_partial=pl.when(pl.col("which") == "retry").then(True),
        attributes=text_map(
            command=pl.col("which"), selection=pl.col("name"), dbt_version=pl.col("dbt_version")
        ),
        never_reused=True,
    )
    # The results do not show that the command failed outside its nodes, or was interrupted.
    failures = runs.filter("has_said_so", pl.col("status").is_in(["failed", "cancelled"])).select(
        *shared, "status", "error_message", observed_at="last_at", exactness=3, never_reused=True
    )
    nodes = steps(found, runs)
    used = pl.concat(
        some.select("row", kind=pl.lit(kind))
        for some, kind in ((runs, "invocation"), (nodes, "node"))
    ).unique("row", keep="first")
    sound = lines.join(broken, on=["file", "line"], how="anti")
    kinds = sound.select("row").join(used, on="row", how="left")
    return Parsed([invocations, failures, nodes], kinds, problems=[broken, warnings])


def _with_ends_in_place(found: pl.LazyFrame) -> pl.LazyFrame:
    """Invocations that run at once write under the last one's header. An end tells its start."""
    seconds = _message.str.extract(_ENDED, 2).cast(pl.Float64, strict=False).clip(0, 1e7)
    began = pl.min_horizontal(_at - pl.duration(seconds=seconds), _at.first().over(_KEY))
    is_doubtful = seconds.is_not_null() & (seconds.count().over(_KEY) > 1) & ~pl.col("is_json")
    owners = (
        found.select("file", "line", began=pl.when(is_doubtful).then(began))
        .drop_nulls()
        .sort("began")
        .join_asof(
            found.filter("is_header").select("file", began="at", owner="run_id").sort("began"),
            on="began",
            by="file",
            strategy="nearest",
            check_sortedness=False,
        )
    )
    return (
        found.join(owners, on=["file", "line"], how="left", maintain_order="left")
        .with_columns(run_id=pl.coalesce("owner", "run_id"))
        .drop("began", "owner")
    )


def _invocations(found: pl.LazyFrame) -> pl.LazyFrame:
    """What each invocation's events say."""
    patterns = {
        "dbt_version": r"^(?:Running with dbt(?:-fusion)?=|dbt-fusion )(\d\S*)",
        "arguments": r"^running dbt with arguments (.*)",
        "flag_target": r"^checksum: .*, target: (\w[^,]*), version: ",
        "ended_command": r"^Command `([^`]*)`",
        "verdict": _ENDED,
        "errors": r"^Done\. PASS=\d+ WARN=\d+ ERROR=(\d+)",
        "fatal": r"(?s)^(?:\[ERROR\]: )?Encountered an error[^:\n]*:\s*(.+)",
        "interrupt": r"^(Exited because of keyboard interrupt|ctrl-c)",
        "last_words": r"^(Done\.|Flushing usage events)",
        "nothing": r"(Nothing to do)\. Try checking",
    }
    summary = pl.col("summary")
    is_error = (pl.col("level") == "error") & pl.col("thread").is_null()
    # An error of parsing names its node, and so the project.
    named = _message.str.extract(r"'((?:model|test|seed|snapshot|source)\.\w+\.[^']+)'")
    worked_on = _message.str.extract(
        r"^(?:Compiled SQL for|Query executed on) node (\w+\.\w+\.\S+)"
    )
    return (
        found.with_columns(
            **{name: _message.str.extract(pattern) for name, pattern in patterns.items()},
            summary=_message.str.extract(_SUMMARY, 0),
            error=pl.when(is_error).then(_message),
            node=pl.coalesce("node", worked_on),
            named=named,
        )
        .group_by(_KEY, maintain_order=True)
        .agg(
            pl.col("row", "is_json", "is_placed", "undated").first(),
            pl.col(*patterns, "command").first(ignore_nulls=True),
            summary.last(ignore_nulls=True),
            error=pl.col("error").drop_nulls().head(3).str.join("\n"),
            nodes=pl.col("node").drop_nulls().unique(),
            named=pl.col("named").first(ignore_nulls=True),
            has_failed_node=_message.str.contains(r"^\d+ of \d+ (?:ERROR|FAIL)").any(),
            started_at=_at.first(),
            last_at=_at.max(),
        )
        .with_columns(
            ledger=pl.when("is_placed").then("log-" + pl.col("run_id").first().over("file")),
            summed_up=summary.str.extract(_SUMMARY, 1),
            outcome=summary.str.extract(_SUMMARY, 2),
            used_target=summary.str.extract(_SUMMARY, 3),
        )
    )


def _named(runs: pl.LazyFrame) -> pl.LazyFrame:
    """Add the `name` and `workspace` that the invocation's results would give it."""

    def argument(name: str) -> pl.Expr:
        value = pl.col("arguments").str.extract(
            rf"""'{name}': ('(?:[^'\\]|\\.)*'|"[^"]*"|\[[^\]]*\]|True)"""
        )
        return value.str.replace_all(r"""^\[|\]$|\\?['"],?""", "").replace("None", None)

    line = pl.coalesce("given_command", "command", argument("invocation_command"))
    # Before dbt 1.5 the log has the arguments themselves.
    spelled = pl.concat_str(
        argument("which").replace(
            {"generate": "docs generate", "source-freshness": "source freshness"}
        ),
        argument("macro"),
        *(f"--{name} " + argument(name) for name in ("select", "models", "exclude", "target")),
        "--selector " + argument("selector_name"),
        pl.when(argument("full_refresh") == "True").then(pl.lit("--full-refresh")),
        separator=" ",
        ignore_nulls=True,
    )
    runs = runs.with_columns(
        asked=pl.coalesce(line, spelled),
        folder=argument("log_path").str.extract(r"([^/\\.][^/\\]*)[/\\]+logs$"),
        run=pl.row_index(),
    )
    runs = runs.with_columns(**command_line.arguments(pl.col("asked"))).cache()
    package = pl.col("package")
    return (
        common.with_package(runs, pl.col("nodes"), "run")
        .with_columns(
            # One that ran no node is of the same project as the others in its file.
            project=pl.coalesce(
                "given_project",
                package.backward_fill().forward_fill().over("file"),
                pl.col("named").str.extract(r"\.(\w+)").first(ignore_nulls=True).over("file"),
                "folder",
                pl.lit("dbt"),
            ),
            which=pl.coalesce(
                command_line.which(pl.col("ended_command")),
                command_line.which(pl.col("asked")),
                "summed_up",
            ),
            target=pl.coalesce("used_target", "flag_target", "target"),
        )
        .with_columns(name=common.job(), workspace=common.workspace)
    )


def _with_status(runs: pl.LazyFrame) -> pl.LazyFrame:
    def be(status: Status) -> pl.Expr:
        return pl.lit(status, STATUS)

    def has(name: str) -> pl.Expr:
        return pl.col(name).is_not_null()

    start, end = pl.col("started_at"), pl.col("last_at")
    has_verdict = has("verdict") | has("outcome")
    is_over = has_verdict | has("last_words") | has("fatal")
    went_wrong = (
        pl.when(has_verdict)
        .then(pl.coalesce(pl.col("verdict") == "failed", pl.col("outcome").str.contains("error")))
        .otherwise(has("fatal") | (pl.col("errors") != "0") | (is_over & pl.col("has_failed_node")))
    )
    has_died = ~is_over & (start.max().over("file") > end)
    status = (
        pl.when(has("interrupt")).then(be(Status.CANCELLED))
        .when(went_wrong.fill_null(False) | has_died).then(be(Status.FAILED))
        .when(~is_over).then(be(Status.RUNNING))
        .when(has("nothing")).then(be(Status.SKIPPED))
        .otherwise(be(Status.SUCCEEDED))
    )  # fmt: skip
    overlaps = (start < end.cum_max().shift()) | (end > start.shift(-1))
    error = pl.coalesce(
        "fatal",
        pl.when(common.is_fusion).then(filled(pl.col("error"))),
        pl.when(has_died).then(pl.lit(_DIED)),
    )
    return runs.with_columns(
        status=status,
        has_said_so=is_over,
        # JSON events name their invocation, and their times cannot be compared with guessed ones.
        is_mingled=overlaps.over("file", "is_json").fill_null(False) & ~pl.col("is_json"),
    ).with_columns(error_message=pl.when(pl.col("status") == "failed").then(error))


FORMAT = Format(
    name="dbt-log",
    title="dbt logs",
    system="dbt",
    version=2,
    recognises=lambda start: bool(_SIGNATURE.search(start["text"])),
    read=_read,
    exactness=1,
    is_asked_first=True,
)
