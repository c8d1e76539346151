"""Unlike kinds of job whose runs vary in size, each caught in the middle of its last run."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from benchmarks.estate import history_of
from dilog.history import History
from dilog.model.schema import OBSERVATIONS

NOW = datetime(2026, 3, 11, 5, tzinfo=UTC)
_COLUMNS = ("run_id", "parent_run_id", "name", "item", "status", "started_at", "ended_at")


@dataclass(frozen=True)
class Kind:
    """Pairs are ranges from which each job draws. Spreads and noise are of logarithms."""

    steps: tuple[int, int] = (4, 10)
    runs: tuple[int, int] = (30, 90)
    spread: float = 0.35
    noise: float = 0.04
    overhead: tuple[float, float] = (0, 0.15)
    fixed_steps: float = 0
    powers: tuple[float, float] = (1, 1)
    has_rows: bool = True
    row_noise: float = 0
    slow_days: float = 0
    stalls: float = 0
    weekend: float = 1
    shift: float = 1
    lanes: int = 1
    is_shuffled: bool = False
    shows_starts: bool = True
    cut: tuple[float, float] = (0.35, 0.7)


KINDS = {
    "rows": Kind(),
    "no rows": Kind(has_rows=False),
    "3 or 4 steps, 15 to 25 runs": Kind(steps=(3, 4), runs=(15, 25), noise=0.03),
    "20 steps, noisy, no rows": Kind(steps=(20, 20), noise=0.1, has_rows=False, runs=(60, 120)),
    "overheads, fixed steps": Kind(overhead=(0.1, 0.5), fixed_steps=0.3, spread=0.5),
    "stalls, no rows": Kind(stalls=0.02, has_rows=False, steps=(6, 12)),
    "slow days": Kind(slow_days=0.15),
    "a level shift, weekends": Kind(shift=1.8, weekend=0.5),
    "three lanes": Kind(lanes=3, steps=(9, 15)),
    "a loop in any order, only ends": Kind(is_shuffled=True, shows_starts=False, steps=(8, 14)),
    "three lanes in any order, only ends": Kind(
        lanes=3, is_shuffled=True, shows_starts=False, steps=(12, 18)
    ),
    "a stall in every twentieth step": Kind(stalls=0.05, noise=0.08),
}
HELD_OUT = {
    "powers, rough counts": Kind(powers=(0.6, 1.3), row_noise=0.1, spread=0.45, runs=(15, 120)),
    "early cut, only ends, no rows": Kind(
        cut=(0.2, 0.4), steps=(8, 20), has_rows=False, shows_starts=False, fixed_steps=0.15
    ),
}
"""These played no part in choosing the method."""


def caught(kind: Kind, jobs: int, seed: int = 0) -> tuple[History, pl.DataFrame]:
    """The history at NOW, and each job's true `end` beside the one that the `last_ten` suggest."""
    rows, truths = [], []
    for number in range(jobs):
        job, dice = f"job {number}", random.Random(f"{seed} {number}")
        runs = list(_runs(kind, dice))
        lengths = [max(end for _, _, end, _ in steps) + 5 for steps in runs]
        start = NOW - timedelta(seconds=lengths[-1] * dice.uniform(*kind.cut))
        for ago, (steps, length) in enumerate(zip(runs[::-1], lengths[::-1], strict=True)):
            begins, run = start - timedelta(days=ago), f"{job}/{ago}"
            rows.append(_row(run, None, job, begins, 0, length, None))
            for name, since, until, count in steps:
                row = _row(f"{run}/{name}", run, name, begins, since, until, count)
                if row["ended_at"] or (kind.shows_starts and row["started_at"] <= NOW):
                    rows.append(row)
        mean = sum(lengths[-11:-1]) / 10
        truths.append((job, *(start + timedelta(seconds=s) for s in (lengths[-1], mean))))
    frame = pl.DataFrame(rows, {name: OBSERVATIONS[name] for name in (*_COLUMNS, "rows_written")})
    return history_of(frame).at(NOW), pl.DataFrame(truths, ["job", "end", "last_ten"], orient="row")


def _row(
    run: str,
    parent: str | None,
    name: str,
    start: datetime,
    since: float,
    until: float,
    count: int | None,
) -> dict:
    end = start + timedelta(seconds=until)
    known = {"run_id": run, "parent_run_id": parent, "name": name, "ended_at": None}
    over = {"status": "succeeded", "ended_at": end, "rows_written": count}
    known |= {"started_at": start + timedelta(seconds=since), "status": "running"}
    return known | over if end <= NOW else known


def _runs(kind: Kind, dice: random.Random) -> Iterator[list[tuple[str, float, float, int | None]]]:
    """Each run's steps: name, start, end and rows."""
    steps = [
        (
            f"step {number}",
            dice.uniform(200, 1200),
            1 if dice.random() < kind.fixed_steps else dice.uniform(*kind.overhead),
            dice.uniform(*kind.powers),
        )
        for number in range(dice.randint(*kind.steps))
    ]
    shifted_for = dice.randint(5, 20)
    for ago in range(dice.randint(*kind.runs), -1, -1):
        is_weekend = (NOW - timedelta(days=ago)).weekday() >= 5
        size = dice.lognormvariate(0, kind.spread) * (kind.weekend if is_weekend else 1)
        pace, free, run = dice.lognormvariate(0, kind.slow_days), [0.0] * kind.lanes, []
        for name, usual, fixed, power in (
            dice.sample(steps, len(steps)) if kind.is_shuffled else steps
        ):
            seconds = usual * (fixed + (1 - fixed) * size**power) * pace
            seconds *= dice.lognormvariate(0, kind.noise)
            seconds *= dice.uniform(2, 5) if dice.random() < kind.stalls else 1
            seconds *= kind.shift if ago < shifted_for and name == steps[-1][0] else 1
            lane = free.index(min(free))
            start = free[lane] + dice.uniform(1, 8)
            free[lane] = start + seconds
            rows = round(100 * usual * size * dice.lognormvariate(0, kind.row_noise))
            run.append((name, start, free[lane], rows if kind.has_rows else None))
        yield run
