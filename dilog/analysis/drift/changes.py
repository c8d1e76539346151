"""Where the level of a series changes: a stepwise search over steps, spells and ramps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dilog.analysis.drift.panel import Flags, Floats, Whole, dot, pick, take
from dilog.analysis.drift.regression import (
    UNUSED,
    Problem,
    Rows,
    Solution,
    deviance,
    ramps,
    solve,
)
from dilog.analysis.drift.scan import (
    LEVELLED_RAMP_COST,
    RAMP_COST,
    SHORTEST_RAMP,
    STEP_COST,
    Scan,
    price,
)

MAX_CHANGES = 12
_CROWDED = MAX_CHANGES - 2  # a spell takes two places, and one is kept for the latest step
_SHORT_RAMP = 40
_HOPELESS = -5  # so far short of its cost that refitting will not save a change


@dataclass
class Changes(Rows):
    """The changes of each series in order of time, with the noise and the score that they leave."""

    start: Whole
    end: Whole
    correlation: Floats
    score: Floats

    @classmethod
    def none(cls, series: int) -> Self:
        """No change anywhere."""
        unused = np.full((series, MAX_CHANGES), UNUSED)
        return cls(unused, unused.copy(), np.zeros(series), np.full(series, np.inf))

    @property
    def count(self) -> Whole:
        """How many changes each series has."""
        count: Whole = (self.start < UNUSED).sum(1)
        return count

    def solved(self, problem: Problem) -> Solution:
        """The regression on these changes."""
        used = int(self.count.max(initial=0))
        return solve(problem, self.start[:, :used], self.end[:, :used], self.correlation)

    def replaced(self, slot: int | Whole, start: Whole | int, end: Whole | int) -> Self:
        """A copy with another change in one place. The last place is free unless all are taken."""
        starts, ends, rows = self.start.copy(), self.end.copy(), np.arange(len(self.start))
        starts[rows, slot], ends[rows, slot] = start, end
        order = np.argsort(starts, axis=1, kind="stable")
        starts, ends = (take(part, order) for part in (starts, ends))
        return type(self)(starts, ends, self.correlation, self.score)

    def keep_better(self, rows: Whole, rivals: Self, margin: float | Floats = 1e-3) -> Whole:
        """Adopt the rivals for these rows where they score better. Returns those rows."""
        wins = rivals.score < self.score[rows] - margin
        for name in ("start", "end", "correlation", "score"):
            getattr(self, name)[rows[wins]] = getattr(rivals, name)[wins]
        return rows[wins]


def sketch(problem: Problem) -> tuple[Changes, Flags]:
    """Changes that fit roughly, for `search` to start from, and the series that show no more.

    They are sought as if noise were independent: several changes look much like correlation, and
    allowing for that too early would hide them all.
    """
    best, solution = _scored(problem, Changes.none(len(problem.values)))
    worth = _extend(problem, best, True, solution)[1]
    return best, (worth < _HOPELESS) & (best.correlation == 0)


def search(problem: Problem, known: Changes, is_complete: Flags) -> Changes:
    """The best changes that adding, moving, reshaping and dropping lead to from the known ones."""
    # Every series in a regression pays for the one with the most changes, so keep like with like.
    is_flat = is_complete & (known.count == 0)
    found, group = Changes.none(len(is_flat)), np.digitize(known.count, (2, 4))
    for rows in (np.flatnonzero((group == n) & ~is_flat) for n in np.unique(group[~is_flat])):
        part = problem[rows]
        best = _scored(part, known[rows])[0]
        _revise(part, best, np.arange(len(rows)))
        _revise(part, best, _extend(part, best, ~is_complete[rows])[0])
        _add_latest(part, best)
        _level_off(part, best)
        _sharpen(part, best)
        found.keep_better(rows, best)
    return found


def _add_latest(problem: Problem, best: Changes) -> None:
    """Where larger changes of the past have taken all places, still look for a step after them."""
    rows = np.flatnonzero(best.count >= _CROWDED)
    if not len(rows):
        return
    part, known = problem[rows], best[rows]
    scan = Scan(part, known.solved(part))
    scan.age = np.arange(scan.width) - pick(known.start, known.count - 1)[:, None]
    start = scan.step()[0]
    best.keep_better(rows, _scored(part, known.replaced(-1, start, start))[0])


def _level_off(problem: Problem, best: Changes) -> None:
    """Try each series' largest step as the middle of a climb that has since levelled off."""
    rows = np.flatnonzero(((best.start == best.end) & (best.start < UNUSED)).any(1))
    if not len(rows):
        return
    part, steps, width = problem[rows], best[rows], problem.values.shape[1]
    solution = steps.solved(part)
    sizes = solution.coefficients[:, part.terms.shape[1] :]
    sizes = sizes * (steps.start == steps.end)[:, : sizes.shape[1]]
    slot = np.abs(sizes).argmax(1)
    middle, size = pick(steps.start, slot), pick(sizes, slot)
    has_company = ((sizes * size[:, None] > 0).sum(1) > 1) | (steps.end > steps.start).any(1)
    pulls, step = solution.residuals * part.weight, ramps(middle, middle, width)
    widened = np.zeros(len(best.start), bool)
    for share in (16, 8, 4):
        reach = np.maximum((width - part.first) // share, SHORTEST_RAMP // 2)
        start = np.maximum(middle - reach, part.first + 1)
        end = np.minimum(middle + reach, width - 1)
        # A lone step is tried only if the runs around it lean towards the ramp.
        lean = (ramps(start, end, width) - step) * part.weight
        tried = has_company | (np.sign(size) * dot(lean, pulls) > 2 * np.sqrt(dot(lean, lean)))
        rival = steps[tried].replaced(slot[tried], start[tried], end[tried])
        for _ in range(2):  # the smaller steps of a staircase go with it
            is_near = np.abs(rival.start - middle[tried, None]) <= reach[tried, None]
            inside = is_near & (rival.start == rival.end)
            rival = rival.replaced(np.where(inside.any(1), inside.argmax(1), -1), UNUSED, UNUSED)
        widened[best.keep_better(rows[tried], _scored(part[tried], rival)[0])] = True
    _revise(problem, best, np.flatnonzero(widened))


def _sharpen(problem: Problem, best: Changes) -> None:
    """Turn each ramp into a step that fits about as well, since a step names a day to look at.

    Most slowdowns are sudden, so a climb of few runs needs clear evidence to stay a ramp.
    """
    is_ramp = best.end > best.start
    rows = np.flatnonzero(is_ramp.any(1))
    if not len(rows):
        return
    part, slot = problem[rows], MAX_CHANGES - 1 - is_ramp[rows, ::-1].argmax(1)
    length = pick(best.end[rows] - best.start[rows], slot)
    without = best[rows].replaced(slot, UNUSED, UNUSED)
    start = Scan(part, without.solved(part)).step()[0]
    allowance = STEP_COST - RAMP_COST + 6 * np.minimum(_SHORT_RAMP / length, 1) ** 2
    best.keep_better(rows, _scored(part, without.replaced(-1, start, start))[0], -allowance)


def single_change(problem: Problem) -> Changes:
    """The one step or ramp that fits each series best, whether or not it is significant."""
    none = Changes.none(len(problem.values))
    start, end, _ = Scan(problem, none.solved(problem)).step_or_ramp()
    return none.replaced(-1, start, end)


def _scored(problem: Problem, changes: Changes) -> tuple[Changes, Solution]:
    solution = changes.solved(problem)
    misfit, correlation = deviance(problem, solution)
    last = problem.values.shape[1] - 1
    ramp_cost = np.where(changes.end == last, RAMP_COST, LEVELLED_RAMP_COST)
    costs = np.where(changes.start == changes.end, STEP_COST, ramp_cost)
    costs = (costs + price(problem)[:, None]) * (changes.start < UNUSED)
    return Changes(changes.start, changes.end, correlation, misfit + costs.sum(1)), solution


def _extend(
    problem: Problem, best: Changes, is_open: Flags | bool, independent: Solution | None = None
) -> tuple[Whole, Floats]:
    """Add changes while that pays. Returns the rows that gained one, and each row's last offer.

    Given the `independent` solution of `best`, the scans take noise as independent throughout.
    """
    rows = np.flatnonzero(is_open & (best.count < _CROWDED))
    trial, gained = best[rows], np.zeros(len(best.start), bool)
    part, solution, failures = problem[rows], independent, np.zeros(len(rows), int)
    offers = np.zeros(len(gained))
    while len(rows):
        trial, worth = _extended(trial, Scan(part, solution or trial.solved(part)))
        offers[rows] = worth
        hopeful = (worth > -3) | (trial.correlation > 0)
        rows, part, trial, failures = (
            rows[hopeful],
            part[hopeful],
            trial[hopeful],
            failures[hopeful],
        )
        if independent:
            trial.correlation = np.zeros(len(rows))
        trial, solution = _scored(part, trial)
        improved = best.keep_better(rows, trial)
        gained[improved] = True
        # Changes that are still missing look like correlation and hide each other: look one ahead.
        failures = np.where(np.isin(rows, improved), 0, failures + 1)
        goes_on = (failures <= (trial.correlation > 0)) & (trial.count < _CROWDED)
        rows, part, trial, failures = (
            rows[goes_on],
            part[goes_on],
            trial[goes_on],
            failures[goes_on],
        )
        solution = solution[goes_on] if independent else None
    return np.flatnonzero(gained), offers


def _extended(changes: Changes, scan: Scan) -> tuple[Changes, Floats]:
    """The changes with the best further step, ramp or spell, and its gain beyond its cost."""
    start, end, worth = scan.step_or_ramp()
    opens, closes, spell_worth = scan.spell()
    is_spell = spell_worth > np.maximum(worth, 0)
    closes = np.where(is_spell, closes, UNUSED)
    changes = changes.replaced(-1, *np.where(is_spell, opens, [start, end]))
    return changes.replaced(-1, closes, closes), np.maximum(worth, spell_worth)


def _revise(problem: Problem, best: Changes, rows: Whole) -> None:
    """Take out each change in turn, and put back the best one, or none."""
    for slot in reversed(range(int(best.count[rows].max(initial=0)))):
        having = rows[best.count[rows] > slot]
        part = problem[having]
        without, solution = _scored(part, best[having].replaced(slot, UNUSED, UNUSED))
        start, end, _ = Scan(part, solution).step_or_ramp()
        moved = best[having].replaced(slot, start, end)
        differs = ((moved.start != best.start[having]) | (moved.end != best.end[having])).any(1)
        # The scan's choice of run is better than the likeliest one, so it may score a little worse.
        best.keep_better(having[differs], _scored(part[differs], moved[differs])[0], margin=-2)
        best.keep_better(having, without)
