"""From a fitted level to a verdict on how each series runs now."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dilog.analysis.drift.changes import single_change
from dilog.analysis.drift.model import Fit, Panel
from dilog.analysis.drift.panel import REAL, Flags, Floats, Whole, dot, mean, median, pick, spread
from dilog.analysis.drift.regression import MAX_CORRELATION, UNUSED, Problem, ramps, solve, whiten

SETTLED_RUNS = 8  # a level that has held for fewer runs may yet be a spell
_RECENT_RUNS = 14
_Z = 1.96

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Level:
    """The fitted level, and how sure a difference between two of its runs is."""

    values: Floats
    start: Whole
    end: Whole
    sizes: Floats
    covariance: Floats
    noise: Floats
    correlation: Floats

    def rise(self, since: Whole, until: Whole) -> tuple[Floats, Floats]:
        """The difference in level between two runs of each series, and its standard error."""
        steps = self._reached(until) - self._reached(since)
        variance = np.einsum("si,sij,sj->s", steps, self.covariance, steps)
        return dot(steps, self.sizes), np.sqrt(np.maximum(variance, 0))

    def _reached(self, run: Whole) -> Floats:
        return np.clip((run[:, None] - self.start + 1) / (self.end - self.start + 1), 0, 1)


def judge(panel: Panel, fit: Fit, least: Floats, per_day: Floats) -> tuple[Columns, Columns]:
    """Figures for each series and for each run. Sizes are logarithms, and places are columns.

    `least` is the smallest rise that matters for each series, and `per_day` how often it runs.
    """
    level, width = _level(fit), panel.real.shape[1]
    column, last = np.arange(width), np.full(len(least), width - 1)
    settled = _last_settled(level, width)
    direction, base, now = _direction(level, fit.problem.first, settled, least)
    drifted = direction != 0
    change, error = level.rise(base, now)
    since, is_sudden, again = _onset(level, direction, base, now, least)

    count = np.maximum(_RECENT_RUNS, np.round(per_day))
    recent = panel.real & (column >= (width - count)[:, None])
    recent &= column >= np.where(drifted & is_sudden, since, 0)[:, None]
    steady_change, steady_error = _recent_change(panel, fit, level, recent, now)
    growth = _growth(panel, fit, recent, least)
    grew = ~drifted & (growth["rise"] >= least) & (growth["rise"] + steady_change >= least)
    usual = median(fit.of_volume + fit.of_calendar, recent)
    after = pick(level.values, now) + usual
    since = np.where(drifted, since, growth["since"])
    return {
        "direction": direction,
        "grew": grew,
        "since": since,
        "again": again,
        "is_sudden": np.where(drifted, is_sudden, growth["is_sudden"]),
        "change": np.where(drifted, change, steady_change),
        "margin": _Z * np.where(drifted, error, steady_error),
        "before": after - np.select([drifted, grew], [change, growth["rise"]], steady_change),
        "after": after,
        "volume_change": _volume_change(panel, fit, recent, np.where(drifted | grew, since, width)),
        "entangled": _is_entangled(panel, fit, level, recent, least),
        "unsettled_runs": last - settled,
        "unsettled_rise": level.rise(settled, last)[0],
        "spell_end": _spell_end(level, now, least),
        "fixed_share": _fixed_share(panel, fit, recent),
        "part": _part(panel, fit, since, change) * drifted * is_sudden,
        "effects": fit.effects @ (1 << np.arange(fit.effects.shape[1])),
    }, {
        "expected": panel.log_duration - fit.solution.residuals,
        "noise": _noise_of_runs(panel, fit, level),
        "drift": (level.values - pick(level.values, base)[:, None]) * drifted[:, None],
    }


def _level(fit: Fit) -> _Level:
    problem, changes = fit.problem, fit.changes
    count, terms = (problem.weight > 0).sum(1), problem.terms.shape[1]
    used = max(int(changes.count.max()), 1)
    start, end = changes.start[:, :used], changes.end[:, :used]
    # Every level that was fitted biases the correlation down by about (1 + 3 phi) / runs.
    bias = (1 + 3 * changes.correlation) * (1 + 2 * changes.count) / count
    phi = np.minimum(changes.correlation + bias * (changes.correlation > 0), MAX_CORRELATION)
    cautious = solve(problem, start, end, phi)
    surprises = whiten(cautious.residuals, cautious.own, cautious.previous)
    variance = dot(surprises, surprises) / np.maximum(count - 3 - 2 * changes.count, 2) + 0.01
    covariance = np.linalg.inv(cautious.precision)[:, terms:, terms:] * variance[:, None, None]
    sizes = fit.solution.coefficients[:, terms:]
    sizes = np.pad(sizes, ((0, 0), (0, used - sizes.shape[1])))
    return _Level(fit.level, start, end, sizes, covariance, np.sqrt(variance / (1 - phi**2)), phi)


def _last_settled(level: _Level, width: int) -> Whole:
    """The last run before any step that is too young to trust."""
    is_young = (level.start == level.end) & (level.start > width - SETTLED_RUNS)
    settled: Whole = np.where(is_young, level.start, width).min(1).clip(max=width) - 1
    return settled


def _direction(
    level: _Level, first: Whole, settled: Whole, least: Floats
) -> tuple[Whole, Whole, Whole]:
    """+1 for slower, -1 for faster or 0, and the runs that stand for before and for now.

    Before each change the series had a usual level: the median up to there. It is slower if it is
    now clearly above any of these, and faster only if below all, so a spell that ends is neither.
    """
    width = level.values.shape[1]
    column, last = np.arange(width), np.full(len(first), width - 1)
    lowest, highest = first.copy(), first.copy()
    found = np.zeros(len(first), bool)
    established = first + np.maximum(SETTLED_RUNS, (width - first) // 10)
    for start, end in zip(level.start.T, level.end.T, strict=True):
        rows = np.flatnonzero((start <= settled) & (end >= established))
        earlier = (column >= first[rows, None]) & (column < start[rows, None])
        ranked = np.argsort(np.where(earlier, level.values[rows], np.inf), axis=1, kind="stable")
        usual = pick(ranked, (earlier.sum(1) - 1) // 2)
        for best, sign in ((lowest, 1), (highest, -1)):
            beats = sign * (level.values[rows, usual] - level.values[rows, best[rows]]) < 0
            best[rows] = np.where(beats | ~found[rows], usual, best[rows])
        found[rows] = True

    def is_clear(sign: int, base: Whole) -> Flags:
        rises = [level.rise(base, now) for now in (settled, last)]
        clear = [(sign * r >= least) & (sign * r - _Z * error >= least / 2) for r, error in rises]
        passed: Flags = found & clear[0] & (sign * rises[1][0] >= np.where(clear[1], 0, np.inf))
        return passed

    direction = is_clear(1, lowest).astype(int) - is_clear(-1, lowest)
    base = np.where(direction < 0, highest, lowest)
    gaps = [np.abs(level.rise(base, now)[0]) for now in (settled, last)]
    return direction, base, np.where(gaps[0] <= gaps[1], settled, last)


def _onset(
    level: _Level, direction: Whole, base: Whole, now: Whole, least: Floats
) -> tuple[Whole, Flags, Whole]:
    """Where the level left its baseline for good, whether at once, and any later step (or -1)."""
    column = np.arange(level.values.shape[1])
    away = (level.values - pick(level.values, base)[:, None]) * direction[:, None]
    gap = pick(away, now)
    is_near = (away < np.maximum(gap / 4, np.minimum(least, gap / 2))[:, None]) & (
        column <= now[:, None]
    )
    left = (is_near * column).max(1)[:, None] + 1
    pushes = level.sizes * direction[:, None] * (level.end >= left) * (level.start <= now[:, None])
    slot = (pushes * (level.start <= left)).argmax(1)
    since, is_step = pick(level.start, slot), level.start == level.end
    is_sudden = pick(is_step, slot) & ((pushes * is_step).max(1) >= gap / 2)
    later = (
        is_step & (pushes >= least[:, None]) & (level.start > since[:, None]) & is_sudden[:, None]
    )
    return since, is_sudden, np.where(later, level.start, -1).max(1)


def _recent_change(
    panel: Panel, fit: Fit, level: _Level, recent: Flags, now: Whole
) -> tuple[Floats, Floats]:
    """For a series without drift: the latest runs against the usual level, and the error."""
    weight = fit.problem.weight**2
    late, early = weight * recent, weight * ~recent
    change = pick(level.values, now) - median(level.values, panel.real)
    change += mean(fit.solution.residuals, late) - mean(fit.solution.residuals, early)
    variance = sum(1 / np.maximum(part.sum(1), weight.max(1)) for part in (late, early))
    persistence = np.minimum((1 + level.correlation) / (1 - level.correlation), _RECENT_RUNS)
    return change, level.noise * np.sqrt(variance * persistence)


def _growth(panel: Panel, fit: Fit, recent: Flags, least: Floats) -> Columns:
    """How much longer volume alone has made each series, since when, and whether at once."""
    series, width = panel.real.shape
    growth: Columns = {
        "rise": np.zeros(series),
        "since": np.zeros(series, int),
        "is_sudden": np.zeros(series, bool),
    }
    curve = np.log1p(REAL(0.95) * (panel.volume - 1))
    slope = dot(fit.of_volume * panel.real, curve) / (dot(curve * panel.real, curve) + 1e-9)
    values = fit.of_volume - slope[:, None] * fit.volume_pattern
    latest = median(values, recent)
    rows = np.flatnonzero(latest - median(values, _early(panel)) > least / 2)
    if not len(rows):
        return growth
    values, real, latest = values[rows], panel.real[rows], latest[rows]
    noise = spread(np.diff(values), real[:, :-1])[:, None] / 2**0.5 + 0.01
    flat = np.zeros((len(rows), 1))
    problem = Problem(
        values, np.ones_like(values)[:, None], flat, flat, real / noise, real.argmax(1)
    )
    change = single_change(problem)
    start, end = change.start[:, 0], change.end[:, 0]
    solution = change.solved(problem)
    error = np.sqrt(np.linalg.inv(solution.precision)[:, 1, 1])
    error *= np.maximum(spread(solution.residuals, real) / noise[:, 0], 1)
    before, size = solution.coefficients.T
    is_real = (size > 2 * _Z * error) & (start <= width - SETTLED_RUNS)
    before = np.maximum(before, median(values, real & (ramps(start, end, width) < 0.1)))
    growth["rise"][rows] = np.where(is_real, latest - before, 0)
    growth["since"][rows], growth["is_sudden"][rows] = start, start == end
    return growth


def _early(panel: Panel) -> Flags:
    age = np.cumsum(panel.real, axis=1)
    early: Flags = panel.real & (age <= np.maximum(age[:, -1:] // 5, SETTLED_RUNS))
    return early


def _volume_change(panel: Panel, fit: Fit, recent: Flags, since: Whole) -> Floats:
    """Today's typical volume over that before `since`, less 1."""
    cut = np.maximum(since, fit.problem.first + SETTLED_RUNS)[:, None]
    before = median(panel.volume, panel.real & (np.arange(recent.shape[1]) < cut))
    return median(panel.volume, recent) / np.where(before > 0, before, np.nan) - 1


