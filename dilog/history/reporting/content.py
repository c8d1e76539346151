"""What the report says. It opens with text, since mail programs may not show the charts."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import polars as pl

from dilog.analysis.drift.sentences import CAVEATS
from dilog.analysis.findings.situation import error_of
from dilog.analysis.runs.search import Filters
from dilog.analysis.timeliness.breaches import DEADLINE
from dilog.history.attention import analyse
from dilog.history.reporting import figures
from dilog.history.reporting.opening import opening
from dilog.history.reporting.periods import Period
from dilog.history.verdict import VerdictQuestions
from dilog.model.errors import UnknownNameError
from dilog.model.moments import zone
from dilog.model.schema import JOB
from dilog.report.rendering import Block, Heading, Table
from dilog.wording.display import readable, workspace_text
from dilog.wording.words import counted, label, money, share_kept

_MOST_ROWS, _MOST_BREACHES, _LONGEST_CELL = 10, 31, 200


def document(history: VerdictQuestions, *, charts: bool) -> list[Block]:
    """The report on the period that the history is filtered to."""
    period = Period.chosen(history)
    for each in (period, period.before):
        analyse(each.history)
    start, end = (_time(history, moment) for moment in (period.start, period.end))
    blocks: list[Block] = [
        Heading("Data load report", 1),
        f"{start} to {end} ({history.settings.display_timezone}). {_narrowing(history.filters)}",
    ]
    if not period.counts["deliveries"]:
        held = extent(history.with_filters(Filters()))
        blocks.append(f"Nothing ran in this period. The history has {held}.")
    else:
        blocks.append(opening(period))
    verdict, *findings = _verdict(period)
    blocks += [verdict, *_service_levels(period), *(figures.overview(period) if charts else ())]
    blocks += [Heading("Findings"), *findings] if findings else []
    for section in (_headline, _lateness, _ahead, _unresolved, _causes, _costs, _drift):
        blocks += section(period)
    return [*blocks, *(figures.slowdowns(period) if charts else ()), *_gaps(period)]


def extent(history: VerdictQuestions) -> str:
    """How much a history holds, within its filters."""
    totals = history.summary().row(0, named=True)
    size = f"{counted(totals['runs'], 'run')} of {counted(totals['jobs'], 'job')}"
    if totals["first_run_at"] is None:
        return size
    first, last = (_time(history, totals[name]) for name in ("first_run_at", "last_run_at"))
    return f"{size}, from {first} to {last} ({history.settings.display_timezone})"


def glance(history: VerdictQuestions) -> list[Block]:
    """What a notebook shows for a History."""
    places = (
        history.jobs()
        .group_by("system", "workspace")
        .agg(
            jobs=pl.len(),
            runs=pl.col("runs").sum(),
            failed=pl.col("failed").sum(),
            jobs_failing=(pl.col("last_status") == "failed").sum(),
            last_run_at=pl.col("last_run_at").max(),
        )
        .sort("system", "workspace")
    )
    problems = history.problems().height
    return [
        f"History: {extent(history)}. {_narrowing(history.filters)}",
        *_table(history, places, places.columns, most=20),
        *([f"Input has {counted(problems, 'problem')}: see .problems()."] if problems else []),
        "Ask it: .verdict(), .runs(), .jobs(), .failures(), .drift(), .timeliness(), .logs().",
    ]


def _verdict(period: Period) -> Iterator[Block]:
    try:
        verdict = period.history.verdict()
    except UnknownNameError as error:
        yield f"Nothing was checked. {error}"
        return
    yield str(verdict)
    whose = pl.concat_str("sentence", pl.format(" Owner: {}.", "owner"), ignore_nulls=True)
    if lines := pl.concat([verdict.doubts, verdict.findings]).select(whose).to_series().to_list():
        yield from (lines[:_MOST_ROWS], *_more(len(lines), _MOST_ROWS))


def _service_levels(period: Period) -> Iterator[Block]:
    if period.levels.height:
        yield Heading("Service levels")
        rows = period.levels.with_columns(
            promise=pl.coalesce("table", "job"),
            workspace=pl.when(pl.col("workspace").n_unique() > 1).then("workspace"),
        )
        columns = ("promise", "workspace", "target", "attainment", "breaches", "verdict")
        yield from _table(period.history, rows, (*columns, "last_cause", "note"))


def _headline(period: Period) -> Iterator[Block]:
    def share(part: str, whole: str) -> Callable[[Period], str]:
        def spelled(of: Period) -> str:
            some, every = of.counts[part], of.counts[whole]
            if not every:
                return "none"
            return f"{share_kept(some / every)} ({some:,} of {every:,})"

        return spelled

    def spent(column: str) -> Callable[[Period], str]:
        return lambda of: (of.spent and money(of.spent[column], of.spent["currency"])) or "unpriced"

    counts: dict[str, Callable[[Period], str]] = {
        "Delivered on time": share("on_time", "due"),
        "Missed deadlines": lambda of: f"{of.missed_deadlines.height:,}",
        "Overdue jobs": lambda of: f"{of.overdue.height:,}",
        "Succeeded at the first try": share("first_try", "rated"),
        "Succeeded in the end": share("delivered", "rated"),
        "Unresolved failures": lambda of: f"{of.unresolved.height:,}",
        "Newly slower": lambda of: f"{of.newly_slower.height:,}",
        "Gaps in the data": lambda of: f"{sum(map(len, of.gaps.values())):,}",
    }
    if period.spent:
        counts |= {"Cost": spent("cost"), "Wasted": spent("wasted_cost")}
    yield Heading("Against the period before")
    yield _compared(period, counts)
    yield "A run and its reruns count once. Each period is shown as it stood at its end."


def _lateness(period: Period) -> Iterator[Block]:
    """Only the parts that have something to tell."""
    history, missed = period.history, period.missed_deadlines
    why = ("detail", "cause", "why")
    if missed.height:
        yield Heading("Missed deadlines")
        jobs = counted(missed.n_unique(JOB), "job")
        yield f"{jobs} missed {counted(missed.height, 'deadline')}."
        yield from _table(history, missed, ("job", "workspace", *why), most=_MOST_BREACHES)
    if (others := history.breaches().filter(pl.col("breach") != DEADLINE)).height:
        yield Heading("Other breaches")
        yield from _table(history, others, ("job", "table", "workspace", "broken_at", *why))
    if period.overdue.height:
        yield Heading("Overdue jobs")
        columns = ("job", "workspace", "schedule", "last_run_at", "due_at", "missed_in_a_row")
        yield from _table(history, period.overdue, columns)
    if (stale := history.freshness().filter(verdict="stale")).height:
        yield Heading("Stale tables")
        stale = stale.sort("due_at", descending=True, maintain_order=True)
        yield from _table(history, stale, ("table", "job", "last_loaded_at", "due_at", "reason"))


def _ahead(period: Period) -> Iterator[Block]:
    """The deadlines that were in danger at the period's end."""
    if (rows := period.history._warnings_ahead()).height:
        yield Heading("Deadlines at risk")
        columns = ("job", "workspace", "state", "expected_end", "deadline", "outgrows_at")
        yield from _table(period.history, rows, columns)


