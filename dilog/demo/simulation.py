"""Plays jobs through their schedules and stories. It knows no log format."""

import calendar
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from random import Random
from string import Template

from dilog.demo.estate import CONTAINERS, Job, Run, Step, Story

_WEEK = (1.15, 1.0, 1.0, 1.0, 1.05, 0.7, 0.6)
_MONTH_END = 1.6
_GROWTH = 3.0
_BACKLOG = 6.0
_RETRY_WAIT_S = 10
_RERUN_AFTER = timedelta(hours=5, minutes=7)
_FAILURES = ("still_failing", "outage", "hidden_failure", "mishap")


def simulate(jobs: Iterable[Job], seed: int, end: datetime, days: int) -> list[Run]:
    """The top-level runs of the `days` before `end`, oldest first."""
    runs = (run for job in jobs for ago in range(days) for run in one_day(job, seed, end, ago))
    return sorted(runs, key=lambda run: run.started_at)


def one_day(job: Job, seed: int, end: datetime, days_ago: int) -> Iterator[Run]:
    """A job's runs in the 24 hours that ended `days_ago` days before `end`."""
    stories = [story for story in job.stories if story.holds(days_ago)]
    kinds = {story.kind for story in stories}
    if "missed" in kinds:
        return
    name = f"{seed} {job.workspace.id} {job.name}"
    for due in job.schedule.due(end, days_ago):
        # Noise depends on the distance from the end, so that the stories read alike for any end.
        noise = Random(f"{name} {days_ago} {due.hour}")
        load = _BACKLOG if "backlog" in kinds else _season(due) * noise.lognormvariate(0, 0.08)
        play = _Play(job, stories, days_ago, load, noise, ids=Random(f"{name} {due}"))
        run = play.whole(due)
        run.scheduled_at = due
        yield _cut_off(run, end)
        if "outage" in kinds:
            play.stories = [story for story in stories if story.kind != "outage"]
            rerun = play.whole(due + _RERUN_AFTER)
            rerun.rerun_of = run.run_id
            yield rerun


def uuid(random: Random) -> str:
    """A version 4 UUID from a seeded generator."""
    digits = f"{random.getrandbits(120):030x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"


@dataclass
class _Play:
    """One scheduled run of a job, with the stories that hold on its day."""

    job: Job
    stories: list[Story]
    days_ago: int
    load: float
    noise: Random
    ids: Random

    def whole(self, due: datetime) -> Run:
        return self._attempts(self.job.design, None, _after(due, self.noise.uniform(0.5, 4)))[-1]

    def _attempts(self, step: Step, path: str | None, start: datetime) -> list[Run]:
        told = {s.kind: s for s in self.stories if s.step == path and s.item in (None, step.target)}
        if step.steps:
            return [self._parent(step, path, start)]
        if "missing_item" in told:
            return []
        if failure := next((told[kind] for kind in told if kind in _FAILURES), None):
            return [self._failure(step, start, failure)]
        attempts = []
        if "flaky" in told and _flakes(self.days_ago, told["flaky"].days_ago):
            attempts.append(self._failure(step, start, told["flaky"]))
            start = _after(attempts[0].ended_at, _RETRY_WAIT_S)
        if "slower" in told:
            step = replace(step, **told["slower"].changes)
        load = 1 if step.is_steady else self.load * self.noise.lognormvariate(0, 0.03)
        if "more_data" in told:
            load *= 1 + (_GROWTH - 1) * (1 - self.days_ago / told["more_data"].days_ago)
        load *= 0 if "empty_load" in told else self.job.volume
        seconds = (step.overhead_s + step.work_s * load) * self.noise.lognormvariate(0, 0.04)
        run = Run(uuid(self.ids), self.job, step, start, _after(start, seconds))
        run.rows = None if step.rows is None else round(step.rows * load)
        run.attempt = len(attempts) + 1
        return [*attempts, run]

    def _failure(self, step: Step, start: datetime, story: Story) -> Run:
        end = _after(start, step.overhead_s * self.noise.uniform(0.4, 0.9))
        error = Template(story.error or "The step failed.").safe_substitute(
            id=uuid(self.ids), n=self.ids.randrange(100, 10_000)
        )
        return Run(uuid(self.ids), self.job, step, start, end, None, error, story.error_code)

    def _parent(self, step: Step, path: str | None, start: datetime) -> Run:
        """Steps in a row stop at a failure; those side by side all run."""
        run = Run(uuid(self.ids), self.job, step, start, start)
        free_at = [start] * step.lanes
        handled = [story.step for story in self.stories if story.kind == "hidden_failure"]
        for child in step.steps:
            below = path if child.kind in CONTAINERS else "/".join(filter(None, (path, child.name)))
            lane = free_at.index(min(free_at))
            attempts = self._attempts(child, below, self._after_a_pause(step, free_at[lane]))
            if not attempts:
                continue
            run.children += attempts
            last = attempts[-1]
            free_at[lane] = last.ended_at
            if last.failed and below not in handled and not run.failed:
                run.error, run.error_code = last.error, last.error_code
                if step.lanes == 1:
                    break
        run.ended_at = _after(max(free_at), self.noise.uniform(0.3, 1.2))
        return run

    def _after_a_pause(self, parent: Step, time: datetime) -> datetime:
        return _after(time, parent.overhead_s * self.noise.uniform(0.8, 1.2))


def _cut_off(run: Run, end: datetime) -> Run:
    if run.ended_at > end:
        run.is_running = True
        run.children = [_cut_off(child, end) for child in run.children if child.started_at < end]
    return run


def _after(time: datetime, seconds: float) -> datetime:
    return time + timedelta(milliseconds=round(seconds * 1000))


def _season(day: datetime) -> float:
    is_month_end = day.day >= calendar.monthrange(day.year, day.month)[1] - 1
    return _WEEK[day.weekday()] * (_MONTH_END if is_month_end else 1)


def _flakes(days_ago: int, first_days_ago: int) -> bool:
    """Rarely at first and on most nights by the end, whatever the seed."""

    def so_far(ago: int) -> int:
        return math.ceil(first_days_ago / 5 * (1 - ago / (first_days_ago + 1)) ** 4)

    return so_far(days_ago) > so_far(days_ago + 1)
