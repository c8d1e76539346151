import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import dilog
from dilog import DilogError
from dilog.model import rollup
from dilog.readers.oci import logs as oci_logs
from dilog.store import snapshot, writer
from tests.records import adf_pipeline, at, json_lines, key, oci_pipeline, oci_start, write
from tests.support import ROOT, assert_same_history, cli, cli_json


@pytest.fixture
def store(tmp_path):
    return dilog.Store(tmp_path / "store")


@pytest.fixture
def logs(tmp_path):
    return write(tmp_path / "logs" / "a.log.gz", oci_pipeline("a", 0)).parent


def run_ids(store):
    return set(store.history().runs()["run_id"])


def stored_rows(store, table):
    return sum(
        part["rows"]
        for part in json.loads((store.path / "manifest.json").read_text())["parts"][table]
    )


def test_loading_again_or_a_copy_adds_nothing(store, logs):
    assert store.load(logs).files["new"] == 1
    revision, rows = store.revision(), stored_rows(store, "lines")
    assert (store.load(logs).load, store.revision()) == (None, revision)
    os.utime(logs / "a.log.gz", (1, 1))
    assert store.load().load is None
    shutil.copy(logs / "a.log.gz", logs / "b.gz")
    assert +store.load().files == {"copy": 1, "unchanged": 1}
    assert stored_rows(store, "lines") == rows


def test_an_unchanged_file_is_not_opened(store, logs, monkeypatch):
    monkeypatch.setattr("dilog.ingest.plan.TICK_S", 0)
    store.load(logs)
    opened = []
    monkeypatch.setattr("dilog.sources.local._opened", opened.append)
    assert (+store.load().files, opened) == ({"unchanged": 1}, [])


def test_a_growing_blob_is_stored_once(store, tmp_path):
    records = [adf_pipeline(n, n) for n in range(6)]
    for length in (2, 4, 6):
        store.load(write(tmp_path / "PT1H.json", records[:length]))
    assert_same_history(store.history(), dilog.scan(tmp_path / "PT1H.json"))
    assert (stored_rows(store, "lines"), stored_rows(store, "shelved-lines")) == (6, 0)
    assert store.history().files()["records"].to_list() == [6]


def test_a_file_caught_in_mid_write_is_put_right_when_it_is_whole(store, tmp_path):
    content = json_lines([adf_pipeline(n, n) for n in range(2)])
    (tmp_path / "PT1H.json").write_bytes(content[:-40])
    assert store.load(tmp_path / "PT1H.json").problems["line"].to_list() == [2]
    assert store.history().problems().height == 1
    (tmp_path / "PT1H.json").write_bytes(content)
    store.load()
    assert (len(run_ids(store)), store.history().problems().height) == (2, 0)


def test_an_overwritten_or_deleted_file_keeps_its_runs(store, logs):
    store.load(logs)
    write(logs / "a.log.gz", oci_pipeline("b", 500))
    store.load()
    (logs / "a.log.gz").unlink()
    store.load()
    assert run_ids(store) == {key("a"), key("b")}


def test_a_run_spread_over_loads_becomes_one(store, tmp_path):
    lines = oci_pipeline("p", 0, steps=3)
    for n, some in enumerate((lines[30:], lines[:10], lines[8:31])):
        store.load(write(tmp_path / f"{n}.log", some))
    assert_same_history(store.history(), dilog.scan(write(tmp_path / "all.log", lines)))


def test_a_reader_fix_reads_its_files_again(store, logs):
    write(logs / "adf.json", [adf_pipeline("x", 0)])
    store.load(logs)
    object.__setattr__(oci_logs.FORMAT, "version", oci_logs.FORMAT.version + 1)
    try:
        assert +store.load().files == {"changed": 1, "unchanged": 1}
    finally:
        object.__setattr__(oci_logs.FORMAT, "version", oci_logs.FORMAT.version - 1)


def test_a_source_keeps_its_options_even_inside_another(store, tmp_path):
    table = tmp_path / "all" / "local" / "runs.csv"
    table.parent.mkdir(parents=True)
    table.write_text("run_id,job,status,started_at\n1,load,succeeded,2026-07-01 12:00:00\n")
    store.load(table.parent, timezone="Asia/Tokyo")
    store.load(table.parent)
    store.load(tmp_path / "all")
    table.with_name("more.csv").write_text(table.read_text().replace("\n1,", "\n2,"))
    store.load()
    assert store.history().runs()["started_at"].dt.hour().to_list() == [3, 3]


