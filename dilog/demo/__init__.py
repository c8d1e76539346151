"""Sample data: the logs of a made-up estate, in the tools' real formats, with stories in them.

dilog.demo.history().drift()
"""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dilog.demo import scale
from dilog.demo.estate import Story
from dilog.demo.folder import sample_folder
from dilog.demo.simulation import simulate
from dilog.demo.systems import systems
from dilog.model.errors import DilogError
from dilog.model.moments import Moment, moment
from dilog.settings import FILE_NAME, Settings

if TYPE_CHECKING:
    from dilog.history import History

__all__ = ["DAYS", "SEED", "STORIES", "Story", "history", "write", "write_oci_logs"]

SEED, DAYS = 0, 90
_MOST_DAYS = 3650
_PRICES = """\
[prices]  # made up, and no vendor's
currency = "EUR"
DIUHours = 0.90
coreHour = 0.60
hour = 3.00
"""

STORIES: tuple[Story, ...] = tuple(
    replace(story, system=system.SYSTEM, workspace=job.workspace.name, job=job.name)
    for system in systems().values()
    for job in system.JOBS
    for story in job.stories
    if story.kind != "mishap"
)
"""What there is to find. Everything else is healthy, apart from a few failures weeks ago."""


def write(
    folder: str | os.PathLike[str], *, seed: int = SEED, end: Moment | None = None, days: int = DAYS
) -> Path:
    """Write the sample logs and their dilog.toml into a new or empty folder, or over a demo.

    They cover the `days` up to `end` (by default now), rounded down to the hour. The same seed and
    end give the same bytes.
    """
    last, tools = _last_hour(end, days), systems()
    workspaces = (job.workspace for system in tools.values() for job in system.JOBS)
    settings = [*(getattr(system, "SETTINGS", "") for system in tools.values()), _PRICES]
    with sample_folder(folder, workspaces, settings) as path:
        for name, system in tools.items():
            if runs := simulate(system.JOBS, seed, last, days):
                (path / name).mkdir(exist_ok=True)
                system.write(path / name, runs)
    return path


def history(*, seed: int = SEED, end: Moment | None = None, days: int = DAYS) -> "History":
    """The sample logs as the real readers see them, as of their newest record. No file is left."""
    from dilog.ingest.scan import scan

    with TemporaryDirectory(prefix="sample-") as temporary:
        folder = write(temporary, seed=seed, end=end, days=days)
        settings = Settings(Settings.load(folder / FILE_NAME).values)
        return scan(folder, settings=settings, saved_mappings={}).at("latest")


def write_oci_logs(
    folder: str | os.PathLike[str],
    lines: int,
    files: int,
    *,
    seed: int = SEED,
    end: Moment | None = None,
    days: int = DAYS,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write about `lines` lines of OCI logs, without stories, as exactly `files` objects.

    There are as many jobs as fill about `days`. Only a small batch is in memory at a time.
    """
    if not 1 <= files <= lines:
        raise DilogError(f"{lines:,} lines cannot fill {files:,} files. Ask for more lines.")
    last = _last_hour(end, days)
    with sample_folder(folder, scale.WORKSPACES) as path:
        (path / "oci").mkdir(exist_ok=True)
        scale.write_objects(
            path / "oci", lines, files, seed=seed, end=last, days=days, progress=progress
        )
    return path


def _last_hour(end: Moment | None, days: int) -> datetime:
    if not 1 <= days <= _MOST_DAYS:
        raise DilogError(f"The demo covers 1 to {_MOST_DAYS:,} days, not {days:,}.")
    now = datetime.now(UTC)
    last = moment(end or now, now).replace(minute=0, second=0, microsecond=0)
    if not 2015 <= last.year < 2200:
        raise DilogError(f"The demo must end between 2015 and 2199, not in {last.year}.")
    return last
