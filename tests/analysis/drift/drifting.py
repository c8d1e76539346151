"""Histories with a known cause of slowness."""

from datetime import timedelta

import numpy as np

from tests.support import T0, history_of

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
N = 120
RUN = np.arange(N)


def noise(sd=0.05, seed=0, n=N):
    return np.exp(sd * np.random.default_rng(seed).normal(size=n))


ROWS = np.round(10_000 * noise(0.25, seed=1))


def seconds_for(rows):
    return (100 + rows / 50) * noise(n=len(rows))


def step_at(run, factor=1.5, n=N):
    return np.where(np.arange(n) >= run, factor, 1)


def job(seconds, name="load", every=DAY, start=T0, **columns):
    """Successful runs. A column is one value for all, or an array or list with one for each."""

    def cell(values, run):
        value = values[run] if isinstance(values, np.ndarray | list) else values
        value = value.item() if isinstance(value, np.generic) else value
        return int(value) if isinstance(value, float) else value

    return [
        {
            "run_id": f"{name}-{run:04}",
            "name": name,
            "status": "succeeded",
            "started_at": start + run * every,
            "duration_s": float(length),
            **{column: cell(values, run) for column, values in columns.items()},
        }
        for run, length in enumerate(seconds)
    ]


def verdict_of(seconds, settings=None, **columns):
    return history_of(job(seconds, **columns), settings).drift().row(0, named=True)


def pipeline(run, steps, **facts):
    """A run of `nightly`. Each step is (name, offset in seconds, length, further facts)."""
    start, run_id = T0 + run * DAY, f"n-{run:04}"
    length = max(offset + seconds for _, offset, seconds, _ in steps) + 1
    head = {"run_id": run_id, "name": "nightly", "started_at": start, "duration_s": length}
    return [{"status": "succeeded", **head, **facts}] + [
        {
            "run_id": f"{run_id}.{number}",
            "parent_run_id": run_id,
            "name": name,
            "status": "succeeded",
            "started_at": start + timedelta(seconds=offset),
            "duration_s": seconds,
            **more,
        }
        for number, (name, offset, seconds, more) in enumerate(steps)
    ]


def nightly():
    """`copy` queues 100 s longer from run 40. Beside it `audit` slows too, but holds nothing up."""
    rows = []
    for run, luck in enumerate(noise(0.02, n=60)):
        late = run >= 40
        queue, transfer = 105.0 if late else 5.0, 200 * luck
        copy = {"queue_s": queue, "transfer_s": transfer, "runtime": "own" if late else "cloud"}
        steps = [
            ("copy", 0, queue + transfer, copy),
            ("audit", 0, (90 if late else 30) * luck, {}),
            ("publish", queue + transfer, 50 * luck, {}),
        ]
        parameters = {"DAY": str(run), "MODE": "fast", **({"TRACE": "on"} if late else {})}
        rows += pipeline(run, steps, parameters=parameters)
    return history_of(rows)
