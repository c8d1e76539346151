"""The peers' side of benchmarks.drift. It runs in their own environment and imports no dilog.

python drift_peers.py PEER INPUT.json OUTPUT.json: the change points of each series, and the time.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np


def otava(values):
    """With the defaults of `otava analyze`."""
    from otava.analysis import compute_change_points

    return [int(point.index) for point in compute_change_points(values)[0]]


def pelt(values):
    """On logarithms scaled by their noise, with Schwarz's penalty. KernelCPD is PELT in C."""
    import ruptures

    logs = np.log(np.maximum(values, 1e-12))
    noise = 1.4826 * np.median(np.abs(np.diff(logs))) / 2**0.5
    search = ruptures.KernelCPD("linear", min_size=5).fit(logs / noise)
    return [int(end) for end in search.predict(pen=3 * np.log(len(logs)))[:-1]]


if __name__ == "__main__":
    detect = {"otava": otava, "pelt": pelt}[sys.argv[1]]
    series = json.loads(Path(sys.argv[2]).read_text())
    detect(series[0])  # imports are not timed
    started, cpu = time.perf_counter(), time.process_time()
    points = [detect(values) for values in series]
    result = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    Path(sys.argv[3]).write_text(json.dumps(result | {"points": points}))
