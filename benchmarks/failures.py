"""Failures and consumption on large histories: `python -m benchmarks.failures`.

Each question is put to a new view of a run table in memory, so it shares no work with another.
A cell has the time elapsed, and in brackets the CPU seconds of all cores.
"""

import time
from collections.abc import Callable

from benchmarks.harness import print_table, time_call
from benchmarks.inputs import large_history
from dilog.history import History

SIZES = ((250_000, 1_250), (1_000_000, 5_000))
REPEATS = 3
QUESTIONS: dict[str, Callable[[History], object]] = {
    "failures()": History.failures,
    'failures(by="step")': lambda history: history.failures(by="step"),
    "outcomes()": History.outcomes,
    "pipelines()": History.pipelines,
    "bursts()": History.bursts,
    "trouble()": History.trouble,
    "consumption()": History.consumption,
    'consumption(period="day")': lambda history: history.consumption(period="day"),
    "concurrency()": History.concurrency,
}


def _timed(history: History, question: Callable[[History], object]) -> str:
    views = [history.in_memory() for _ in range(REPEATS)]
    for view in views:
        view.table.head(1).collect()
    started = time.process_time()
    timing = time_call(lambda: question(views.pop()), repeats=REPEATS)
    return f"{timing} ({(time.process_time() - started) / REPEATS:.2f})"


def time_questions(questions: dict[str, Callable[[History], object]]) -> None:
    columns = []
    for runs, jobs in SIZES:
        history = large_history(runs, jobs)
        columns.append([_timed(history, question) for question in questions.values()])
    print_table(
        ["Question", *(f"{runs:,} runs, {jobs:,} jobs" for runs, jobs in SIZES)],
        [[f"`{name}`", *times] for name, *times in zip(questions, *columns, strict=True)],
    )


def main() -> None:
    time_questions(QUESTIONS)


if __name__ == "__main__":
    main()
