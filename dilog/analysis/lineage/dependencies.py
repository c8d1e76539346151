"""Steps that began although what they read had not been written: needs that nobody declared."""

import polars as pl

from dilog.analysis.lineage.graph import TABLE, Graph
from dilog.analysis.lineage.impact import Record
from dilog.analysis.lineage.lapses import awaited_jobs, spells
from dilog.analysis.lineage.staleness import as_frame, staleness
from dilog.analysis.lineage.step_runs import (
    CANCELLED,
    FAILED,
    LATE,
    NEVER,
    SKIPPED,
    StepRuns,
    own_rows,
    place,
)
from dilog.analysis.runs.keys import among, job_key
from dilog.analysis.timeliness import Timeliness
from dilog.analysis.timeliness.breaches import DEPENDENCY
from dilog.analysis.timeliness.cadence import WINDOW
from dilog.model.schema import JOB

_FRESH_ENOUGH, _MUCH_RARER = 0.25, 2
_t, _cause, _until = pl.col("t"), pl.col("cause"), pl.col("until")
_is_mended = pl.col("is_mended")


def unmet(record: Record, analysis: Timeliness, recent_s: int) -> pl.DataFrame:
    """Rows of `broken_limits`, with the `node` that read. An old input is not enough.

    Its writer must have failed, or have been later than usual; or the input was stale for any
    reason and has caught up, while the step that read it has not.
    """
    graph, runs = record.graph, record.runs
    jobs = analysis.roster.jobs.select(
        "id", *JOB, "is_ended", top=job_key, is_awaited=among(job_key, awaited_jobs(analysis))
    )
    lapsed = spells(record.lapses.filter(_cause.is_in([FAILED, CANCELLED, SKIPPED, LATE])))
    mended, behind = _caught_up(record)
    lapsed = pl.concat([lapsed.with_columns(is_mended=False), mended], how="diagonal")
    starts = _starts_without_input(graph, runs, lapsed, jobs, recent_s * 1000).filter(
        ~_is_mended | (pl.col("is_latest") & among(pl.col("node"), behind))
    )
    age, gap = _t - pl.col("written_at"), _t - pl.col("read_at")
    # One miss of an hourly load is little to a daily reader, and an hourly reader soon catches up.
    is_harmless = (age < _FRESH_ENOUGH * gap) | (pl.col("is_slight") & (age > _MUCH_RARER * gap))
    reason = pl.when(_cause == LATE).then(pl.lit("was late")).otherwise(pl.lit("had not succeeded"))
    found = (
        starts.filter(~is_harmless.fill_null(False), _t > (analysis.now - WINDOW) * 1000)
        .join(graph.steps.select("node", "top"), on="node")
        .join(jobs.filter(~pl.col("is_ended")), on="top")
        .filter(pl.col("is_awaited") | ~pl.col("is_slight"))
        .sort(~pl.col("is_latest"), "t", "is_mended", "table", "node")
        .unique(["root", "needs"], keep="first", maintain_order=True)
    )
    return found.select(
        "id",
        (_t // 1000).alias("at"),
        _t // 1000,
        pl.lit(DEPENDENCY).alias("breach"),
        *JOB,
        *("is_latest", "needs", "node", "is_slight"),
        runs.ids.gather(found["row"]),
        detail=pl.when(_is_mended)
        .then(pl.format("Started when its input {} was stale, and has not run since.", "table"))
        .otherwise(
            pl.format("Started when {}, which writes its input {}, {}.", "needs", "table", reason)
        ),
        is_open=False,
    )


def _caught_up(record: Record) -> tuple[pl.DataFrame, pl.Series]:
    """After the lapses that were mended: the spells that have ended, and the nodes still stale.

    A spell has the `worker` whose lapse began it, since the data was as old as its last write.
    """
    graph, origins = record.graph, record.present.filter(_until < NEVER)
    found = as_frame(staleness(graph, record.runs, origins, range(graph.nodes.height)))
    behind = found.filter(until=NEVER)["node"]
    feeding = graph.feeds.filter(among(pl.col("reader"), behind))["writer"]
    ended = found.filter(_until < NEVER, among(pl.col("node"), feeding))
    facts = origins.select("worker", "cause", "is_slight")[ended["origin"]]
    return ended.drop("origin").hstack(facts).with_columns(is_mended=True), behind


def _starts_without_input(
    graph: Graph, runs: StepRuns, lapsed: pl.DataFrame, jobs: pl.DataFrame, recent: int
) -> pl.DataFrame:
    """Each run that began in another job's lapse, with when it last read and that last wrote."""
    ends = graph.steps.select("node", "worker", "top", "job", "step")
    tables = graph.nodes.filter(kind=TABLE).select(table="node", name="name")
    given_up_at = pl.when(~pl.col("is_awaited")).then(pl.col("last") + recent)
    is_left_by_rerun = _is_mended & pl.col("step").is_not_null() & (_cause != LATE)
    second_last, last = (runs.good_after(lapsed, "since", n)["end"] for n in (-2, -1))
    pairs = (
        lapsed.with_columns(written_at=last.zip_with(last <= lapsed["since"], second_last))
        .join(ends.select("node", "top", needs="job"), on="node")
        .join(jobs.select("top", "is_awaited"), on="top")
        .with_columns(until=pl.min_horizontal(_until, given_up_at))
        .drop("worker", "root")
        .join(graph.feeds, left_on="node", right_on="writer")
        .join(tables, on="table")
        .join(ends, left_on="reader", right_on="node", suffix="_of_reader")
        .filter((pl.col("top") != pl.col("top_of_reader")) | is_left_by_rerun)
    )
    tries = runs.of_steps.select("place", "worker", "node", "root", "row", "t")
    tries = tries.filter(~runs.of_steps["is_skipped"])
    first, beyond = (
        tries["place"].search_sorted(pairs.select(place(edge)).to_series()).cast(pl.Int64)
        for edge in ("since", "until")
    )
    starts = pairs.select(
        *("worker", "reader", "cause", "is_slight", "is_mended", "written_at", "needs"),
        table="name",
        position=pl.int_ranges(first, beyond),
    ).explode("position", empty_as_null=False)
    before, own, after = (
        own_rows(tries, starts["position"] + offset, starts["worker"]) for offset in (-1, 0, 1)
    )
    return (
        starts.hstack(own.select("node", "root", "row", "t"))
        .with_columns(read_at=before["t"], is_latest=after["t"].is_null())
        .filter(pl.col("node") == pl.col("reader"))
    )
