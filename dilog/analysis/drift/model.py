"""The model: log duration = log(overhead + cost per row * volume) + calendar + level + noise."""

from dataclasses import dataclass

import numpy as np

from dilog.analysis.drift.calendars import Calendar
from dilog.analysis.drift.changes import Changes, level_off, search
from dilog.analysis.drift.panel import (
    REAL,
    Flags,
    Floats,
    dot,
    mean,
    median,
    moving_median,
    spread,
)
from dilog.analysis.drift.regression import Problem, Solution

# The share of a typical run that grows with volume; the rest is fixed overhead.
_SHARES = (0, 0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.95, 0.99)
# Priors as (mean, standard deviation). They matter only where the history cannot tell.
_SHARE, _EXPONENT, _BUSY_TIMES, _CALENDAR = (0.55, 0.35), (1.0, 0.15), (0.0, 0.2), (1.0, 0.5)
_SPIKE = 3.2  # standard deviations


@dataclass(frozen=True)
class Panel:
    """Series to fit. `volume` is relative to the series' median, and 1 where it has none."""

    log_duration: Floats
    volume: Floats
    calendar: Calendar
    least_noise: Floats

    @property
    def real(self) -> Flags:
        """Which cells hold a run."""
        return self.calendar.real


@dataclass(frozen=True)
class Fit:
    """A fitted panel. The parts are logarithms: `level + of_volume + of_calendar` is expected."""

    problem: Problem
    changes: Changes
    solution: Solution
    level: Floats
    of_volume: Floats
    of_calendar: Floats
    share: Floats
    effects: Flags
    volume_pattern: Floats


def fit(panel: Panel) -> Fit:
    """Fit twice: first around a moving median, then around the changes that this found."""
    values, calendar = panel.log_duration, panel.calendar
    log_volume = _curve(panel.volume, np.full(len(values), _SHARES[-2]))
    pattern = calendar.effects(log_volume - calendar.local_level(log_volume))[0]
    share = _first_share(panel)
    of_volume, changes = _curve(panel.volume, share), Changes.none(len(values))
    level, known_level = calendar.local_level(values - of_volume), None
    for is_last in (False, True):
        of_calendar, effects = calendar.effects(values - of_volume - level)
        weight = _weights(panel, of_volume + of_calendar, known_level)
        problem = _problem(panel, share, pattern, of_calendar, weight)
        changes = search(problem, changes)
        if is_last:
            level_off(problem, changes)
        solution = changes.solved(problem)
        parts = solution.coefficients.astype(REAL)[..., None] * solution.design
        level = known_level = values - solution.residuals - parts[:, 1:5].sum(1)
        of_volume, of_calendar = parts[:, 1:3].sum(1), parts[:, 3:5].sum(1)
        share = np.clip(share + solution.coefficients[:, 2], 0, _SHARES[-1])
    return Fit(problem, changes, solution, level, of_volume, of_calendar, share, effects, pattern)


def _curve(volume: Floats, share: Floats) -> Floats:
    return np.log1p(share[:, None].astype(REAL) * (volume - 1))


def _first_share(panel: Panel) -> Floats:
    """The share that best explains the differences between successive runs, which drift spares."""
    paired = panel.real[:, :-1].astype(REAL)
    count, misfits = paired.sum(1), []
    for share in _SHARES:
        rest = panel.log_duration - np.log1p(REAL(share) * (panel.volume - 1))
        size = dot(np.abs(np.diff(rest)), paired) / count + panel.least_noise
        misfits.append(count * np.log(size) + ((share - _SHARE[0]) / _SHARE[1]) ** 2 / 2)
    return np.array(_SHARES)[np.argmin(misfits, axis=0)]


def _problem(
    panel: Panel, share: Floats, pattern: Floats, of_calendar: Floats, weight: Floats
) -> Problem:
    """The model made linear around `share`.

    The calendar pattern of volume is a term of its own (Mundlak's device), so that times which
    are both busy and slow do not bend the cost per row.
    """
    curve = _curve(panel.volume, share)
    slope = (panel.volume - 1) * np.exp(-curve)
    terms = np.stack([np.ones_like(curve), curve, slope, pattern, of_calendar], axis=1)
    priors = np.array([(0, 100), _EXPONENT, _SHARE, _BUSY_TIMES, _CALENDAR])
    prior_mean = np.tile(priors[:, 0], (len(curve), 1))
    prior_mean[:, 2] -= share
    precision = np.tile(priors[:, 1] ** -2, (len(curve), 1))
    return Problem(panel.log_duration, terms, prior_mean, precision, weight, panel.real.argmax(1))


def _weights(panel: Panel, explained: Floats, level: Floats | None) -> Floats:
    """1 / noise for each run, and 0 for spikes: runs far from their neighbours and from `level`."""
    rest, real = panel.log_duration - explained, panel.real
    deviation = rest - moving_median(rest, 4)
    expected = explained if level is None else explained + level
    relative = _relative_noise(deviation, expected, real)
    jumps = np.diff(rest) / np.hypot(relative[:, 1:], relative[:, :-1])
    noise = np.maximum(spread(jumps, real[:, :-1]), panel.least_noise)[:, None] * relative
    distance = np.abs(deviation)
    if level is not None:
        distance = np.minimum(distance, np.abs(rest - level))
    weight: Floats = (real & (distance < _SPIKE * noise)) / noise
    return weight.astype(REAL)


def _relative_noise(deviation: Floats, expected: Floats, real: Flags) -> Floats:
    """Noise may be a share of the duration, a number of seconds, or between. Estimate which."""
    size = np.abs(deviation)
    size = np.minimum(size, 6 * median(size, real)[:, None])
    size = size / (mean(size, real)[:, None] + 1e-9) - 1
    length = np.clip(expected - mean(expected, real)[:, None], -2, 2) * real
    power = np.clip(-dot(size, length) / (dot(length, length) + 3), 0, 1)
    return np.exp(-power[:, None] * length)
