"""What the benchmarks share: cached inputs, timing with peak memory, and the result table."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("DILOG_BENCHMARK_DATA", ROOT / "benchmarks" / ".data"))
DILOG = [sys.executable, "-m", "dilog"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float | None = None

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" + (f", {self.peak_mb:,.0f} MB" if self.peak_mb else "")


def prepared(name: str, write: Callable[[Path], object]) -> Path:
    """A folder of input, written by `write` the first time it is asked for."""
    folder = DATA / name
    if not folder.exists():
        draft = DATA / f"{name}.{os.getpid()}"
        draft.mkdir(parents=True)
        write(draft)
        draft.rename(folder)
    return folder


def scratch(name: str) -> Path:
    """An empty folder."""
    folder = DATA / "scratch" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, code)
"""


def time_process(
    command: list, *, repeats: int = 3, before: Callable[[], object] | None = None
) -> Timing:
    """The median wall time of a whole process, and its highest peak memory."""
    return _median([_measured(command, before)[0] for _ in range(repeats)])


def time_statement(
    setup: str, statement: str, *, repeats: int = 3, before: Callable[[], object] | None = None
) -> Timing:
    """The median wall time of a statement in a new Python process, and that process's peak."""
    code = (
        f"import sys, time; {setup}; started = time.perf_counter(); {statement}; "
        "print(time.perf_counter() - started, file=sys.stderr)"
    )
    runs = [_measured([sys.executable, "-c", code], before) for _ in range(repeats)]
    return _median([Timing(float(said.split()[-1]), whole.peak_mb) for whole, said in runs])


def _measured(command: list, before: Callable[[], object] | None) -> tuple[Timing, str]:
    """One run, and its stderr."""
    if before:
        before()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)],
        capture_output=True,
        text=True,
        check=True,
        # Importing Polars here has set this, which a user's shell would not have.
        env={name: value for name, value in os.environ.items() if name != "_RJEM_MALLOC_CONF"},
    )
    seconds, peak, code = map(float, done.stdout.split())
    if code not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(f"{command} failed: {done.stderr}")
    return Timing(seconds, peak), done.stderr


def _median(timings: list[Timing]) -> Timing:
    seconds = sorted(timing.seconds for timing in timings)
    return Timing(seconds[len(seconds) // 2], max(timing.peak_mb for timing in timings))


def time_call(call: Callable[[], object], *, repeats: int = 3) -> Timing:
    """The median wall time of a call in this process."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return Timing(sorted(seconds)[repeats // 2])


def print_table(headings: list[str], rows: list[list]) -> None:
    """Print a Markdown table, as the docs show it."""
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