def test_a_refresh_lists_recent_or_touched_dates_and_full_lists_all(store, tmp_path, monkeypatch):
    def blob(month, day, factory="f"):
        path = tmp_path / f"logs/{factory}/y=2026/m={month:02}/d={day:02}/h=00/m=00/PT1H.json"
        return write(path, [adf_pipeline(path, 0)])

    monkeypatch.setattr("dilog.ingest.listed.FEW_FILES", 0)
    monkeypatch.setattr("dilog.sources.local.TICK_S", 0)
    blob(1, 5), blob(3, 1), blob(3, 9), blob(3, 10), blob(2, 3, "lagging")
    assert store.load(tmp_path / "logs", since="2026-02-01").files["new"] == 4
    blob(2, 15), blob(3, 8), blob(3, 11), blob(2, 4, "lagging")
    assert +store.load().files == {"new": 4, "unchanged": 3}
    assert store.load(full=True).files["new"] == 1
    blob(1, 1)
    assert store.load(tmp_path / "logs").files["new"] == 1


def test_a_long_load_commits_newest_first_and_resumes(store, tmp_path, monkeypatch):
    monkeypatch.setattr("dilog.ingest.read._BATCH_FILES", 1)
    monkeypatch.setattr("dilog.ingest.load.COMMIT_OBSERVATIONS", 1)
    for day in range(1, 6):
        write(tmp_path / f"logs/2026-03-0{day}/a.json", [adf_pipeline(day, day)])
    calls = []

    def interrupt(*_):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.load(tmp_path / "logs", progress=interrupt)
    assert run_ids(store) == {key(5), key(4)}
    assert +store.load().files == {"new": 3, "unchanged": 2}
    store.undo()
    assert run_ids(store) == {key(5), key(4)}


def test_a_missing_source_does_not_stop_a_refresh_of_the_others(store, logs, tmp_path):
    other = write(tmp_path / "other" / "b.log", oci_pipeline("b", 500)).parent
    store.load(logs, other)
    other.rename(tmp_path / "away")
    write(logs / "c.log", oci_pipeline("c", 900))
    result = cli("load", "--store", store.path)
    assert (result.exit_code, len(run_ids(store))) == (3, 3)
    assert "other: it could not be fetched: no such file" in result.stderr
    assert store.history().problems().height == 1
    (tmp_path / "away").rename(other)
    store.load()
    assert (store.history().problems().height, store.attempts().height) == (0, 1)


def test_sources_come_from_the_settings_too(logs, tmp_path):
    (tmp_path / "dilog.toml").write_text('store = "kept"\nsources = ["logs"]\n')
    assert cli("load").exit_code == 0
    assert len(cli_json("runs", "--store", tmp_path / "kept")) == 1


def test_a_store_inside_its_source_is_not_read(logs):
    store = dilog.Store(logs / "store")
    store.load(logs)
    assert +store.load().files == {"unchanged": 1}


def test_watch_waits_for_a_source_and_stops_at_its_timeout(store, tmp_path, monkeypatch):
    arrivals = [("b", 500), ("a", 0)]

    def sleep(_):
        if arrivals:
            name, start = arrivals.pop()
            write(tmp_path / "late" / f"{name}.log", oci_pipeline(name, start))

    clock = iter(range(100))
    monkeypatch.setattr(
        "dilog.cli.store.time", type("Time", (), {"sleep": sleep, "monotonic": clock.__next__})
    )
    result = cli(
        "load",
        tmp_path / "late",
        "--store",
        store.path,
        "--watch",
        "--every",
        "1",
        "--timeout",
        "4s",
    )
    assert (len(run_ids(store)), result.stdout.count("Load ")) == (2, 2)
    assert (result.exit_code, result.stderr.count("error:")) == (0, 1)


def test_small_parts_are_merged_and_an_open_history_still_reads(store, tmp_path):
    store.load(dilog.Upload("0", json_lines([adf_pipeline(0, 0)])))
    opened = store.history()
    for n in range(1, 18):
        store.load(dilog.Upload(str(n), json_lines([adf_pipeline(n, n)])))
    parts = json.loads((store.path / "manifest.json").read_text())["parts"]
    assert max(map(len, parts.values())) < 8
    assert (opened.runs().height, opened.logs().height, len(run_ids(store))) == (1, 1, 18)


def test_runs_among_the_oldest_and_newest_leave_the_bulk_of_the_table_alone(store, monkeypatch):
    monkeypatch.setattr("dilog.store.runs._EDGE", 3)
    store.load(dilog.Upload("bulk", json_lines([adf_pipeline(n, 100 * n) for n in range(20)])))
    _, bulk, _ = store.snapshot().manifest.parts["runs"]
    store.load(dilog.Upload("more", json_lines([adf_pipeline(20, 50), adf_pipeline(21, 1850)])))
    oldest, middle, newest = store.snapshot().manifest.parts["runs"]
    assert (oldest.rows, middle, newest.rows, store.verify()) == (4, bulk, 4, [])


