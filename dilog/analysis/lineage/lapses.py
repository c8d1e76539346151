"""The times in which a step had not written what it should have."""

import polars as pl

from dilog.analysis.lineage.graph import TABLE, Graph
from dilog.analysis.lineage.step_runs import (
    CANCELLED,
    CAUSE,
    FAILED,
    LATE,
    LEFT_OUT,
    NEVER,
    SKIPPED,
    STALE_SOURCE,
    StepRuns,
)
from dilog.analysis.runs.keys import among, job_key, key_of
from dilog.analysis.timeliness import Timeliness, expected
from dilog.analysis.timeliness.freshness import LONG_GAP, NOT_WRITTEN
from dilog.analysis.timeliness.verdicts import STOPPED
from dilog.model.schema import Schema, complete

LAPSES: Schema = {
    # The step, and where the lack begins: that step, or the source that it found stale.
    **dict.fromkeys(("node", "worker", "seed"), pl.Int64()),
    "cause": CAUSE,
    # It ends when the step has next written, and is NEVER till then.
    **dict.fromkeys(("since", "until"), pl.Int64()),
    "root": pl.UInt64(),
    "run_id": pl.String(),
    # The step itself went wrong, and was not just held up.
    "is_own": pl.Boolean(),
    # Too little late to be a finding. It matters only to a step that did not wait.
    "is_slight": pl.Boolean(),
}
_TURNS: Schema = {
    **dict.fromkeys(("of", "root", "item"), pl.UInt64()),
    **dict.fromkeys(("t", "usual_delay"), pl.Int64()),
    "cause": CAUSE,
    "run_id": pl.String(),
    **dict.fromkeys(("is_slight", "is_overdue"), pl.Boolean()),
}
_MINUTE = 60_000
_SLOW, _SLOW_MARGIN, _VERY_SLOW, _VERY_SLOW_MARGIN = 1.25, 5 * _MINUTE, 2, 10 * _MINUTE
_FORGOTTEN = 45 * 24 * 60 * _MINUTE
_FEWEST_RUNS, _DELAY_MARGIN_S = 3, 600
_t, _end, _since, _until = (pl.col(name) for name in ("t", "end", "since", "until"))
_cause, _fault, _usual = pl.col("cause"), pl.col("fault"), pl.col("usual")
_is_late = _cause == LATE


def lapses(graph: Graph, runs: StepRuns, late: pl.DataFrame, now: int) -> pl.DataFrame:
    """A row per step and run or turn in which it did not write, or not in time."""
    own = runs.of_steps.filter(_fault.is_not_null())
    own = own.with_columns(
        runs.ids.gather(own["row"]),
        cause=_fault,
        since=_t,
        until=runs.good_after(own, "t")["end"].fill_null(NEVER),
        is_own=_fault != SKIPPED,
        is_slight=False,
        seed="node",
    )
    is_of_source = _cause == STALE_SOURCE
    sources = (
        own.filter(is_of_source)
        .drop("seed")
        .join(graph.links.select(seed="a", node="b"), on="node")
    )
    held_up = _held_up(graph, runs, late, now).join(own, on=["node", "root"], how="anti")
    parts = (own.filter(~is_of_source), sources, held_up)
    return pl.concat(complete(part.lazy(), LAPSES) for part in parts).collect()


def spells(found: pl.DataFrame) -> pl.DataFrame:
    """A row per series of `lapses` that one write ends, with the time of the `last`."""
    telling = pl.exclude("since", "is_slight")
    return (
        found.sort(-_cause.to_physical().cast(pl.Int64), "since")
        .group_by("seed", "node", "until", maintain_order=True)
        .agg(
            telling.last(),
            _since.min(),
            pl.col("is_slight").all(),
            last=_since.max(),
        )
    )


def present(
    graph: Graph, found: pl.DataFrame, analysis: Timeliness, retired: pl.Series, recent_s: int
) -> pl.DataFrame:
    """The last spell of each step, if it may still matter. `retired` steps have none."""
    is_open, now = _until == NEVER, analysis.now * 1000
    latest = spells(
        found.filter(_until > now - _FORGOTTEN, ~(is_open & pl.col("is_slight")))
    ).filter(_until == _until.max().over("seed", "node"), ~among(pl.col("node"), retired))
    is_check = ~among(pl.col("node"), graph.links["a"])
    return latest.filter(~(is_check & _is_given_up(graph, analysis, recent_s)))