def _unresolved(period: Period) -> Iterator[Block]:
    yield Heading("Unresolved failures")
    errors = pl.Series(map(error_of, period.unresolved.to_dicts()), dtype=pl.String)
    rows = period.unresolved.with_columns(since_at="first_failed_at", error_message=errors)
    columns = ("job", "item", "workspace", "since_at", "failed_step", "error_message")
    yield from _table(period.history, rows, columns) or [
        _unless_unknown(period, "No job is failing.")
    ]


def _causes(period: Period) -> Iterator[Block]:
    yield Heading("Top causes")
    before = period.before.history.deliveries_by_cause().select("cause_id", period_before="hit")
    rows = (
        period.history.deliveries_by_cause()
        .join(before, on="cause_id", how="left", maintain_order="left")
        .with_columns(pl.col("period_before").fill_null(0), runs_hit="hit")
    )
    columns = ("code", "cause", "jobs", "runs_hit", "period_before")
    yield from _table(period.history, rows, columns, most=5) or [
        _unless_unknown(period, "Nothing failed.")
    ]


def _costs(period: Period) -> Iterator[Block]:
    if not (spent := period.spent):
        return
    history = period.history
    yield Heading(f"Cost in {spent['currency']}" if spent["currency"] else "Cost")
    amounts = ("cost", "cost_before", "failed_cost", "retry_cost", "slowdown_cost")
    yield from _table(history, history.costs("job"), ("job", "workspace", *amounts))
    if (owners := history.costs("owner"))["owner"].count():
        yield from _table(history, owners.fill_null("(none)"), ("owner", *amounts))
    if spent["unpriced_runs"]:
        yield history._unpriced(spent["unpriced_runs"])


