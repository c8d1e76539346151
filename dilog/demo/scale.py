"""Any amount of OCI logs, for trying dilog at size: copies of the sample jobs, newest day first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count, groupby
from pathlib import Path
from random import Random

import polars as pl

from dilog.demo import oci_objects
from dilog.demo.estate import Job, Story, Workspace
from dilog.demo.simulation import one_day
from dilog.demo.systems import oci

WORKSPACES = (
    oci.PROD,
    oci.DEV,
    Workspace(oci_objects.ocid("disworkspace", "test"), "sample-test", "test"),
    Workspace(oci_objects.ocid("disworkspace", "prodeu"), "sample-prod-eu", "prod"),
)
_ERRORS = (
    *(oci.NO_LISTENER, oci.NO_COLUMN, oci.NO_SPACE, oci.NO_OBJECT, oci.DEADLOCK),
    'Cannot read "\\\\files\\exports\\Zürich – $n.csv": access is denied',  # noqa: RUF001
)
_FAILURE_RATE = 0.04
_LINES_A_DAY = 440
"""What one copy of the sample jobs logs."""
_BATCH = 20_000


def write_objects(
    folder: Path,
    lines: int,
    files: int,
    *,
    seed: int,
    end: datetime,
    days: int,
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Objects of equal size; the last also takes the rest of the run that reached `lines`."""
    copies = max(1, round(lines / days / _LINES_A_DAY))
    jobs = [_copy(job, number, seed, days) for number in range(copies) for job in oci.JOBS]

    def numbered() -> Iterator[pl.DataFrame]:
        done = 0
        for batch in _batches(jobs, lines, seed, end):
            from_newest = done + pl.len() - 1 - pl.int_range(pl.len())
            file = (from_newest * files // lines).clip(upper_bound=files - 1)
            yield from reversed(batch.with_columns(file=file).partition_by("file"))
            done += batch.height
            if progress:
                progress(done, lines)

    for _, parts in groupby(numbered(), lambda part: part["file"][0]):
        oci_objects.write_object(folder, parts)


def _copy(job: Job, number: int, seed: int, days: int) -> Job:
    """The job under another name, at another hour, with failures at random in place of stories."""
    random = Random(f"{seed} {number} {job.workspace.id} {job.name}")
    steps: list[str | None] = [step.name for step in job.design.steps] or [None]
    is_daily = len(job.schedule.hours) == 1
    place = WORKSPACES.index(job.workspace) + number
    return Job(
        WORKSPACES[place % len(WORKSPACES)],
        replace(job.design, name=f"{job.name}-{number + 1}"),
        replace(job.schedule, hours=(random.randrange(24),)) if is_daily else job.schedule,
        tuple(
            Story("mishap", ago, random.choice(steps), error=random.choice(_ERRORS))
            for ago in range(days)
            if is_daily and random.random() < _FAILURE_RATE
        ),
        job.volume * random.uniform(0.2, 1.5),
    )


def _batches(jobs: list[Job], lines: int, seed: int, end: datetime) -> Iterator[pl.DataFrame]:
    """The records of whole runs, back from `end` until there are `lines`."""
    batch: list[oci_objects.Line] = []
    for days_ago in count():
        runs = (run for job in jobs for run in one_day(job, seed, end, days_ago))
        for run in sorted(runs, key=lambda run: run.started_at, reverse=True):
            batch += oci_objects.lines(run)
            if len(batch) >= min(lines, _BATCH):
                yield oci_objects.records(batch)
                lines, batch = lines - len(batch), []
                if lines <= 0:
                    return
