"""Weighted regression with priors and AR(1) noise, on given terms and a set of changes.

A change is a ramp from 0 before run `start` to 1 at run `end`; a sudden one has `end == start`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dilog.analysis.drift.panel import REAL, Flags, Floats, Whole, dot

UNUSED = 1 << 24  # the start and end of a place that holds no change
CHANGE_PRECISION = 0.25
MAX_CORRELATION = 0.95
# Costs are in units of deviance (-2 log likelihood). Noise is taken as uncorrelated unless
# correlation improves the fit by this much, which is Schwarz's criterion at about 100 runs.
_CORRELATION_COST = 4.5


@dataclass
class Rows:
    """Arrays with a row for each series."""

    def __getitem__(self, rows: Whole | Flags) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


@dataclass
class Problem(Rows):
    """What to explain and with what. `weight` is 1 / noise, and 0 for runs to ignore."""

    values: Floats
    terms: Floats
    prior_mean: Floats
    prior_precision: Floats
    weight: Floats
    first: Whole


@dataclass
class Solution(Rows):
    """A fit at a given correlation. `own` and `previous` are the filter that whitens the noise."""

    design: Floats
    whitened: Floats
    own: Floats
    previous: Floats
    precision: Floats
    coefficients: Floats
    residuals: Floats
    prior_misfit: Floats

    def part(self, columns: slice) -> Floats:
        """What some columns of the design add to each run."""
        return (self.coefficients[:, None, columns].astype(REAL) @ self.design[:, columns])[:, 0]


def ramps(start: Whole, end: Whole, width: int) -> Floats:
    """The column of each change."""
    elapsed = np.arange(1, width + 1, dtype=REAL) - start[..., None].astype(REAL)
    elapsed /= (end - start + 1)[..., None].astype(REAL)
    return np.clip(elapsed, 0, 1, out=elapsed)


def solve(problem: Problem, start: Whole, end: Whole, correlation: Floats) -> Solution:
    """Generalised least squares. The coefficients are those of the terms, then of the changes."""
    design = np.concatenate([problem.terms, ramps(start, end, problem.values.shape[1])], axis=1)
    own, previous = _filter(problem.weight, correlation)
    whitened = whiten(design, own[:, None], previous[:, None])
    prior_mean = np.concatenate([problem.prior_mean, np.zeros(start.shape)], axis=1)
    prior = np.concatenate(
        [problem.prior_precision, np.full(start.shape, CHANGE_PRECISION)], axis=1
    )
    precision = (whitened @ whitened.transpose(0, 2, 1)).astype(float)
    diagonal = np.arange(design.shape[1])
    # The small factor keeps terms that coincide solvable in spite of single-precision sums.
    precision[:, diagonal, diagonal] = precision[:, diagonal, diagonal] * (1 + 1e-5) + prior
    target = whitened @ whiten(problem.values, own, previous)[..., None]
    coefficients = np.linalg.solve(precision, target + (prior * prior_mean)[..., None])[..., 0]
    residuals = problem.values - (coefficients[:, None].astype(REAL) @ design)[:, 0]
    misfit = dot(prior, (coefficients - prior_mean) ** 2)
    return Solution(design, whitened, own, previous, precision, coefficients, residuals, misfit)


def whiten(values: Floats, own: Floats, previous: Floats) -> Floats:
    """Values as the independent surprises that they would be under the noise model."""
    whitened, rows = values * own, correlated(previous)
    whitened[rows, ..., 1:] -= values[rows, ..., :-1] * previous[rows, ..., 1:]
    return whitened


def correlated(previous: Floats) -> Whole | slice:
    """The rows whose filter looks back; or all, where picking them out would cost more."""
    rows = np.flatnonzero(previous.max(-1, initial=0))
    return rows if 2 * len(rows) < len(previous) else slice(None)


def deviance(problem: Problem, solution: Solution) -> tuple[Floats, Floats]:
    """How badly a solution fits at the correlation that suits it best, and that correlation.

    Each set of changes is thus judged against the strongest case for "it is only noise".
    """
    scaled, used = solution.residuals * problem.weight, problem.weight > 0
    paired = (used[:, 1:] & used[:, :-1]).astype(REAL)
    earlier, later = scaled[:, :-1] * paired, scaled[:, 1:] * paired
    total, count = dot(scaled, scaled).astype(float), used.sum(1)
    cross, before, after = dot(earlier, later), dot(earlier, earlier), dot(later, later)
    phi = np.clip(cross / (before + 1e-9), 0, MAX_CORRELATION).astype(float)
    innovations = (total - after) * (1 - phi**2) + after - 2 * phi * cross + phi**2 * before
    # Weights make the noise about 1, so a far smaller sum is rounding and proves nothing.
    floor = 0.05 * count + solution.prior_misfit
    independent = count * np.log(total + floor)
    dependent = (
        count * np.log(np.maximum(innovations, 0) + floor)
        - (count - paired.sum(1)) * np.log1p(-(phi**2))
        + _CORRELATION_COST
    )
    return np.minimum(independent, dependent), np.where(dependent < independent, phi, 0)


def _filter(weight: Floats, correlation: Floats) -> tuple[Floats, Floats]:
    previous = np.zeros_like(weight)
    if not correlation.any():
        return weight, previous
    phi = correlation[:, None].astype(REAL)
    previous[:, 1:] = phi * weight[:, :-1] * (weight[:, 1:] > 0)
    return np.where(previous > 0, weight, weight * np.sqrt(1 - phi * phi)), previous
