"""Straight lines through durations, many at once, that stalls and shifts of level do not bend."""

from dataclasses import dataclass

import numpy as np

from dilog.analysis.drift.panel import MAD_TO_SD, Flags, Floats, Whole, mean, median, pick

LEAST = 1e-3
"""The shortest duration, in seconds, so that each has a logarithm."""

_SHIFT, _SHIFT_RUNS = 4.5, 3


@dataclass(frozen=True)
class Lines:
    """A row per line. `fitted` has a column per past run, and a last one for the run to come."""

    fitted: Floats
    coefficients: Floats
    values: Floats
    """The past values, brought to the present level."""

    errors: Floats
    """The logarithm of each past value over what the other runs led one to expect."""

    noise: Floats
    novelty: Floats
    """The variance of the line at the run to come, over that of one run."""


def doubt_of_few(runs: Whole | int) -> Floats:
    """A relative error to add, since a few runs can agree by chance."""
    doubt: Floats = 0.6 / np.square(runs)
    return doubt


def best_split(values: Floats, counted: Flags) -> tuple[Floats, Whole, Floats]:
    """Each row's one best step: the squares that it explains, its last column before, its size."""
    before = np.cumsum(counted, axis=1)
    after: Whole = before[:, -1:] - before
    sums = np.cumsum((values - mean(values, counted)[:, None]) * counted, axis=1)
    size = -sums * before[:, -1:] / np.maximum(before * after, 1)
    explained = -size * sums * (np.minimum(before, after) >= _SHIFT_RUNS)
    column = explained.argmax(1)
    return pick(explained, column), column, pick(size, column)


def lines(terms: Floats, values: Floats, present: Flags) -> Lines:
    """Fit each row of `values` to `terms` (run, term; or line, run, term), which have a run more.

    Noise is taken as a share of the value, and the terms as being about 1.
    """
    terms = np.broadcast_to(terms, (len(values), *terms.shape[-2:]))
    past, values = terms[:, :-1], np.where(present, values, 0)
    least = np.maximum(0.02 * mean(values, present), LEAST)[:, None]
    values, typical = np.maximum(values, least), np.maximum(median(values, present)[:, None], least)
    weights = present * (typical / np.maximum(values, typical / 2)) ** 2
    ridge = 1e-6 * np.eye(terms.shape[2])
    for turn in range(5):
        weighted = past.transpose(0, 2, 1) * weights[:, None]
        inverse = np.linalg.inv(weighted @ past + ridge)
        coefficients = inverse @ (weighted @ values[..., None])
        floor = np.where(present, values, typical).min(1, keepdims=True) / 3
        fitted = np.maximum((terms @ coefficients)[..., 0], floor)
        errors = np.log(values / fitted[:, :-1]) * present
        noise = np.maximum(MAD_TO_SD * median(np.abs(errors), present), 0.002)[:, None]
        if turn == 1 and (shift := _shift(errors, present)).any():
            values = values * np.exp(shift)
        elif turn < 4:
            trust = present / (1 + (errors / (4 * noise)) ** 2) ** 2
            weights = trust * (typical / fitted[:, :-1]) ** 2
    reach = ((terms @ inverse) * terms).sum(2)
    errors /= 1 - np.minimum(reach[:, :-1] * weights, 0.7)
    novelty = np.minimum(reach[:, -1] * (typical[:, 0] / fitted[:, -1]) ** 2, 4)
    return Lines(fitted, coefficients[..., 0], values, errors, noise[:, 0], novelty)


def _shift(errors: Floats, present: Flags) -> Floats:
    """What to add to the runs before a lasting step, to bring them to the level after it."""
    if errors.shape[1] < 2 * _SHIFT_RUNS:
        return np.zeros_like(errors)
    jumps = median(np.abs(np.diff(errors)), present[:, 1:] & present[:, :-1])
    noise = np.maximum(MAD_TO_SD * jumps / 2**0.5, 0.002)
    middle, limit = median(errors, present)[:, None], 3.5 * noise[:, None]
    explained, column, _ = best_split(np.clip(errors - middle, -limit, limit), present)
    is_before = np.arange(errors.shape[1]) <= column[:, None]
    size = median(errors, present & ~is_before) - median(errors, present & is_before)
    shift: Floats = is_before * (size * (explained > (_SHIFT * noise) ** 2))[:, None]
    return shift
