"""What a sample estate is made of: workspaces, jobs, steps, schedules and the stories they tell."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

CONTAINERS = ("loop", "branch")
"""Kinds of step that group others, but are no part of their path in the run table."""

StoryKind = Literal[
    "slower",  # from then on, the step has its `changes`
    "more_data",  # from then on, the volume grows steadily
    "flaky",  # from then on, the step needs a retry more and more often
    "still_failing",  # from then on, the step fails
    "outage",  # that night the step fails, and the job is rerun in the morning
    "missed",  # that night the job does not start
    "missing_item",  # that night the loop leaves out the item
    "empty_load",  # that night the step finds no rows
    "hidden_failure",  # that night the step fails, and the job reports success
    "backlog",  # that night the job has several times its usual volume
    "mishap",  # that night the step fails: ordinary background, and not among the STORIES
]
_LASTING = ("slower", "more_data", "flaky", "still_failing")

OUTAGE_DAYS_AGO = 4
"""The warehouse was down that night from 02:00 to 03:00 UTC."""


@dataclass(frozen=True)
class Workspace:
    """`id` is what the tool's logs call it; dilog.toml gives it the name and the environment."""

    id: str
    name: str
    environment: str


@dataclass(frozen=True)
class Step:
    """A piece of work or, with `steps`, a pipeline of them, run `lanes` at a time.

    Work takes `overhead_s`, plus `work_s` for its usual `rows` and in proportion for more or fewer.
    Volumes follow the week and the month's end unless `is_steady`.
    """

    name: str
    kind: str = "data flow"
    overhead_s: float = 2
    work_s: float = 0
    rows: int | None = None
    row_bytes: float = 87
    is_steady: bool = False
    source: str | None = None
    target: str | None = None
    runtime: str | None = None
    parallelism: int | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    steps: tuple["Step", ...] = ()
    lanes: int = 1


@dataclass(frozen=True)
class Schedule:
    """Times in UTC. A run must end within its clock hour, unless its tool's module can write one
    that `is_running`."""

    hours: tuple[int, ...]
    minute: int = 0
    weekdays_only: bool = False
    age_days: int | None = None
    """For a job that was set up recently."""
    follows_the_end: bool = False
    """The `hours` count from the end's, so that -1 is always the history's last hour."""

    def due(self, end: datetime, days_ago: int) -> Iterator[datetime]:
        """The start times in one span of 24 hours, counted back from `end`; oldest first."""
        if self.age_days is not None and days_ago >= self.age_days:
            return
        start = end - timedelta(days=days_ago + 1)
        first = 0 if self.follows_the_end else end.hour
        for hours in sorted((hour - first) % 24 for hour in self.hours):
            time = start + timedelta(hours=hours, minutes=self.minute)
            if not (self.weekdays_only and time.weekday() >= 5):
                yield time


@dataclass(frozen=True)
class Story:
    """Something that happens to a daily job, `days_ago` whole days before the end: 0 is last night.

    `step` and `item` are as in the run table; no step means the job itself. `error` may hold `$id`
    and `$n`, which differ each time. `dilog.demo.STORIES` fills in the last three fields.
    """

    kind: StoryKind
    days_ago: int
    step: str | None = None
    item: str | None = None
    error: str | None = None
    error_code: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    system: str = ""
    workspace: str = ""
    job: str = ""

    def holds(self, days_ago: int) -> bool:
        """Whether it affects the run of that day."""
        return days_ago <= self.days_ago if self.kind in _LASTING else days_ago == self.days_ago


@dataclass(frozen=True)
class Job:
    """A top-level step on a schedule. `volume` scales the rows of all its steps."""

    workspace: Workspace
    design: Step
    schedule: Schedule
    stories: tuple[Story, ...] = ()
    volume: float = 1

    @property
    def name(self) -> str:
        """The name of its design."""
        return self.design.name


@dataclass(slots=True)
class Run:
    """One simulated attempt of a job or step, in no tool's format. Times are whole milliseconds."""

    run_id: str
    job: Job
    step: Step
    started_at: datetime
    ended_at: datetime
    rows: int | None = None
    error: str | None = None
    error_code: str | None = None
    attempt: int = 1
    children: list["Run"] = field(default_factory=list)
    scheduled_at: datetime | None = None
    """Of a top-level run, unless someone started it by hand."""
    rerun_of: str | None = None
    is_running: bool = False
    """The history ends before `ended_at`."""

    @property
    def failed(self) -> bool:
        """A parent that fails has the `error` of its step."""
        return self.error is not None

    @property
    def duration_s(self) -> float:
        """Wall time."""
        return (self.ended_at - self.started_at).total_seconds()

    @property
    def bytes(self) -> int | None:
        """The size of its rows."""
        return None if self.rows is None else round(self.rows * self.step.row_bytes)

    def walk(self) -> Iterator["Run"]:
        """This run and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()