def written_over(
    graph: Graph, runs: StepRuns, found: pl.DataFrame, analysis: Timeliness, recent_s: int
) -> pl.DataFrame:
    """End each lapse that was given up, such as a backfill's, when others wrote its tables."""
    found = found.with_columns(last=_since.max().over("node", "until"))
    writers = graph.links.join(graph.steps.select("worker", a="node"), on="a").select("b", "worker")
    pairs = (
        found.filter(_is_given_up(graph, analysis, recent_s))
        .select("node", "last")
        .unique()
        .join(graph.links, left_on="node", right_on="a")
        .join(writers, on="b")
    )
    ends = (
        pairs.with_columns(runs.good_after(pairs, "last")["end"].fill_null(NEVER))
        .group_by("node", "b")
        .agg(_end.min())
        .group_by("node")
        .agg(_end.max(), until=pl.lit(NEVER, pl.Int64))
    )
    return (
        found.join(ends, on=["node", "until"], how="left", maintain_order="left")
        .with_columns(until=pl.coalesce(_end, _until))
        .select(*LAPSES)
    )


def _is_given_up(graph: Graph, analysis: Timeliness, recent_s: int) -> pl.Expr:
    """Whether a lapse is open, was `last` seen long ago, and no run is awaited to end it."""
    regular = graph.steps.filter(among(pl.col("top"), awaited_jobs(analysis)))["node"]
    is_old = pl.col("last") <= (analysis.now - recent_s) * 1000
    return (_until == NEVER) & is_old & ~among(pl.col("node"), regular)


def awaited_jobs(analysis: Timeliness) -> pl.Series:
    """The keys of the jobs that run regularly, and have not stopped."""
    is_regular = pl.col("is_scheduled") | pl.col("is_paced")
    return analysis.roster.jobs.filter(is_regular, ~pl.col("is_ended")).select(job_key)["key"]


def left_behind(graph: Graph, runs: StepRuns) -> pl.Series:
    """The jobs that write the tables of a step which its job has since succeeded without."""
    writers = graph.steps.filter("writes")
    latest = runs.roots.lazy().filter("is_good").group_by("top").agg(ran=_t.max()).collect()
    timed = writers.with_columns(runs.last_of(writers)["t"]).join(latest, on="top")
    behind = timed.filter(_t < pl.col("ran"))["node"]
    tables = graph.links.filter(among(pl.col("a"), behind))["b"]
    others = graph.links.filter(among(pl.col("b"), tables))["a"]
    return writers.filter(among(pl.col("node"), others))["job"].unique()


def of_tables(graph: Graph, tables: pl.DataFrame) -> pl.DataFrame:
    """Lapses for the rows of `freshness` that were left out, or are older than is allowed."""
    is_too_old = pl.col("age_s") > pl.col("max_age_s")
    rows = (
        tables.filter(is_too_old | pl.col("reason").is_in([NOT_WRITTEN, LONG_GAP]))
        .select(
            "table",
            top=job_key,
            since=pl.col("due_at").dt.epoch("ms"),
            cause=pl.when(is_too_old).then(pl.lit(LATE)).otherwise(pl.lit(LEFT_OUT)),
        )
        .drop_nulls("since")
        .join(graph.nodes.filter(kind=TABLE).select(seed="node", table="name"), on="table")
        .join(graph.links.select(node="a", seed="b"), on="seed")
        .join(graph.steps.select("node", "worker", "top"), on=["node", "top"])
        .with_columns(until=NEVER, is_own=True, is_slight=False)
    )
    return complete(rows.lazy(), LAPSES).collect()


def late_turns(analysis: Timeliness) -> pl.DataFrame:
    """The times at which a job was due, and started later than usual or not at all."""
    outcome, delay = pl.col("outcome"), pl.col("delay")
    jobs = analysis.roster.jobs.select(
        *("id", "absent_since", "patience", "called_by"),
        of=job_key,
        is_overdue=pl.col("verdict").is_in([expected.OVERDUE, STOPPED]),
    )
    usual_delay = delay.median().over("id").fill_null(0).clip(0).cast(pl.Int64)
    dues = (
        analysis.expected.select("id", "due", "outcome", "delay", "run_id", usual_delay=usual_delay)
        .filter((delay > pl.col("usual_delay") + _DELAY_MARGIN_S) | (outcome == expected.MISSED))
        .join(jobs, on="id")
        .filter(pl.col("called_by").is_null(), delay.is_not_null() | (pl.col("patience") == 1))
        .with_columns(is_slight=outcome == expected.ON_TIME, is_overdue=False)
    )
    absent = jobs.filter("is_overdue").with_columns(due="absent_since", is_slight=False)
    return pl.concat([dues, absent], how="diagonal").with_columns(
        pl.col("usual_delay") * 1000, t=pl.col("due") * 1000, cause=pl.lit(LATE, CAUSE)
    )


