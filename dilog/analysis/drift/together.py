"""When many jobs slowed at once, which points to something that they share."""

from datetime import timedelta
from math import lgamma, log

import numpy as np
import polars as pl

from dilog.analysis.drift.panel import Whole
from dilog.model.schema import JOB

# Daily jobs meet one cause up to a day apart, and an onset may be a run off.
WINDOW = timedelta(days=2)
_FEWEST, _NEIGHBOURHOOD, _CHANCE = 3, 7, 0.01
_MICROSECOND = timedelta(microseconds=1)


def with_company(series: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """Add `episode`, shared by sudden slowdowns that coincide, and `slowed_with`, the other jobs.

    `times` are those of all runs.
    """
    is_onset = pl.col("is_lead") & (pl.col("verdict") == "slower") & (pl.col("shape") == "sudden")
    onsets = (
        series.filter(is_onset).group_by(JOB).agg(onset=pl.col("since").min()).sort("onset", *JOB)
    )
    span = np.ptp(times.dt.epoch("us").to_numpy()) if onsets.height else 0
    episode = pl.Series(_episodes(onsets["onset"].dt.epoch("us").to_numpy(), int(span)))
    onsets = onsets.with_columns(episode=episode).filter(pl.col("episode") >= 0)
    onsets = onsets.with_columns(slowed_with=pl.len().over("episode").cast(pl.Int64) - 1)
    is_member = is_onset & (pl.col("since") - pl.col("onset") <= WINDOW)
    return series.join(onsets, on=JOB, how="left", nulls_equal=True).with_columns(
        pl.when(is_member).then(pl.col("episode", "slowed_with"))
    )


def episodes(verdicts: pl.DataFrame) -> pl.DataFrame:
    """A row for each time that jobs slowed together, the latest first."""
    return (
        verdicts.drop_nulls("episode")
        .group_by("episode")
        .agg(
            since=pl.col("since").min(),
            jobs=pl.struct(JOB).n_unique(),
            change_pct=pl.col("change_pct").median(),
            lost_per_day_s=pl.col("lost_per_day_s").sum(),
            names=pl.col("job").unique(maintain_order=True),
            workspaces=pl.col("workspace").drop_nulls().unique(maintain_order=True),
        )
        .sort("since", descending=True)
        .drop("episode")
    )


def _episodes(onsets: Whole, span: int) -> Whole:
    """Number the windows that hold more of the sorted onsets than chance would put there."""
    window, episode = WINDOW // _MICROSECOND, np.full(len(onsets), -1)
    windows = max(span / window, 1)
    counts = np.searchsorted(onsets, onsets + window, side="right") - np.arange(len(onsets))
    for first in np.argsort(-counts, kind="stable"):
        count = int(counts[first])
        if count < _FEWEST or (episode[first : first + count] >= 0).any():
            continue
        around = np.abs(onsets - onsets[first]) <= _NEIGHBOURHOOD * window
        usual = max(len(onsets) / windows, (around.sum() - count) / (2 * _NEIGHBOURHOOD - 1))
        if _log_poisson_tail(count, usual) < log(_CHANCE / windows):
            episode[first : first + count] = first
    return episode


def _log_poisson_tail(count: int, usual: float) -> float:
    """An upper bound on the log chance of `count` or more."""
    if count <= usual:
        return 0
    return count * log(usual) - usual - lgamma(count + 1) - log(1 - usual / (count + 1))
