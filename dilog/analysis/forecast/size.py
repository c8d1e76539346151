"""How big a run is, from what its finished steps took and moved."""

import numpy as np

from dilog.analysis.drift.panel import MAD_TO_SD, Flags, Floats, mean, median
from dilog.analysis.forecast.lines import LEAST, lines

# What it costs to explain a figure away, as minus a log likelihood. One slow step is sooner a stall
# than a day unlike any other, and two that agree are not.
_STALL, _SHORTCUT, _ODD_DAY = 4.0, 6.0, 7.0
_MOSTLY, _MOST_WITNESSES, _FAR, _LEAST_CHANGE = 0.7, 24, 4, 0.2


def whole_size(seconds: Floats) -> Floats:
    """The size of each past run (run, step) over the usual, hardly moved by one slow step."""
    present = np.isfinite(seconds.T)
    usual = np.maximum(median(seconds.T, present), LEAST)[:, None]
    ratios = np.log(np.clip(np.where(present, seconds.T, usual) / usual, 0.05, 20))
    size: Floats = np.exp(mean(ratios.T, (present * usual).T))
    return size


def size_by(figures: Floats, whole: Floats, *, may_stall: bool) -> Floats | None:
    """Each run's size by its `figures` (run, step) alone. The last run is the one under way.

    A step counts by how closely it has followed the `whole` size. None if no step tells.
    """
    figures = _witnesses(figures)
    if not len(figures):
        return None
    present = np.isfinite(figures)
    terms = np.column_stack([np.ones(len(whole) + 1), np.append(whole, 1)])
    fit = lines(terms, figures[:, :-1], present[:, :-1])
    # Few runs say little about one step's noise, so it is drawn towards that of the others.
    noise = np.sqrt(
        (len(whole) * fit.noise**2 + 20 * np.median(fit.noise) ** 2) / (len(whole) + 20)
    )
    fixed, slope = fit.coefficients.T
    sharpness = slope / fit.fitted[:, -1] / noise
    best = np.argsort(-sharpness)[:_MOST_WITNESSES]
    best = best[slope[best] > 0.15 * fit.fitted[best, -1]]
    if not len(best):
        return None
    values = np.column_stack([fit.values, figures[:, -1]])[best].T
    sizes = np.where(present[best].T, (values - fixed[best]) / slope[best], 1)

    # Each step's own answer is tried as the truth, and so is the usual size.
    tried = np.column_stack([np.clip(sizes, 0.02, None), np.ones(len(sizes))])
    least = 0.02 * fit.fitted[best, -1]
    expected = np.maximum(fixed[best] + slope[best] * tried[..., None], least)
    off = np.log(np.maximum(np.nan_to_num(values), least)[:, None] / expected) / noise[best]
    limit = np.where(off > 0, _STALL if may_stall else _SHORTCUT, _SHORTCUT)
    costs = np.minimum(off**2 / 4, limit) * present[best].T[:, None]
    oddness = np.minimum((np.log(tried) / (np.log(whole).std() + 0.01)) ** 2 / 2, _ODD_DAY)
    runs, choice = np.arange(len(tried)), (costs.sum(2) + may_stall * oddness).argmin(1)
    weights = (costs < limit / 1.5)[runs, choice] * present[best].T * sharpness[best] ** 2
    if not weights[-1].any():
        return None
    return np.where(weights.any(1), mean(sizes, weights), 1)


def surprise(seconds: Floats, volumes: Floats) -> tuple[float, int]:
    """The log ratio by which the last run's steps are unlike any before, and how many say so.

    This is for a job whose runs were all alike, so that its history cannot tell what size does.
    """
    ratios, is_far = _against_usual(seconds)
    if not is_far.any():
        return 0, 0
    ratio = float(np.median(ratios[is_far]))
    agrees = is_far & (ratios * ratio > 0)
    by_volume, is_volume_far = _against_usual(volumes)
    witnesses = agrees.sum() + (is_volume_far & (by_volume * ratio > 0)).any()
    return (ratio, int(witnesses)) if agrees.mean() > 0.5 else (0, 0)


def _witnesses(figures: Floats) -> Floats:
    """A row per step that has a figure in the last run and in most others."""
    known = np.isfinite(figures)
    return figures[:, known[-1] & (known[:-1].mean(0) >= _MOSTLY)].T


def _against_usual(figures: Floats) -> tuple[Floats, Flags]:
    logs = np.log(np.maximum(_witnesses(figures), 1))
    if not len(logs):
        return np.zeros(0), np.zeros(0, bool)
    present = np.isfinite(logs[:, :-1])
    logs = logs - median(logs[:, :-1], present)[:, None]
    noise = MAD_TO_SD * median(np.abs(logs[:, :-1]), present)
    return logs[:, -1], np.abs(logs[:, -1]) > np.maximum(_FAR * noise, _LEAST_CHANGE)
