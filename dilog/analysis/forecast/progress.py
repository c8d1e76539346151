"""The turns of which more is known than their past: how long they have run, and their steps."""

import numpy as np
import polars as pl

from dilog.analysis.drift.series import MEASURES
from dilog.analysis.forecast.plan import Plan
from dilog.analysis.forecast.replay import replay
from dilog.analysis.forecast.turns import latest
from dilog.analysis.runs.keys import among, key_of
from dilog.model.schema import Schema
from dilog.model.status import is_succeeded, is_unfinished

_RUNS = 60
_REPLAYED: Schema = {
    "turn": pl.UInt32(),
    **dict.fromkeys(("usual", "shorter", "longer"), pl.Float64()),
    "used": pl.List(pl.String),
    "is_outlasting": pl.Boolean(),
    "steps_done": pl.Int64(),
}
_turn, _root = pl.col("turn"), pl.col("root")


def with_progress(
    turns: pl.DataFrame, past: pl.DataFrame, fed: pl.DataFrame, table: pl.LazyFrame
) -> pl.DataFrame:
    """Correct `usual`, `shorter` and `longer` for turns that are running or have been `fed`."""
    chosen = turns.filter(pl.col("runs") > 0, pl.col("is_running") | among(_turn, fed["turn"]))
    earlier = latest(past.filter(among(_turn, chosen["turn"])), _RUNS)
    runs = (
        pl.concat(
            [earlier, chosen.select("turn", "root", "start", "usual")], how="diagonal_relaxed"
        )
        .join(chosen.select("turn", "job_key"), on="turn", maintain_order="left")
        .sort("turn", maintain_order=True)
        .join(fed, on=["turn", "t"], how="left", nulls_equal=True, maintain_order="left")
        .with_columns(row=pl.int_range(pl.len()).over("turn"))
    )
    with_steps = chosen.filter("is_running", pl.col("called_by").is_null())
    steps = _steps(runs.filter(among(_turn, with_steps["turn"])), table)
    of_runs, of_steps = (frame.partition_by("turn", as_dict=True) for frame in (runs, steps))
    elapsed = pl.when("is_running").then(pl.col("known_until") - pl.col("start")).otherwise(0)
    rows = [
        (turn, *_replayed(of_runs[turn,], of_steps.get((turn,), steps.clear()), seconds))
        for turn, seconds in chosen.select("turn", elapsed.clip(0)).iter_rows()
    ]
    replayed = pl.DataFrame(rows, _REPLAYED, orient="row")
    added = replayed.drop("usual", "shorter", "longer")
    turns = turns.update(replayed.select("turn", "usual", "shorter", "longer"), on="turn")
    return turns.join(added, on="turn", how="left", maintain_order="left")


def _steps(runs: pl.DataFrame, table: pl.LazyFrame) -> pl.DataFrame:
    """The `row` of each step's run and its own `column`, for turns that have steps so far."""
    if runs.is_empty():
        return runs
    is_over = ~is_unfinished
    leaves = (
        table.with_columns(root=pl.col("root_run_id").hash())
        .filter(among(_root, runs["root"]), pl.col("depth") > 0, "is_leaf")
        .filter(is_unfinished | (is_succeeded & pl.col("ended_at").is_not_null()))
        .filter(pl.col("status") != "queued")
        .select(
            *("system", "workspace", "job", "root", "step", "item"),
            begins=pl.coalesce("started_at", "ended_at").dt.epoch("us") / 1e6,
            ends=pl.when(is_over).then(pl.col("ended_at").dt.epoch("us") / 1e6),
            # Seen from the past, a step that is under way already has its final counts.
            volume=pl.when(is_over).then(pl.coalesce(MEASURES)).cast(pl.Float64),
        )
        .collect()
        .with_columns(job=key_of("system", "workspace", "job"))
    )
    owners = runs.with_columns(is_own=pl.col("t").is_null(), job=pl.col("job_key"))
    # An item such as a file's name is new in every run, and then only its place in the loop tells.
    is_lasting = pl.col("row").n_unique().over("turn", "step", "item") > 1
    place = pl.int_range(pl.len()).over("turn", "row", "step", "item")
    return (
        leaves.join(owners.select("turn", "row", "root", "job", "start", "is_own"), ["root", "job"])
        .filter(pl.col("is_own").any().over("turn"), pl.col("begins").is_not_null())
        .sort("begins", "ends", "step", "item", nulls_last=True)
        .with_columns(item=pl.when(is_lasting).then("item"))
        .with_columns(column=key_of("step", "item", place))
        .select(
            *("turn", "row", "volume"),
            pl.col("begins", "ends") - pl.col("start"),
            column=pl.col("column").rank("dense").over("turn") - 1,
        )
    )


def _replayed(runs: pl.DataFrame, steps: pl.DataFrame, elapsed: float) -> tuple[object, ...]:
    """The values of `_REPLAYED` but `turn`."""
    cells = np.full((3, runs.height, 0), np.nan)
    if steps.height:
        row, column = steps["row"].to_numpy(), steps["column"].to_numpy()
        cells = np.full((3, runs.height, column.max() + 1), np.nan)
        cells[:, row, column] = [steps[name].to_numpy() for name in ("begins", "ends", "volume")]
    plan = Plan.of(cells[0], cells[1], cells[2], runs["duration_s"].to_numpy()[:-1])
    end = replay(plan, runs["usual"].to_numpy(), runs["fed"].to_numpy(), elapsed)
    done = int(np.isfinite(cells[1, -1]).sum())
    return (
        end.middle,
        end.middle - end.low,
        end.high - end.middle,
        end.used,
        end.is_outlasting,
        done,
    )
