"""The steps of a run under way beside those of earlier runs, and the order that they keep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dilog.analysis.drift.panel import Flags, Floats, median

_MOST_STEPS, _STAGES, _SLACK_S, _ALWAYS, _ORDER_RUNS = 150, 40, 1.0, 0.9, 30
_OFTEN = 0.2


@dataclass(frozen=True)
class Plan:
    """Rows are runs, oldest first, and the last is under way. Times count from each run's start.

    Columns are steps in their usual order; the last stands for the time after all others.
    What is unknown or absent is NaN.
    """

    starts: Floats
    ends: Floats
    volumes: Floats
    new_until: float
    """When the last of the steps ended that no earlier run had."""

    @classmethod
    def of(cls, starts: Floats, ends: Floats, volumes: Floats, seconds: Floats) -> "Plan":
        """From the steps in any order, and the `seconds` that each earlier run took."""
        is_known = np.isfinite(ends[:-1]).any(0)
        new_until = float(np.fmax.reduce(ends[-1, ~is_known], initial=0))
        starts, ends, volumes = starts[:, is_known], ends[:, is_known], volumes[:, is_known]
        if ends.shape[1] > _MOST_STEPS:  # then progress is the count of steps that have finished
            stride = ends.shape[1] // _STAGES
            ends = np.sort(ends, axis=1)[:, stride - 1 :: stride]
            starts = np.column_stack([np.zeros(len(ends)), ends[:, :-1]]) + 0 * ends
            return cls.of(starts, ends, np.full_like(ends, np.nan), seconds)
        last = np.append(np.fmax.reduce(ends[:-1], axis=1, initial=0), np.nan)
        whole = np.maximum(np.append(seconds, np.nan), last)
        # Against each run's length, or a step that only big runs have would seem to come late.
        shares = (starts[:-1] / np.maximum(whole[:-1, None], 1e-9)).T
        order = np.argsort(median(shares, np.isfinite(shares)), kind="stable")
        return cls(
            np.column_stack([starts[:, order], last]),
            np.column_stack([ends[:, order], whole]),
            np.column_stack([volumes[:, order], last * np.nan]),
            new_until,
        )._in_order()

    @cached_property
    def seconds(self) -> Floats:
        """How long each step took."""
        return self.ends - self.starts

    @cached_property
    def present(self) -> Flags:
        """Which steps each earlier run had."""
        return np.isfinite(self.ends[:-1])

    @cached_property
    def _begun(self) -> Floats:
        """Logged times are rounded, so a step may seem to start before the last one ended."""
        return (self.starts + np.minimum(_SLACK_S, self.seconds / 2))[:-1]

    @cached_property
    def _has_ended(self) -> Flags:
        """(run, step, other step): whether the step had ended when the other began."""
        ended = self.ends[:-1, :, None] <= self._begun[:, None]
        return ended & ~np.eye(ended.shape[1], dtype=bool)

    @cached_property
    def _mostly_before(self) -> Flags:
        present = self.present[-_ORDER_RUNS:].astype(float)
        together = present.T @ present
        before: Flags = self._has_ended[-_ORDER_RUNS:].sum(0) > _ALWAYS * together
        before[:-1, -1], before[-1] = True, False
        return before

    def _in_order(self) -> "Plan":
        before = self._mostly_before
        if not np.tril(before & ~before.T).any():
            return self
        order = np.argsort(before.sum(0), kind="stable")
        columns = (each[:, order] for each in (self.starts, self.ends, self.volumes))
        return Plan(next(columns), next(columns), next(columns), self.new_until)

    @cached_property
    def before(self) -> Flags:
        """(step, later step): whether the later one waits for it."""
        return np.triu(self._mostly_before, 1)

    @cached_property
    def lags(self) -> Floats:
        """In each earlier run, the time from the last end of any step to each step's start."""
        last = np.where(self._has_ended, self.ends[:-1, :, None], 0).max(1)
        lags: Floats = self.starts[:-1] - last
        return lags

    @cached_property
    def queues(self) -> Flags:
        """The steps that often wait for a free place as well as for the steps before them."""
        ends = np.nan_to_num(self.ends[:-1, :, None])
        waits = self.starts[:-1] - self.lags - (ends * self.before).max(1)
        has_waited = waits > self.seconds[:-1] / 4
        queues: Flags = has_waited.sum(0) > _OFTEN * self.present.sum(0)
        return queues

    @cached_property
    def lanes(self) -> int:
        """The most steps that a recent run has had going at once."""
        has_begun = self.starts[:-1, :, None] <= self._begun[:, None]
        going = has_begun & (self.ends[:-1, :, None] > self._begun[:, None])
        return max(int(np.quantile(going.sum(1).max(1)[-_ORDER_RUNS:], 0.8)), 1)

    @cached_property
    def lanes_freed(self) -> Floats:
        """When each lane finished its latest step in the run under way, the earliest first."""
        freed, starts, ends = np.zeros(self.lanes), self.starts[-1], self.ends[-1]
        done = np.flatnonzero(np.isfinite(ends))
        for step in done[np.argsort(starts[done])]:
            freed[np.abs(freed - starts[step]).argmin()] = ends[step]
        return np.sort(freed)
