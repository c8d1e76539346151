"""What the jobs that feed a job say of its next run: when it can start, and how big it will be."""

import polars as pl

from dilog.analysis.forecast.turns import latest
from dilog.analysis.runs.keys import among
from dilog.analysis.timeliness.cadence.clocks import HOUR, MINUTE
from dilog.analysis.timeliness.roster import Roster

_RUNS, _FEWEST_WAITS, _PROMPT_S, _MOSTLY, _LONGEST_CHAIN = 30, 3, 5 * MINUTE, 0.85, 20
_FEWEST_VOLUMES, _RELATED = 6, 0.6
_t, _lag, _end, _start = pl.col("t"), pl.col("lag"), pl.col("its_end"), pl.col("start")


def _beside_upstream(runs: pl.DataFrame, roster: Roster) -> pl.DataFrame:
    """Add the latest run of `upstream` that had started before `t`."""
    place = roster.first_from(runs.select("t", id="upstream"), "t") - 1
    its = roster.at(place, runs["upstream"], "t", "end", "is_good", "rows_written", "duration_s")
    return runs.hstack(its.select(pl.all().name.prefix("its_"))).with_columns(its_place=place)


def waits(past: pl.DataFrame, edges: pl.DataFrame, roster: Roster) -> pl.DataFrame:
    """The `upstream` jobs that each `turn` has been seen to wait for, and its usual `lag`.

    It waits if its start has moved with their end. It `follows` one if it does so at every run.
    """
    runs = latest(past, _RUNS).select("turn", "id", "t").join(edges, on="id", maintain_order="left")
    pairs = _beside_upstream(runs, roster).with_columns(lag=_t - _end).drop_nulls("lag").lazy()
    pair, gap = ("turn", "upstream"), _t.diff().median()
    unit = pl.when(gap > 6 * HOUR).then(HOUR).otherwise(5 * MINUTE)
    habits = (
        pairs.group_by(pair)
        .agg(
            runs=pl.len(),
            overlaps=(_lag < -1).mean(),
            least=_lag.clip(0).quantile(0.1),
            one_each=(pl.col("its_place").diff() == 1).mean(),
            period=((gap / unit).round() * unit).clip(MINUTE),
        )
        .filter(pl.col("overlaps") <= 1 - _MOSTLY)
    )
    moved, period = _t.diff(), pl.col("period")
    return (
        pairs.join(habits, on=pair, maintain_order="left")
        .filter(_lag.is_between(-1, pl.col("least") + _PROMPT_S))
        .group_by(pair)
        .agg(
            _lag.median(),
            prompt=pl.len(),
            follows=(pl.len() >= _MOSTLY * pl.col("runs").first())
            & (pl.col("one_each").first() >= _MOSTLY),
            wobble=(moved - (moved / period).round() * period).abs().median(),
            slack=_lag.diff().abs().median(),
        )
        .filter(pl.col("prompt") >= _FEWEST_WAITS, pl.col("wobble") > 2 * pl.col("slack") + 10)
        .select(*pair, "lag", "follows")
        .collect()
    )


def with_waits(turns: pl.DataFrame, waited: pl.DataFrame, roster: Roster, now: int) -> pl.DataFrame:
    """Move each start behind the end of the turn that it `waits_for`, down any chain of them.

    `early` and `late` are how far a start's 90% range reaches.
    """
    turns = turns.with_columns(
        early=pl.min_horizontal("jitter", (_start - now).clip(0)),
        late="jitter",
        waits_for=pl.lit(None, pl.Int64),
        last_t=pl.lit(roster.jobs["last_t"]).gather(pl.col("id")),
    )
    own = turns.filter(~pl.col("is_running")).select("turn", "due", "last_t", "start")
    waited, result = waited.join(own, on="turn"), turns
    for _ in range(_LONGEST_CHAIN * (waited.height > 0)):
        ends = result.filter(is_planned).select(
            upstream="id",
            its_end=(_start + pl.col("usual")).clip(now),
            its_due="due",
            its_last_t="last_t",
            has_begun=pl.col("run_id").is_not_null(),
            early=together("early", "shorter"),
            late=together("late", "longer"),
        )
        is_same_turn = (
            pl.when("follows")
            .then(pl.col("its_last_t") <= pl.col("last_t"))
            .otherwise(pl.col("its_due") <= pl.col("due"))
        )
        moves = (
            waited.join(ends.drop_nulls("its_end"), on="upstream")
            .filter(pl.col("has_begun") | is_same_turn)
            .with_columns(ready=_end + _lag, bound=pl.when("follows").then(now).otherwise(_start))
            .filter(pl.col("ready") + pl.col("late") > pl.col("bound"))
            .sort("ready", "upstream")
            .unique("turn", keep="last")
            .with_columns(start=pl.max_horizontal("ready", "bound"))
            .select(
                "turn",
                "start",
                early=pl.min_horizontal("early", _start - pl.col("bound")),
                late=pl.col("ready") + pl.col("late") - _start,
                waits_for="upstream",
            )
        )
        result, before = turns.update(moves, on="turn"), result
        if result["start"].equals(before["start"]):
            break
    return result


is_planned = pl.any_horizontal(pl.col("run_id", "due", "waits_for").is_not_null())
"""Whether there is any sign that a turn will happen."""


def together(first: str, second: str) -> pl.Expr:
    """The reach of a range from two unrelated causes."""
    return (pl.col(first) ** 2 + pl.col(second) ** 2).sqrt()


def feeds(
    turns: pl.DataFrame, past: pl.DataFrame, edges: pl.DataFrame, roster: Roster
) -> pl.DataFrame:
    """The volume that `fed` each `turn` and (by `t`) its past runs, if it has told their length.

    It is that of the one upstream job that tells best: its rows, or else its duration.
    """
    volume = pl.when("its_is_good").then(pl.coalesce("its_rows_written", "its_duration_s"))
    previous = latest(past, 1).select("turn", previous="t")
    coming = turns.select("turn", "id", t=_start.cast(pl.Int64)).join(edges, on="id")
    coming = _beside_upstream(coming.join(previous, on="turn"), roster)
    fresh = coming.filter("its_is_good", pl.col("its_t") > pl.col("previous")).select(
        "turn", "upstream", fed=volume
    )
    earlier = past.filter(among(pl.col("turn"), fresh["turn"])).select("turn", "t", "duration_s")
    earlier = _beside_upstream(earlier.join(fresh.drop("fed"), on="turn"), roster)
    earlier = earlier.select("turn", "upstream", "t", "duration_s", fed=volume).drop_nulls()
    best = (
        earlier.group_by("turn", "upstream")
        .agg(runs=pl.len(), fit=pl.corr(pl.col("fed").log1p(), pl.col("duration_s").log1p()))
        .filter(
            pl.col("runs") >= _FEWEST_VOLUMES,
            pl.col("fit").fill_nan(0) > pl.max_horizontal(_RELATED, 2.3 / pl.col("runs").sqrt()),
        )
        .sort("fit", "upstream")
        .unique("turn", keep="last")
    )
    both = pl.concat([earlier.drop("duration_s"), fresh], how="diagonal")
    return both.join(best, on=["turn", "upstream"], how="semi").unique(["turn", "t"])
