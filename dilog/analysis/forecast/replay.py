"""The rest of a run, played through many times with the luck of earlier runs."""

from dataclasses import dataclass

import numpy as np

from dilog.analysis.drift.panel import Flags, Floats, Whole, median
from dilog.analysis.forecast.lines import LEAST, Lines, doubt_of_few, lines
from dilog.analysis.forecast.plan import Plan
from dilog.analysis.forecast.size import size_by, surprise, whole_size

STEPS, VOLUME, UPSTREAM, USUAL = "steps", "volume", "upstream", "usual"
_CHOICES = (
    *((), (STEPS,), (VOLUME,), (UPSTREAM,), (STEPS, VOLUME), (STEPS, UPSTREAM)),
    *((STEPS, USUAL), (VOLUME, USUAL), (UPSTREAM, USUAL)),
)
_PLAYS, _FEWEST_KEPT, _RUNS_PER_TERM, _FADING = 1000, 100, 2.5, 0.95


@dataclass(frozen=True)
class Replay:
    """Seconds from the run's start: the 5th, 50th and 95th percentile of its end."""

    low: float
    middle: float
    high: float
    used: tuple[str, ...]
    is_outlasting: bool
    """What it is doing has taken longer than nearly all earlier runs led one to expect."""


def replay(plan: Plan, usual: Floats, upstream: Floats, elapsed: float) -> Replay:
    """When the last run of the plan will end, given that it had not after `elapsed` seconds.

    `usual` is what each run was expected to take, and `upstream` the volume that fed it.
    """
    dice, runs = np.random.default_rng(0), len(usual) - 1
    has_begun = np.isfinite(plan.starts[-1])
    is_passed_over = ~has_begun & (plan.before @ has_begun)
    is_left = np.isnan(plan.ends[-1]) & ~is_passed_over
    spans = (plan.seconds[:-1] + plan.lags)[:, is_left].T
    present = plan.present[:, is_left].T

    used, terms, unlike, explained = _best_terms(plan, usual, upstream, np.nansum(spans, axis=0))
    steps = lines(terms, spans, present)
    # Errors from one earlier run stay together, since what slows one step often slows the next.
    errors = steps.errors[:, np.arange(_PLAYS) % runs].T * np.sqrt(1 + steps.novelty)
    errors += 0.3 * steps.noise * dice.standard_normal(errors.shape)
    errors *= np.sqrt(runs / dice.chisquare(runs + terms.shape[1], (_PLAYS, 1))).clip(0, 3)
    errors += doubt_of_few(runs) * _evenly(dice)
    if not explained:
        ratio, witnesses = surprise(plan.seconds, plan.volumes)
        errors += ratio * np.clip(0.35 * _evenly(dice) + (0.9 if witnesses > 1 else -0.2), 0, 1.1)
        used = (*used, STEPS) if witnesses > 1 and STEPS not in used else used
    alike = dice.choice(runs, _PLAYS, p=_likeness(plan, unlike, has_begun))
    occurs = present.T[alike] | has_begun[is_left]
    lengths = steps.fitted[:, -1] * np.exp(np.clip(errors, -9, 9)) * occurs

    lags = median(plan.lags.T, plan.present.T)[is_left]
    since = _going_since(plan, is_left, occurs.mean(0) >= 0.5, lags, dice)
    waited = np.nan_to_num(elapsed - since) * occurs
    lacking = np.maximum(waited - lengths, 0).sum(1)
    kept = np.argsort(lacking, kind="stable")[: max(_FEWEST_KEPT, (lacking == 0).sum())]
    lengths, waited, since, expected = lengths[kept], waited[kept], since[kept], steps.fitted[:, -1]
    # The longer that a step has overrun, the longer it is likely to go on.
    overrun = np.maximum(waited - expected, 0) / 2 + steps.noise * expected / 2 + LEAST
    overrun *= dice.lognormal(0, 1.2, lengths.shape)
    lengths = np.where(lengths < waited, waited + overrun, lengths)

    usual_starts = np.nan_to_num(plan.starts[:-1, is_left], nan=-1)
    usual_starts[:, -1] = np.inf
    usual_starts = usual_starts[dice.integers(runs, size=len(kept))]
    orders = np.argsort(np.where(np.isfinite(since), -np.inf, usual_starts), kind="stable")
    ends = _ends(plan, is_left, orders, lengths, lags, since, elapsed)
    low, middle, high = np.quantile(ends, (0.05, 0.5, 0.95))
    return Replay(low, middle, high, used, bool((lacking == 0).mean() < 0.02))