def _unless_unknown(period: Period, all_clear: str) -> str:
    runs = period.history.runs(steps=True, lazy=True).filter(status="unknown")
    unknown = runs.select(pl.col("root_run_id").n_unique()).collect().item()
    doubt = f"Cannot tell: the status of {counted(unknown, 'run')} is not known."
    return doubt if unknown else all_clear


def _drift(period: Period) -> Iterator[Block]:
    yield Heading("New drift")
    new = period.newly_slower
    older = period.slower.join(new, on=JOB, how="anti", nulls_equal=True, maintain_order="left")
    yield from _slowdowns(new) or ["No job became slower at equal volume."]
    if older.height:
        yield "Slower since before this period:"
        yield from _slowdowns(older)


def _slowdowns(verdicts: pl.DataFrame) -> list[Block]:
    name = pl.concat_str("job", "step", "item", separator=" / ", ignore_nulls=True)
    place = pl.coalesce(workspace_text(pl.col("workspace")), "system")
    caveat = pl.col("caveat").replace_strict(CAVEATS, default=None)
    words = pl.concat_str("sentence", caveat, separator=" ", ignore_nulls=True)
    lines = verdicts.select(pl.format("{} ({}): {}", name, place, words)).to_series()
    return [lines.head(_MOST_ROWS).to_list(), *_more(len(lines), _MOST_ROWS)] if len(lines) else []


def _gaps(period: Period) -> Iterator[Block]:
    yield Heading("Gaps in the data")

    def some(rows: pl.DataFrame) -> str:
        names = rows.select(
            pl.col("job") if "job" in rows else workspace_text(pl.coalesce("workspace", "system"))
        )
        distinct = names.to_series().unique(maintain_order=True)
        return ", ".join([*distinct.head(3), *["…"] * (len(distinct) > 3)])

    rows = [
        [name, some(found), f"{found.height:,}", f"{earlier.height:,}"]
        for (name, found), earlier in zip(
            period.gaps.items(), period.before.gaps.values(), strict=True
        )
        if found.height or earlier.height
    ]
    counts = ("This period", "Period before")
    yield Table(("What", "Where", *counts), rows, counts) if rows else "None were found."
    if lost := period.history.problems().filter(severity="error").height:
        yield f"Some input could not be read ({counted(lost, 'problem')}): see dilog problems."


def _compared(period: Period, counts: dict[str, Callable[[Period], str]]) -> Table:
    is_known = bool(period.before.counts["deliveries"])
    rows = [
        [name, of(period), of(period.before) if is_known else "no runs"]
        for name, of in counts.items()
    ]
    return Table(("", "This period", "Period before"), rows, ("This period", "Period before"))


def _table(
    history: VerdictQuestions, rows: pl.DataFrame, columns: Sequence[str], most: int = _MOST_ROWS
) -> list[Block]:
    """The first rows for people, without empty columns; nothing if there are none."""
    if rows.is_empty():
        return []
    text = readable(rows.head(most).select(columns), history.settings.display_timezone)
    kept = [name for name in columns if (text[name] != "").any()]
    cells = [
        [cell if len(cell) <= _LONGEST_CELL else cell[:_LONGEST_CELL] + "…" for cell in row]
        for row in text.select(kept).rows()
    ]
    numeric = [label(name) for name in kept if rows[name].dtype.is_numeric()]
    return [Table([*map(label, kept)], cells, numeric), *_more(rows.height, most)]


def _more(count: int, shown: int) -> list[Block]:
    return [f"And {count - shown:,} more."] if count > shown else []


def _time(history: VerdictQuestions, moment: datetime) -> str:
    local = moment.astimezone(zone(history.settings.display_timezone))
    return f"{local.day} {local:%b %Y %H:%M}"


def _narrowing(filters: Filters) -> str:
    chosen = [
        f"{label(name).lower()} {', '.join(value) if isinstance(value, tuple) else value}"
        for name, value in vars(filters).items()
        if value and name not in ("since", "until", "owners")
    ]
    return f"Only {'; '.join(chosen)}." if chosen else ""