def _is_entangled(panel: Panel, fit: Fit, level: _Level, recent: Flags, least: Floats) -> Flags:
    """Whether volume has moved, yet varies too little between runs to show what it costs."""
    values = np.log1p(REAL(0.95) * (panel.volume - 1)) - fit.volume_pattern
    moved = np.abs(median(values, recent) - median(values, _early(panel)))
    jumps = np.diff(values)
    jitter = spread(jumps - median(jumps, panel.real[:, :-1])[:, None], panel.real[:, :-1])
    information = jitter**2 / 2 * dot(fit.problem.weight, fit.problem.weight) / level.noise**2
    entangled: Flags = moved * np.minimum(1 / np.sqrt(information + 1e-9), 0.5) > least
    return entangled


def _spell_end(level: _Level, now: Whole, least: Floats) -> Whole:
    """The run at which the latest slow spell was over, or -1."""
    is_drop = (level.sizes <= -least[:, None]) & (level.start == level.end) & (level.end < UNUSED)
    has_risen = np.cumsum(level.sizes >= least[:, None], axis=1) > 0
    ends: Whole = np.where(is_drop & has_risen & (level.start <= now[:, None]), level.start, -1)
    return np.asarray(ends.max(1))


def _fixed_share(panel: Panel, fit: Fit, recent: Flags) -> Floats:
    varying = fit.share * median(panel.volume, recent)
    share = (1 - fit.share) / (1 - fit.share + varying)
    return np.where(spread(panel.volume - 1, panel.real) > 0.02, share, np.nan)


def _part(panel: Panel, fit: Fit, since: Whole, change: Floats) -> Whole:
    """+1 if a change clearly weighs more on large runs, -1 if on small ones, else 0."""
    weight = fit.problem.weight**2
    is_after = np.arange(weight.shape[1]) >= since[:, None]
    slopes, variance = [], np.zeros(len(weight))
    for side in (weight * is_after, weight * ~is_after):
        size = fit.of_volume - mean(fit.of_volume, side)[:, None]
        information = dot(size * side, size) + 1e-6
        slopes.append(dot(size * side, fit.solution.residuals) / information)
        variance += 1 / information
    tilt = (slopes[0] - slopes[1]) * np.sign(change)
    return (np.sign(tilt) * (np.abs(tilt) > 3.5 * np.sqrt(variance))).astype(int)


def _noise_of_runs(panel: Panel, fit: Fit, level: _Level) -> Floats:
    weight = fit.problem.weight
    typical = mean(weight, weight > 0)[:, None]
    noise = level.noise[:, None] / np.where(weight > 0, weight, typical)
    return np.maximum(noise, panel.least_noise[:, None])
