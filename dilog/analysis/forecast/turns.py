"""What there is to forecast: the runs under way, each other job's next run, and their past."""

import polars as pl

from dilog.analysis.runs.keys import among, with_group
from dilog.analysis.timeliness import Timeliness
from dilog.analysis.timeliness.cadence.clocks import HOUR
from dilog.analysis.timeliness.expected import OVERDUE, UPCOMING

PAST_RUNS = 100

_t, _due, _steps = pl.col("t"), pl.col("due"), pl.col("steps_succeeded")
_FEWEST_RUNS, _RECENT, _PATIENCE = 3, 10, 2


def turns(analysis: Timeliness, ids: pl.Series, log_delay: int) -> pl.DataFrame:
    """A row per `turn` of these jobs, with its `start` and when it is or was `due`, if ever.

    One that `is_running` has its run's `run_id`, `root` and `item`. One that is neither running nor
    due is taken to start now. So is one that `is_rerun`: only it could still meet a deadline.
    """
    now, jobs = analysis.now, analysis.roster.jobs.filter(among(pl.col("id"), ids))
    answered = analysis.expected.filter(among(pl.col("id"), ids))
    running = _under_way(analysis, jobs).select(
        *("id", "run_id", "root", "item", "start"), is_running=pl.col("status") != "queued"
    )
    dues = answered.filter(among(pl.col("run_id"), running["run_id"])).group_by("id", "run_id")
    running = running.join(dues.agg(_due.max()), on=["id", "run_id"], how="left")

    is_open = pl.col("outcome").is_in([UPCOMING, OVERDUE])
    next_dues = answered.group_by("id").agg(
        _due.filter(is_open).min(),
        is_overdue=(pl.col("outcome") == OVERDUE).any(),
        delay=pl.col("delay").drop_nulls().tail(_RECENT).median().fill_null(0),
        jitter=(
            pl.col("delay").drop_nulls().diff().abs().tail(3 * _RECENT).quantile(0.75)
        ).fill_null(0),
    )
    announced = pl.when(pl.col("announced") > now).then("announced")
    # A run that is not in the logs yet may have started all the same.
    earliest = pl.when("is_overdue").then(now).otherwise(now - pl.col("unseen") - log_delay)
    coming = (
        jobs.filter(~pl.col("is_ended"), ~pl.col("is_quiet"))
        .select("id", "announced", "unseen", "next_deadline")
        .join(running, on="id", how="anti")
        .join(next_dues, on="id", how="left")
        .with_columns(due=pl.coalesce(_due, announced))
        .select(
            *("id", "due", "is_overdue", "jitter", "next_deadline"),
            start=(_due + pl.col("delay").fill_null(0)).clip(earliest).fill_null(now),
            is_running=False,
        )
    )
    unmet = coming.filter(pl.col("next_deadline").is_between(now, _due, closed="none"))
    reruns = (
        analysis.roster.runs.filter(among(pl.col("id"), unmet["id"]))
        .unique("id", keep="last")
        .filter(pl.col("status").is_in(["failed", "cancelled"]))
        .select("id", start=now, is_running=False, is_rerun=True)
    )
    return (
        pl.concat([running, coming.drop("next_deadline"), reruns], how="diagonal_relaxed")
        .with_columns(
            pl.col("is_overdue", "is_rerun").fill_null(False),
            pl.col("jitter").fill_null(0),
            start=pl.when(pl.col("run_id").is_not_null(), ~pl.col("is_running"))
            .then(pl.col("start").clip(now))
            .otherwise("start"),
        )
        .sort("id", "start", "run_id")
        .with_row_index("turn")
    )


def _under_way(analysis: Timeliness, jobs: pl.DataFrame) -> pl.DataFrame:
    """Unfinished runs; and where a run is only the sum of its steps, a last one that lacks some.

    Such a run also goes on if the job's earlier runs have had an outcome of their own.
    """
    runs, is_inferred = analysis.roster.runs, pl.col("status_inferred")
    inferred = runs.filter(is_inferred)["id"].unique()
    lacks_steps = _steps.last() < _steps.shift().tail(2 * _RECENT).quantile(0.1, "lower")
    lacks_outcome = ~is_inferred.shift().tail(_RECENT).any() & (pl.len() > _FEWEST_RUNS)
    last = (
        runs.filter(among(pl.col("id"), inferred), "is_good")
        .group_by("id")
        .agg(
            pl.col("run_id", "t", "end").last(),
            is_short=is_inferred.last() & (lacks_steps | lacks_outcome),
            usual=pl.col("duration_s").shift().tail(_RECENT).median(),
        )
        .join(jobs.select("id", "known_until", t="last_t"), on=["id", "t"])
        .filter(
            "is_short",
            pl.col("known_until") - pl.col("end") < (_PATIENCE * pl.col("usual")).clip(HOUR // 4),
        )
    )
    short = runs.filter(among(pl.col("id"), last["id"])).join(last, on=["id", "run_id"], how="semi")
    return pl.concat([runs.filter("is_open").join(jobs, on="id", how="semi"), short])


def past_runs(analysis: Timeliness, turns: pl.DataFrame) -> pl.DataFrame:
    """The latest whole successes of each turn's job, oldest first; of its item, if it has some."""
    good = analysis.roster.runs.select(
        *("id", "t", "start", "duration_s", "root", "item"),
        is_whole=pl.col("is_good")
        & ~pl.col("is_partial")
        & pl.col("duration_s").is_between(0, 1e9),
    ).with_row_index("place")
    places = good.filter("is_whole", among(pl.col("id"), turns["id"])).select("id", "item", "place")
    latest = pl.col("place").tail(PAST_RUNS)
    of_item = (
        places.drop_nulls("item")
        .join(turns, on=["id", "item"], how="semi", maintain_order="left")
        .group_by("id", "item")
        .agg(own=latest)
        .filter(pl.col("own").list.len() >= _FEWEST_RUNS)
    )
    chosen = (
        with_group(turns.select("turn", "id", "item"), places.group_by("id").agg(latest))
        .join(of_item, on=["id", "item"], how="left", maintain_order="left")
        .select("turn", place=pl.coalesce("own", "place"))
        .explode("place", empty_as_null=False)
        .drop_nulls()
    )
    past = chosen.hstack(good.select("id", "t", "start", "duration_s", "root")[chosen["place"]])
    is_itself = pl.col("root").eq_missing(pl.lit(turns["root"]).gather(pl.col("turn")))
    return past.filter(~is_itself).drop("place")


def latest(past: pl.DataFrame, count: int) -> pl.DataFrame:
    """The last `count` rows of each turn."""
    return past.filter(pl.col("turn").ne_missing(pl.col("turn").shift(-count)))