def test_the_status_spans_the_runs_that_have_a_time(store):
    store.load(dilog.Upload("a.csv", b"run_id,job,status\n1,undated,failed\n"))
    assert (store.status().first_run_at, store.status().last_run_at) == (None, None)
    for n in (1, 2, 0):
        store.load(dilog.Upload(str(n), json_lines([adf_pipeline(n, 100 * n)])))
    status = store.status()
    assert (status.runs, status.first_run_at, status.last_run_at) == (4, at(-30), at(170))


def test_superseded_parts_go_after_the_grace_period(store, logs):
    store.load(logs)
    store.undo()
    stranger = store.path / "parts" / "notes.parquet"
    stranger.write_text("mine")
    before = set((store.path / "parts").iterdir())
    for path in before:
        os.utime(path, (1, path.stat().st_mtime - writer.GRACE_S - 5))
    store.load(dilog.Upload("x", json_lines([adf_pipeline(0, 0)])))
    left = {path.name.split("-")[0] for path in before & set((store.path / "parts").iterdir())}
    assert (left, store.verify()) == ({"ledger", "notes.parquet"}, [])


def test_two_loaders_at_once_lose_nothing(store, tmp_path):
    files = [write(tmp_path / f"{n}.log", oci_pipeline(f"p{n}", n * 500)) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda file: dilog.Store(store.path).load(file), files))
    assert_same_history(store.history(), dilog.scan(*files))


def test_secrets_never_reach_the_disk(store):
    store.load(dilog.Upload("a", json_lines(oci_start("t", 0, P_PASSWORD="hunter2"))))
    for part in (store.path / "parts").glob("*.parquet"):
        assert "hunter2" not in str(
            duckdb.sql("select t::varchar from read_parquet(?) t", params=[str(part)]).fetchall()
        )


def test_a_newer_or_foreign_store_is_refused_and_left_alone(store, logs, tmp_path):
    store.load(logs)
    manifest = store.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 2', '"version": 3'))
    for action in (store.history, store.load, store.reset):
        with pytest.raises(DilogError, match=r"format version 3.*Upgrade dilog"):
            action()
    (logs / "manifest.json").write_text('{"nodes": {}}')
    with pytest.raises(DilogError, match="not a dilog store"):
        dilog.Store(logs).load(logs)
    assert sorted(os.listdir(logs)) == ["a.log.gz", "manifest.json"]
    manifest.unlink()
    with pytest.raises(DilogError, match="lost its manifest"):
        store.load(logs)


def test_a_query_without_a_store_says_how_to_make_one():
    result = cli("runs")
    assert (result.exit_code, "dilog load SOURCE" in result.stderr, os.listdir()) == (2, True, [])


def test_a_run_table_of_another_release_is_derived_again(store, logs, monkeypatch):
    store.load(logs)
    for module in (snapshot, writer):
        monkeypatch.setattr(module, "RUN_TABLE", "next")
    monkeypatch.setattr(rollup, "TABLE_PARAMETERS", ["SYS.TASK_RUN_NAME"])
    assert store.history().runs()["item"].to_list() == ["nightly_*_12345678"]
    store.load()
    assert (
        json.loads((store.path / "manifest.json").read_text())["run_table"],
        store.verify(),
    ) == ("next", [])


def test_verify_names_a_damaged_or_missing_part(store, logs):
    store.load(logs)
    assert cli("store", "verify", "--store", store.path).stdout == "The store is whole.\n"
    [lines], [runs] = (
        list((store.path / "parts").glob(f"{t}-*.parquet")) for t in ("lines", "runs")
    )
    lines.write_bytes(lines.read_bytes()[:-9])
    runs.unlink()
    result = cli("store", "verify", "--store", store.path)
    assert result.exit_code == 2
    assert f"{lines.name} has changed" in result.stdout
    assert f"{runs.name} is missing" in result.stdout
    assert "dilog store verify" in cli("runs", "--store", store.path).stderr


def test_the_documented_query_reads_the_current_parts(store, logs, monkeypatch):
    store.load(logs)
    store.load(write(logs / "b.log", oci_pipeline("b", 500)))
    store.undo()
    shutil.move(store.path, ".dilog")
    query = (ROOT / "docs" / "store.md").read_text().split("```sql")[1].split("```")[0]
    assert duckdb.sql(query).fetchall() == [("nightly", "succeeded", 1)]


def test_status_says_what_is_there(store, logs):
    store.load(logs)
    status = json.loads(cli("store", "status", "--store", store.path, "--format", "json").stdout)
    assert [status[name] for name in ("runs", "steps", "lines", "files", "sources")] == [
        1,
        2,
        31,
        1,
        [str(logs)],
    ]
    assert store.status().first_run_at == at(0)
    assert "Latest loads" in cli("store", "status", "--store", store.path).stdout
