"""`dilog run`, as a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

import dilog
from dilog.actions import own_results, recording
from dilog.ingest.cache import Resident
from dilog.store import spool
from tests.support import ROOT, cli

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")
WAITS = "import sys; print('up', flush=True); sys.stdin.read()"


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def started(code, *words):
    command = [sys.executable, "-m", "dilog", "run", "--job", "nightly", "--"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*command, sys.executable, "-c", code, *words], **pipes)


def recorded(code, store=".dilog"):
    command = [sys.executable, "-c", code]
    return recording.run(command, "nightly", Path(store).absolute(), print)


def only_run():
    (run,) = dilog.Store().history().runs().to_dicts()
    return run


def test_streams_and_status_pass_through_and_no_secret_reaches_the_disk():
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); "
    code += "print('no login with', *sys.argv[1:], file=sys.stderr); sys.exit(7)"
    process = started(code, "--password", "hunter2x")
    out, err = process.communicate(b"\xff\x00raw")
    assert (process.returncode, out) == (7, b"\xff\x00raw")
    assert err.strip() == b"no login with --password hunter2x"
    run = only_run()
    assert (run["job"], run["status"], run["error_code"]) == ("nightly", "failed", "7")
    assert run["error_message"].endswith("no login with --password ***")
    assert not any(b"hunter2x" in path.read_bytes() for path in Path().rglob("*.jsonl"))
    assert cli("check").exit_code == 1


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_run_is_running_until_it_is_killed(name):
    with started(WAITS) as process:
        process.stdout.readline()
        assert only_run()["status"] == "running"
        assert cli("load").exit_code == 0
        process.send_signal(signal.Signals[name])
        assert process.wait() == (143 if name == "SIGTERM" else -9)
    for _ in ("spooled", "stored"):
        run = only_run()
        assert (run["status"], run["source_status"]) == ("failed", "killed")
        assert "Killed" in run["error_message"]
        dilog.Store().load()
    assert spool.files(Path(".dilog")) == []


def test_the_command_starts_before_polars_is_imported_and_in_the_callers_environment():
    Path("dilog.toml").write_text('store = "kept"\nwrong = 1\n')
    probe = "import dilog.cli, subprocess, sys\n"
    probe += "sys.addaudithook(lambda event, _: event == 'subprocess.Popen' "
    probe += "and print('polars' in sys.modules, flush=True))\ndilog.cli.main()"
    child = [sys.executable, "-c", "import os; print(os.environ.get('OPENBLAS_NUM_THREADS'))"]
    environment = {k: v for k, v in os.environ.items() if k != "OPENBLAS_NUM_THREADS"}
    out = subprocess.check_output([sys.executable, "-c", probe, "run", *child], env=environment)
    assert out.split()[:2] == [b"False", b"None"]
    assert len(spool.files(Path("kept"))) == 1


def test_a_locked_store_delays_nothing_and_a_server_sees_each_run(monkeypatch):
    monkeypatch.setattr(recording, "STORED_FROM", 2)
    store = dilog.Store()
    resident = Resident(store)
    assert recorded("pass") == 0
    before = resident.state()
    with FileLock(store.path / "dilog.lock"):
        assert recorded("pass") == 0
        assert resident.state() != before
        assert resident.history().runs()["status"].to_list() == ["succeeded"] * 2
    recorded("print('third')")
    assert spool.files(store.path) == []
    assert store.history().runs().height == store.status().runs == 3
    assert store.history().logs()["message"].to_list() == ["third"]
    assert store.verify() == []


def test_a_store_that_cannot_be_written_loses_no_run():
    Path(".dilog").write_text("in the way")
    assert recorded("raise SystemExit(3)") == 3
    Path(".dilog").unlink()
    dilog.Store().load()
    assert only_run()["error_message"] == "Exit status 3"


def test_a_missing_program_is_a_failed_run():
    assert cli("run", "--", "no-such-program").exit_code == 127
    assert (only_run()["job"], only_run()["status"]) == ("no-such-program", "failed")


def test_a_tool_can_hand_over_its_own_results(monkeypatch):
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2026-03-02T02:00:00Z",
        "producer": "password=hunter2x",
        "run": {"runId": "0190c7a2-7b1e-7c3d-8e4f-5a6b7c8d9e0f"},
        "job": {"namespace": "etl", "name": "orders"},
    }
    own = own_results.OwnResults("openlineage", event["run"]["runId"], [event])
    monkeypatch.setattr(own_results, "FINDERS", (lambda *_: own,))
    recorded("pass")
    assert only_run()["run_id"] == own.run_id
    assert b"hunter2x" not in spool.read(Path(".dilog"))[0].content


@pytest.mark.parametrize(
    ("command", "job"),
    [
        ("python3 -u etl/load_orders.py --day 3", "load_orders"),
        ("python -m etl.orders", "etl.orders"),
        ("uv run dbt build -s x", "dbt build"),
        ("/srv/01_backup.sh", "01_backup"),
        ("env A=b/c timeout 5m bash sync.sh", "sync"),
        ("sh -c true", "sh"),
    ],
)
def test_the_script_or_program_names_the_job(command, job):
    assert recording.job_of(command.split()) == job