def _evenly(dice: np.random.Generator) -> Floats:
    """A column of normal numbers whose median is exactly 0."""
    half = dice.standard_normal((_PLAYS // 2, 1))
    return np.concatenate([half, -half])


def _best_terms(
    plan: Plan, usual: Floats, upstream: Floats, left: Floats
) -> tuple[tuple[str, ...], Floats, Floats, bool]:
    """What best foretold the work that was `left` at this point of earlier runs.

    Returns its names, its terms, how unlike this run each earlier one seemed, and if it is a help.
    """
    runs, ones = len(left), np.ones(len(usual))
    known: dict[str, Floats] = {USUAL: usual / np.median(usual)}
    if np.isfinite(upstream[-1]):
        known[UPSTREAM] = np.nan_to_num(upstream / np.fmax(np.nanmedian(upstream), LEAST), nan=1)
    if runs >= 2 * _RUNS_PER_TERM and np.isfinite(plan.ends[-1]).any():
        whole = whole_size(plan.seconds[:-1])
        for name, figures in ((STEPS, plan.seconds), (VOLUME, plan.volumes)):
            if (size := size_by(figures, whole, may_stall=name == STEPS)) is not None:
                known[name] = size
    choices = [
        c for c in _CHOICES if set(c) <= set(known) and runs >= (len(c) + 1) * _RUNS_PER_TERM
    ]
    if runs < 2 * _RUNS_PER_TERM:
        return (), known[USUAL][:, None], np.log(usual[:-1] / usual[-1]) / 0.2, False
    tried = [[known[USUAL]], *([ones, *(known[name] for name in names)] for names in choices)]
    choices = [(USUAL,), *choices]
    padded = np.array([[*terms, *[0 * ones] * (3 - len(terms))] for terms in tried])
    values = np.tile(left, (len(tried), 1))
    fits = lines(padded.transpose(0, 2, 1), values, np.ones(values.shape, bool))
    misses = _misses(fits)
    best = int(np.argmin(2 * runs * np.log(misses) + [3 * len(names) for names in choices]))
    unlike = np.log(fits.fitted[best, :-1] / fits.fitted[best, -1]) / misses[best]
    is_help = bool(misses[best] < 0.75 * misses[:2].min())
    return choices[best], np.column_stack(tried[best]), unlike, is_help


def _misses(fits: Lines) -> Floats:
    misses: Floats = np.minimum(np.abs(fits.errors), 4 * fits.noise[:, None]).mean(1) + 1e-4
    return misses


def _likeness(plan: Plan, unlike: Floats, has_begun: Flags) -> Floats:
    """How well each earlier run shows which steps are to come: recent, as big, with these steps."""
    lacked = (~plan.present & has_begun).sum(1)
    odds = np.log(_FADING) * np.arange(len(unlike))[::-1] - np.minimum(unlike**2, 8) - 8 * lacked
    weights: Floats = np.exp(odds - odds.max())
    weights /= weights.sum()
    return weights


def _going_since(
    plan: Plan, is_left: Flags, is_likely: Flags, lags: Floats, dice: np.random.Generator
) -> Floats:
    """In each play, since when each step that is left has had its turn, or NaN if it has not.

    Many logs tell of a step only when it is over. There, the steps that could run are running.
    """
    starts, ends = plan.starts[-1, is_left], np.nan_to_num(plan.ends[-1])
    if np.isfinite(starts).any():
        return np.tile(starts - lags, (_PLAYS, 1))
    before = plan.before[:, is_left]
    is_ready = is_likely & ~(is_likely @ before[is_left])
    # Each step takes the place in the queue that it had in some earlier run.
    places = np.argsort(np.argsort(plan.starts[:-1, is_left] + np.where(is_ready, 0, np.nan)))
    drawn = dice.integers(len(places), size=(_PLAYS, len(is_ready)))
    first = np.take_along_axis(places, drawn, 0) + dice.random(drawn.shape)
    lane = np.argsort(np.argsort(np.where(is_ready, first, np.inf)))
    freed = plan.lanes_freed[np.minimum(lane, plan.lanes - 1)] * plan.queues[is_left]
    ready = np.maximum((ends[:, None] * before).max(0, initial=plan.new_until), freed)
    return np.where(is_ready & (lane < plan.lanes), ready, np.nan)


def _ends(
    plan: Plan,
    is_left: Flags,
    orders: Whole,
    lengths: Floats,
    lags: Floats,
    since: Floats,
    elapsed: float,
) -> Floats:
    """In a play's order, each step starts when those before it have ended and a lane is free."""
    waits_for, plays = plan.before[is_left][:, is_left].T, np.arange(len(lengths))
    ends, is_going = np.zeros(lengths.shape), np.isfinite(since)
    free = np.zeros((len(plays), max(plan.lanes, is_going.sum(1).max())))
    for step in orders.T:
        ready = np.maximum((ends * waits_for[step]).max(1), elapsed - lags[step])
        start = np.maximum(ready, free.min(1))
        start = np.where(is_going[plays, step], since[plays, step], start)
        length = lengths[plays, step]
        ends[plays, step] = end = np.maximum(start + length, elapsed)
        lane = np.where(free <= start[:, None], free, -1).argmax(1)
        free[plays, lane] = np.where(length > 0, end, free[plays, lane])
    last: Floats = ends.max(1)
    return last
