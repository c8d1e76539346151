"""Durations that keep growing, as opposed to a step, a spell or chance."""

import numpy as np

from dilog.analysis.drift.panel import Flags, Floats, dot, mean, moving_median, spread
from dilog.analysis.forecast.lines import best_split

_RUNS, _FEWEST_RUNS, _SURE, _WANDERING = 60, 14, 5, 0.5


def growth(seconds: Floats, times: Floats, real: Flags) -> tuple[Floats, Floats]:
    """A line through each row's latest runs: its height at time 0 and its slope, or else NaN."""
    seconds, times, real = seconds[:, -_RUNS:], times[:, -_RUNS:], real[:, -_RUNS:]
    height, slope = np.full((2, len(real)), np.nan)
    # Most jobs show at a glance that they do not grow.
    x = (times - mean(times, real)[:, None]) * real
    y = (seconds - mean(seconds, real)[:, None]) * real
    may_grow = dot(x, y) > 0.3 * np.sqrt(dot(x, x) * dot(y, y))
    if not len(rows := np.flatnonzero(may_grow & (real.sum(1) >= _FEWEST_RUNS))):
        return height, slope
    seconds, times, real, x = seconds[rows], times[rows], real[rows], x[rows]
    middle, limit = moving_median(seconds, 2), 2 * spread(np.diff(seconds), real[:, :-1])[:, None]
    seconds = np.clip(seconds, middle - limit, middle + limit).astype(float)
    y = (seconds - mean(seconds, real)[:, None]) * real
    rate = dot(x, y) / dot(x, x)
    rest = y - rate[:, None] * x
    explained, left = rate * dot(x, y), dot(rest, rest)
    is_growing = (
        (rate > 0)
        & (explained * (real.sum(1) - 2) > _SURE**2 * left)
        & (explained > best_split(y, real)[0] + 2 * left / real.sum(1))
        & (dot(rest[:, 1:], rest[:, :-1]) <= _WANDERING * left + 0.01 * explained)
    )
    slope[rows] = np.where(is_growing, rate, np.nan)
    height[rows] = mean(seconds, real) - slope[rows] * mean(times, real)
    return height, slope
