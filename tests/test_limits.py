"""Input that is built to exhaust the machine is refused, while the other files load."""

import gzip
import os
import subprocess
import sys

import pytest

import dilog
from tests.records import json_lines, oci_pipeline, write, zipped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_DATA")

MB = 1_000_000
CAP_MB, MOST_USED_MB = 1500, 400
"""The cap also counts what Polars and each thread only reserve."""
RECORD = json_lines(oci_pipeline("beside", 0)[:1])
LONG, PACKED, DEEP = "the line is longer than", "expands more than 400-fold", "nested too deeply"

CAPPED = f"""
import atexit, resource, dilog.cli
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_MB * MB},) * 2)
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
dilog.cli.main()
"""


def copies(content, count):
    return zipped(dict.fromkeys(map(str, range(count)), content))


def hostile_files():
    """Each file's name, its content, and what is said of it."""
    long_line = b'{"a":"' + b"x" * 200 * MB + b'"}\n'
    yield "line.json", long_line, LONG
    yield "line.log", RECORD + long_line + RECORD, LONG
    yield "quotes.log", RECORD + b'"' * 20 * MB + b"\n" + RECORD, LONG
    for name, unit in {"blank": b"\n", "junk": b"x\n", "zeros": b"\0", "empty": b"{}\n"}.items():
        yield f"{name}.gz", gzip.compress(RECORD + unit * 10 * MB) * 100, PACKED
    yield "array.gz", gzip.compress(b"[" + b"{}," * 10 * MB + b"{}]"), PACKED
    yield "members.zip", copies(b"\n" * 10 * MB, 3), PACKED
    yield "nested.zip", copies(copies(gzip.compress(RECORD * 1500), 30), 30), PACKED
    yield "deep.json", b"[" * MB + b"]" * MB, DEEP
    yield "deep.log", RECORD + RECORD[:-2] + b',"z":' + b"[" * MB + b"]" * MB + b"}\n", DEEP


def test_under_a_memory_cap_each_is_refused_and_the_other_files_load(tmp_path):
    logs, expected = write(tmp_path / "logs" / "good.gz", oci_pipeline("good", -9999)).parent, {}
    for name, content, expected[name] in hostile_files():
        (logs / name).write_bytes(content)
    command = [sys.executable, "-c", CAPPED, "load", logs]
    threads = {"POLARS_MAX_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads)
    for path in logs.iterdir():
        path.unlink()

    assert done.returncode == 3, done.stderr
    assert int(done.stdout.split()[-1]) < MOST_USED_MB * 1000
    history = dilog.Store().history()
    assert history.filter(status="succeeded").runs().height == 1
    said = {}
    for file, _, reason, severity in history.problems().rows():
        said.setdefault(file.split("/logs/")[1].split("/")[0], []).append((severity, reason))
    assert said.keys() == expected.keys()
    for name, words in expected.items():
        assert all(severity == "error" and words in why for severity, why in said[name]), said[name]
