"""The chain of steps that set a run's length."""

import numpy as np
import polars as pl

_SLACK_S = 1.0  # logged times are rounded, so a step may seem to start before the last one ended
_SIBLINGS = ("scope", "parent_run_id")


def with_chain(family: pl.DataFrame, heads: pl.DataFrame) -> pl.DataFrame:
    """The runs of `heads` and all below them, with `head`, `on_chain` and `waited_s`.

    Among the steps of a run, the chain is the one that ended last, the one that ended last before
    that began, and so on. `waited_s` is the gap before a step on it.
    """
    family = family.with_row_index("_place")
    links = _sibling_chains(family)
    family = family.join(links, on="_place", how="left", maintain_order="left")
    level = family.join(heads.select("scope", "run_id"), on=["scope", "run_id"], how="semi")
    level, levels = level.with_columns(head="run_id", on_chain=True, waited_s=None), []
    while level.height:
        levels.append(level)
        above = level.select("scope", "head", parent_run_id="run_id", _above="on_chain")
        level = family.join(above, on=_SIBLINGS).with_columns(
            on_chain=pl.col("_above") & pl.col("on_chain").fill_null(False)
        )
    together = pl.concat(levels or [level], how="diagonal_relaxed")
    return together.sort("_place").drop("_place", "_above", strict=False)


def _sibling_chains(family: pl.DataFrame) -> pl.DataFrame:
    # A loop whose steps do not point to it would hide them, as it spans them all.
    is_wrapper = pl.col("is_container") & ~pl.col("run_id").is_in(
        family["parent_run_id"].drop_nulls().implode()
    )
    slack = pl.min_horizontal(_SLACK_S, pl.col("duration_s") / 2)
    steps = (
        family.filter(~is_wrapper, pl.col("status") != "skipped")
        .drop_nulls(["parent_run_id", "started_at", "ended_at"])
        .sort(*_SIBLINGS, "ended_at", "started_at", "_place")
        .select(
            *("_place", *_SIBLINGS, "started_at", "ended_at"),
            row=pl.int_range(pl.len()),
            opens=pl.int_range(pl.len()).over(_SIBLINGS) == 0,
            ready=pl.col("started_at") + pl.duration(microseconds=(slack * 1e6).cast(pl.Int64)),
        )
    )
    ended = steps.select(*_SIBLINGS, ready="ended_at", before="row")
    found = steps.sort("ready").join_asof(ended, on="ready", by=_SIBLINGS, check_sortedness=False)
    before = found.sort("row").select(
        pl.when(~pl.col("opens")).then(pl.col("before").clip(upper_bound=pl.col("row") - 1))
    )
    previous = before.to_series()
    pointers, on_chain = previous.fill_null(-1).to_numpy(), np.zeros(steps.height, bool)
    current = np.flatnonzero(steps["opens"].shift(-1, fill_value=True).to_numpy())
    while len(current):
        on_chain[current] = True
        current = pointers[current][pointers[current] >= 0]
    gap = (steps["started_at"] - steps["ended_at"].gather(previous)).dt.total_microseconds() / 1e6
    return steps.select("_place", on_chain=on_chain, waited_s=gap.clip(0))
