"""The best place for one more change."""

import numpy as np

from dilog.analysis.drift.panel import REAL, Floats, Whole, pick, sums_to_end
from dilog.analysis.drift.regression import CHANGE_PRECISION, Problem, Solution, correlated, whiten

_SHORTEST_LEVEL, SHORTEST_RAMP = 3, 15
# A change must lower the deviance by 2 log(runs), Schwarz's price for a size and a place, plus
# this. Ramps from neighbouring runs are nearly alike, so noise has fewer chances to resemble one.
STEP_COST, RAMP_COST, LEVELLED_RAMP_COST = 3.0, 0.5, 7.0


def price(problem: Problem) -> Floats:
    """What any change costs in each series."""
    cost: Floats = 2 * np.log(problem.values.shape[1] - problem.first)
    return cost


class Scan:
    """What a further change would gain at every run, with all coefficients fitted anew.

    A step is a run of ones and a ramp a sum of steps, so running sums give all gains in one pass.
    """

    def __init__(self, problem: Problem, solution: Solution) -> None:
        own, previous = solution.own, solution.previous
        surprises = whiten(solution.residuals, own, previous)
        root = np.linalg.inv(np.linalg.cholesky(solution.precision)).astype(REAL)
        basis = np.concatenate([root @ solution.whitened, surprises[:, None]], axis=1)
        unfiltered = basis * own[:, None]
        rows = correlated(previous)
        unfiltered[rows, :, :-1] -= basis[rows, :, 1:] * previous[rows, None, 1:]
        self.products = sums_to_end(unfiltered)
        steady = own - previous
        beyond = sums_to_end(steady * steady) - steady * steady
        self.norm, self.overlap = own * own + beyond, own * steady + beyond
        self.noise = ((surprises**2).sum(1) / (own > 0).sum(1) + 0.05).astype(REAL)[:, None]
        self.price, self.width = price(problem), own.shape[1]
        self.age = np.arange(self.width) - problem.first[:, None]

    def step(self) -> tuple[Whole, Floats]:
        """The run at which a step fits best, and its gain beyond its cost."""
        gains = self._gains(self.products, self.norm, 1, _SHORTEST_LEVEL, _SHORTEST_LEVEL)
        return _middle_of_evidence(gains), gains.max(1) - self.price - STEP_COST

    def step_or_ramp(self) -> tuple[Whole, Whole, Floats]:
        """The start and end of the best single change, and its gain beyond its cost."""
        norm = sums_to_end(self.norm + 2 * (sums_to_end(self.overlap) - self.overlap))
        length = np.arange(self.width, 0, -1, dtype=REAL)
        gains = self._gains(sums_to_end(self.products), norm, length**2, 1, SHORTEST_RAMP)
        ramp_worth, (step, step_worth) = gains.max(1) - self.price - RAMP_COST, self.step()
        is_ramp = ramp_worth > step_worth
        start, end = (
            np.where(is_ramp, gains.argmax(1), step),
            np.where(is_ramp, self.width - 1, step),
        )
        return start, end, np.maximum(step_worth, ramp_worth)

    def spell(self) -> tuple[Whole, Whole, Floats]:
        """The best stretch that ends again, roughly: its start, the run after it, and its worth."""
        sums, rows = np.ascontiguousarray(self.products[:, -1]), len(self.norm)
        opens, closes, most = np.zeros(rows, int), np.zeros(rows, int), np.zeros(rows)
        length, stop = 4, self.width - _SHORTEST_LEVEL + 1
        allowed, closing = self.age >= _SHORTEST_LEVEL, self.norm - 2 * self.overlap
        while length < stop:
            early, late = slice(stop - length), slice(length, stop)
            norm = np.maximum(self.norm[:, early] + closing[:, late], 1)
            gains = (sums[:, early] - sums[:, late]) ** 2 / norm * allowed[:, early]
            place = gains.argmax(1)
            outside = np.maximum(1 - length / (self.age[:, -1] + 1), 0.5)
            gain = pick(gains, place) / self.noise[:, 0] / outside
            opens, closes = np.where(gain > most, [place, place + length], [opens, closes])
            most, length = np.maximum(gain, most), length * 7 // 4
        return opens, closes, most - 2 * (self.price + STEP_COST)

    def _gains(
        self, products: Floats, norm: Floats, scale: Floats | int, before: int, after: int
    ) -> Floats:
        known = np.einsum("spn,spn->sn", products[:, :-1], products[:, :-1])
        new = np.maximum(norm - known, 1e-4 * norm) + CHANGE_PRECISION * scale
        gains: Floats = products[:, -1] ** 2 / (new * self.noise)
        gains[:, self.width - after + 1 :] = -1e3
        gains[self.age < before] = -1e3
        return gains


def _middle_of_evidence(gains: Floats) -> Whole:
    """The posterior median of a step's place, which is nearer the truth than the likeliest run."""
    place = gains.argmax(1)
    rows = np.flatnonzero(pick(gains, place) > 6)
    relative = gains[rows] - pick(gains, place)[rows, None]
    evidence = np.cumsum(np.exp(np.maximum(relative, -60) / 2), axis=1)
    middle = (evidence >= evidence[:, -1:] / 2).argmax(1)
    place[rows] = np.where(pick(relative, middle) > -4, middle, place[rows])
    return np.asarray(place)
