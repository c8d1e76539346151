"""A load on a real Dask scheduler with two worker processes, on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client

import dilog
from tests.records import oci_pipeline, write
from tests.support import assert_same_history, cli, free_port, wait_for_port


@pytest.fixture
def cluster():
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(program, *arguments):
            command = [
                sys.executable,
                "-m",
                f"distributed.cli.{program}",
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            process = stack.enter_context(
                subprocess.Popen([*command, *arguments], stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("dask_scheduler", "--port", str(port))
        wait_for_port(port)
        workers = [start("dask_worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_the_store_equals_a_local_load_although_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.setattr("dilog.ingest.read._BATCH_FILES", 1)
    monkeypatch.setattr("dilog.ingest.read._threads", None)
    monkeypatch.setattr("dilog.store.runs.run_table", None)
    monkeypatch.setattr("dilog.ingest.load.COMMIT_OBSERVATIONS", 100)
    lines = [line for n in range(6) for line in oci_pipeline(f"p{n}", 500 * n)]
    for n in range(12):
        write(tmp_path / "logs" / f"{n}.log.gz", lines[n::12])
    (tmp_path / "logs" / "cut.log").write_text('{"data": {"logLevel": ')
    remote, local, calls = dilog.Store("remote"), dilog.Store("local"), []

    def kill_one(*_):
        calls.append(1)
        if len(calls) == 3:
            workers[0].kill()

    assert remote.load("logs", cluster=address, progress=kill_one).files["new"] == 13
    monkeypatch.undo()
    local.load(tmp_path / "logs")
    assert workers[0].poll() is not None
    assert_same_history(remote.history(), local.history())
    assert remote.history().problems().equals(local.history().problems())
    assert (remote.history().runs().height, remote.verify()) == (6, [])


def test_a_worker_with_another_polars_is_named(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: name == "dilog" or os.getpid())
    with pytest.raises(dilog.DilogError, match=r"The Dask worker tcp:\S+ needs polars"):
        dilog.Store("s").load(write(tmp_path / "a.log", oci_pipeline("a", 0)), cluster=cluster[0])


def test_no_scheduler_gives_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr("dilog.ingest.cluster._CONNECT_S", 0.2)
    result = cli(
        "load",
        write(tmp_path / "a.log", oci_pipeline("a", 0)),
        "--cluster",
        f"tcp://127.0.0.1:{free_port()}",
    )
    assert (result.exit_code, result.stderr.count("\n"), "No Dask scheduler" in result.stderr) == (
        2,
        1,
        True,
    )
