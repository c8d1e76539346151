"""How long a job's next run will take, from its earlier runs and the calendar alone."""

import numpy as np
import polars as pl

from dilog.analysis.drift.calendars import Calendar
from dilog.analysis.drift.panel import REAL, Flags, Floats, Whole, aligned, mean, pick, spread
from dilog.analysis.drift.series import calendar_of
from dilog.analysis.forecast.growth import growth
from dilog.analysis.forecast.lines import LEAST, doubt_of_few
from dilog.analysis.timeliness.cadence.clocks import instant

_LEVELS = ("hour", "weekday", "month_edge", "month_day")
_GAINS = np.array([0.04, 0.15, 0.4, 0.8], REAL)
_CALENDAR_RUNS, _RANKED_ERRORS, _TAIL, _WIDEST = 14, 19, 0.05, 3
_OF_TURNS = ("usual", "shorter", "longer", "grown", "growth")


def with_usual(
    turns: pl.DataFrame, past: pl.DataFrame, timezone: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Add the `usual` seconds to each turn, and to each past run as they seemed just before it.

    A turn's 90% range reaches `shorter` and `longer` seconds from there. A job that keeps growing
    has `grown` to so many seconds by the turn, and adds `growth` seconds each second.
    """
    counts = np.bincount(past["turn"].to_numpy(), minlength=turns.height)
    figures, of_past = np.full((len(_OF_TURNS), turns.height), np.nan), np.zeros(0)
    if len(known := np.flatnonzero(counts)):
        place, real = aligned(counts[known])
        cells = place + (np.cumsum(counts) - counts)[known, None]
        times, start = past["t"].to_numpy()[cells], turns["start"].to_numpy()[known]
        logs = np.log(past["duration_s"].clip(LEAST).to_numpy().astype(REAL))[cells]
        when = pl.concat([past["t"], turns["start"].cast(pl.Int64)]).to_frame("t")
        days = calendar_of(when.select(instant(pl.col("t"))).to_series(), timezone)
        effects = _effects(logs, real, days, np.column_stack([cells, past.height + known]))
        plain = logs - effects[:, :-1]
        levels = _levels(plain, real)
        expected = np.exp(levels + effects)
        low, high = _range(plain - levels[:, :-1], real, np.abs(effects).max(1) > 0)
        usual, of_past = expected[:, -1], expected[:, :-1][real]
        grown, rate = growth(np.exp(plain), times - start[:, None], real)
        figures[:, known] = usual, -usual * np.expm1(low), usual * np.expm1(high), grown, rate
    columns = pl.DataFrame(dict(zip(_OF_TURNS, figures, strict=True))).fill_nan(None)
    return turns.hstack(columns).with_columns(runs=counts), past.with_columns(usual=of_past)


def _effects(logs: Floats, real: Flags, days: pl.DataFrame, cells: Whole) -> Floats:
    """What the drift model's calendar adds to each run, and in a last column to the next."""
    effects = np.zeros(cells.shape, REAL)
    if len(rows := np.flatnonzero(real.sum(1) >= _CALENDAR_RUNS)):
        day, *levels = (days[name].to_numpy()[cells[rows]] for name in ("day", *_LEVELS))
        calendar = Calendar.of(real[rows], day[:, :-1], tuple(each[:, :-1] for each in levels))
        found = calendar.patterns(logs[rows] - logs[rows, -1:])
        effects[rows] = found.at(np.arange(len(rows))[:, None], tuple(levels))
    return effects


def _levels(values: Floats, real: Flags) -> Floats:
    """The level before each run and after the last: the moving average that foretold them best.

    A lone spike moves it little. Three runs in a row far to one side move it there at once.
    """
    limit = 2 * spread(np.diff(values), real[:, :-1]) / 2**0.5 + 0.01
    runs, by_run = np.cumsum(real, axis=1).T, np.ascontiguousarray(values.T)
    levels = np.empty((len(by_run) + 1, len(_GAINS), len(values)), REAL)
    levels[:3] = pick(values, real.argmax(1))
    for column in range(2, len(by_run)):
        level, seen, (a, b, c) = levels[column], runs[column], by_run[column - 2 : column + 1]
        gain = np.maximum(_GAINS[:, None], 1 / np.maximum(seen, 1).astype(REAL)) * (seen > 0)
        least, most = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        has_shifted = (seen > 3) & ((least > level + limit) | (most < level - limit))
        moved = level + gain * np.clip(c - level, -limit, limit)
        levels[column + 1] = np.where(has_shifted, a + b + c - least - most, moved)
    misses = np.einsum("cgs,sc->gs", np.abs(levels[:-1] - by_run[:, None]), real.astype(REAL))
    best = (misses * (1 + _GAINS[:, None] / np.sqrt(runs[-1]))).argmin(0)
    return levels[:, best, np.arange(len(values))].T


def _range(errors: Floats, real: Flags, has_calendar: Flags) -> tuple[Floats, Floats]:
    """The 5th and 95th percentile of the next error: by rank, or from Student's t if few."""
    runs, counted = real.sum(1), real & np.roll(real, 1, axis=1)
    count = np.maximum(runs - 1, 1)
    ordered = np.sort(np.where(counted, errors, 99), axis=1)

    def ranked(share: float) -> Floats:
        place = np.clip(share * (count + 1) - 1, 0, count - 1)
        below, above = (pick(ordered, end(place).astype(int)) for end in (np.floor, np.ceil))
        between: Floats = below + (above - below) * (place % 1)
        return between

    by_t = np.sqrt(mean(errors**2, counted)) * (1.645 + 1.5 / count + 3.2 / count**2)
    # The calendar was fitted to the very runs whose errors these are.
    fitted = 1 + has_calendar * 6 / runs
    low, high = (
        np.hypot(np.where(count >= _RANKED_ERRORS, side, by_t) * fitted, 1.645 * doubt_of_few(runs))
        for side in (np.minimum(ranked(_TAIL), 0), np.maximum(ranked(1 - _TAIL), 0))
    )
    return -np.minimum(low, _WIDEST), np.minimum(high, _WIDEST)
