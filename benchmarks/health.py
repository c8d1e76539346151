"""Timeliness, completeness and `check`: how fast they are, and how often they are wrong.

python -m benchmarks.health [speed] [accuracy]
"""

import sys
from datetime import UTC, datetime, timedelta

from benchmarks import estate
from benchmarks.failures import time_questions
from benchmarks.harness import print_table
from dilog.history import History
from dilog.settings import Settings

QUESTIONS = ("timeliness", "expected_runs", "freshness", "completeness", "missing_items", "check")
# The thresholds were tuned on the seeds below 200.
SEEDS = range(200, 224)


def speed() -> None:
    questions = {f"{name}()": getattr(History, name) for name in QUESTIONS}
    time_questions(
        questions
        | {
            "sla(), every job promised": lambda history: promised(history).sla(),
            "costs(), every run priced": lambda history: promised(history).costs(),
        }
    )


def promised(history: History) -> History:
    expect = [{"job": "*", "deadline": "2h", "max_duration": "1h"}]
    return History(history.tables, Settings({"expect": expect, "prices": {"hour": 1}})).at(
        history.now
    )


def accuracy() -> None:
    """Each estate ends on another day and hour of the year; first healthy, then with troubles."""
    counts, lateness, planted, found = [], [], 0, 0
    for seed in SEEDS:
        end = datetime(2026, 1, 5, tzinfo=UTC) + timedelta(hours=(seed - SEEDS[0]) * 361.3)
        jobs = estate.jobs(seed, end)
        findings = estate.history(jobs, seed, end).check()
        counts.append(findings.height)
        lateness.append(findings["kind"].is_in(estate.LATENESS).sum())
        for sentence in findings["sentence"]:
            print(f"seed {seed}: {sentence}", file=sys.stderr)
        troubles = estate.with_troubles(jobs, end)
        told = estate.history(jobs, seed, end).check().explode("jobs").select("jobs", "kind")
        planted += len(troubles)
        found += len(troubles.items() & set(told.iter_rows()))
    print_table(
        ["Healthy estates", "Lateness findings", "All findings", "Most in one", "Planted", "Found"],
        [[len(SEEDS), sum(lateness), sum(counts), max(counts), planted, found]],
    )


def main() -> None:
    for part in (speed, accuracy):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