def _held_up(graph: Graph, runs: StepRuns, late: pl.DataFrame, now: int) -> pl.DataFrame:
    """The steps that a failed run never got to, and those of a job that was late or slow."""
    writers = graph.steps.filter("writes").select(
        *("node", "worker", "top"),
        is_step=pl.col("step").is_not_null(),
        own_item=pl.when(pl.col("item").is_not_null()).then(pl.col("item").hash()),
    )
    roots = runs.roots.filter(among(pl.col("top"), writers["top"]))
    whole = roots.filter("is_good", ~pl.col("is_partial"))
    lengths = whole.group_by("top", "item").agg(usual=(_end - _t).median(), runs=pl.len())
    turns = pl.concat(
        complete(rows.lazy(), _TURNS) for rows in (_bad_runs(roots, runs.ids, lengths, now), late)
    ).collect()
    item, is_step, is_overdue = pl.col("item"), pl.col("is_step"), pl.col("is_overdue")
    rows = (
        turns.join(graph.jobs.select("node", "of"), on="of")
        .join(writers, on="node")
        .filter(
            is_overdue | (pl.col("of") == pl.col("top")),
            is_overdue | item.eq_missing(pl.col("own_item")) | (is_step & item.is_null()),
            is_step | _is_late,
        )
        .join(lengths, on=["top", "item"], how="left", nulls_equal=True)
        .filter(~_is_late | is_overdue | _usual.is_not_null())
    )
    rows = _with_neighbours(rows, runs, whole, roots)
    # A step that only some runs have, such as a weekly one, was not necessarily due.
    is_regular = pl.all_horizontal(
        (pl.col(f"wrote_{n}").fill_null(-1) >= pl.col(f"ran_{n}")).fill_null(True) for n in (1, 2)
    )
    has_written = pl.col("next_root").eq_missing(pl.col("root")) & ~_is_late
    ready = pl.min_horizontal("ready", _usual.cast(pl.Int64)).fill_null(0)
    awaited = _t + pl.col("usual_delay").fill_null(0) + ready
    return (
        rows.filter(is_regular | ~is_step, ~has_written)
        .with_columns(
            since=pl.when(is_overdue | ~_is_late).then(_t).otherwise(awaited),
            # A whole run that does without the step shows that it is no longer due.
            until=pl.min_horizontal("next_end", pl.when(is_step).then("next_whole"), NEVER),
            seed="node",
            is_own=_is_late,
        )
        .filter(_since < _until, _since <= now)
    )


def _bad_runs(roots: pl.DataFrame, ids: pl.Series, lengths: pl.DataFrame, now: int) -> pl.DataFrame:
    """The top-level runs that went wrong, took long, or are taking long."""
    length = _end.clip(upper_bound=now) - _t
    is_slow = (length > _SLOW * _usual + _SLOW_MARGIN) & (pl.col("runs") >= _FEWEST_RUNS)
    has_failed = _fault.is_in([FAILED, CANCELLED]).fill_null(False)
    found = (
        roots.lazy()
        .filter(~pl.col("is_partial"))
        .join(lengths.lazy(), on=["top", "item"], how="left", nulls_equal=True)
        .filter(pl.when(has_failed).then(~pl.col("lists_all_steps")).otherwise(is_slow))
        .collect()
    )
    return found.with_columns(
        ids.gather(found["row"]),
        of="top",
        cause=pl.when(has_failed).then(pl.lit(SKIPPED, CAUSE)).otherwise(pl.lit(LATE, CAUSE)),
        is_slight=~has_failed
        & (length <= pl.max_horizontal(_VERY_SLOW * _usual, _usual + _VERY_SLOW_MARGIN)),
        is_overdue=False,
    )


def _with_neighbours(
    rows: pl.DataFrame, runs: StepRuns, whole: pl.DataFrame, roots: pl.DataFrame
) -> pl.DataFrame:
    """Add when the step last `wrote` and the job last `ran` whole, twice each, and what came next.

    `ready` is how long after the start of its job the step had finished the last time.
    """
    second_last, last, following = (runs.good_after(rows, _t - 1, n) for n in (-2, -1, 0))
    starts = last.select("root", "end").join(
        roots.filter(among(pl.col("root"), last["root"])).select("root", "t").unique("root"),
        on="root",
        how="left",
        maintain_order="left",
    )
    line = key_of("top", "item").alias("line")
    rows = rows.with_columns(
        line,
        wrote_1=last["t"],
        wrote_2=second_last["t"],
        ready=starts["end"] - starts["t"],
        next_root=following["root"],
        next_end=following["end"],
    ).sort("t")
    whole = (
        whole.filter(among(pl.col("top"), rows.filter("is_step")["top"]))
        .select(line, "t", "end")
        .sort("t")
    )
    earlier = whole.select("line", at=_t + 1, ran_1=_t, ran_2=_t.shift().over("line"))
    later = whole.select("line", "t", next_whole=_end)
    rows = rows.join_asof(earlier, left_on="t", right_on="at", by="line", check_sortedness=False)
    return rows.join_asof(later, on="t", by="line", strategy="forward", check_sortedness=False)
