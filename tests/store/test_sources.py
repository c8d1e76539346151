"""Sources that overlap, vanish, are mistyped or have dates in odd places."""

import gzip
import os

import pytest

import dilog
from tests.records import adf_pipeline, at, key, oci_pipeline, write
from tests.support import cli

TABLE = "run_id,job,status,started_at\n" + "{},load,ok,2026-03-02 09:00:00\n"


@pytest.fixture
def store():
    return dilog.Store()


@pytest.fixture
def put(tmp_path):
    """Writes a file with one run, named after the file."""
    return lambda path: write(tmp_path / path, [adf_pipeline(os.path.basename(path), 0)])


def names(store):
    return "".join(name for name in "abc" if key(name) in store.history().runs()["run_id"])


def test_an_empty_path_is_refused(store, put):
    store.load(put("l/a"))
    codes = [
        cli(*command).exit_code
        for command in (["store", "forget", "", "-y"], ["load", ""], ["runs", ""])
    ]
    assert (codes, names(store)) == ([2, 2, 2], "a")


def test_an_old_file_that_could_not_be_fetched_is_tried_by_the_next_refresh(store, put, tmp_path):
    put("l/2026/03/20/a")
    store.load("l")
    link = put("l/2026/03/02/b")
    link.unlink()
    link.symlink_to(tmp_path / "target" / "b")
    assert store.load("l").files["failed"] == store.load().files["failed"] == 1
    put("target/b")
    store.load()
    assert (names(store), store.history().problems().height) == ("ab", 0)


@pytest.mark.parametrize(("source", "inner"), [("2026-12-20/l", ""), ("l", "2026-01-05/")])
def test_other_dates_in_the_path_hide_no_new_logs(store, put, source, inner):
    put(f"{source}/{inner}y=2026/m=03/d=02/a")
    store.load(source)
    put(f"{source}/{inner}y=2026/m=03/d=03/b")
    store.load()
    assert names(store) == "ab"


def test_an_earlier_since_reaches_back_on_a_refresh(store, put):
    put("l/2026/03/20/a"), put("l/2026/03/02/b")
    store.load("l", since="2026-03-19")
    store.load(since="2026-01-01")
    assert names(store) == "ab"


def test_a_zone_corrected_in_the_settings_reaches_old_dates(store, tmp_path):
    for day in (13, 20):
        (folder := tmp_path / f"l/2026/03/{day}").mkdir(parents=True)
        (folder / "t.csv").write_text(TABLE.format(day))
    store.load("l")
    dilog.Store(settings=dilog.Settings({"timezone": "Asia/Tokyo"})).load()
    assert store.history().runs()["started_at"].dt.hour().to_list() == [0, 0]


def test_a_correction_names_the_loads_that_it_cannot_reach(store, tmp_path):
    for run in (1, 22):
        (tmp_path / "t.csv").write_text(TABLE.format(run))
        store.load("t.csv")
    [reason] = store.load("t.csv", timezone="Asia/Tokyo").problems["reason"]
    assert reason.endswith("of these loads: 1")


@pytest.mark.parametrize(("first", "what"), [("l/a", 1), ("l/*", 1), ("l/*", "l/*")])
def test_forgetting_leaves_what_a_later_source_has_too(store, put, first, what):
    put("l/a")
    store.load(first)
    put("l/b")
    store.load("l")
    store.forget(what)
    assert (names(store), store.loads()["load"].to_list()) == ("ab", [2])
    store.undo()
    assert names(store) == ""


@pytest.mark.parametrize(("source", "folder"), [(".", "."), ("**", "st")])
def test_a_source_may_hold_the_store(put, source, folder):
    put("a")
    store = dilog.Store(folder)
    store.load(source)
    assert (+store.load().files, names(store)) == ({"unchanged": 1}, "a")


def test_rotating_or_renaming_brings_back_nothing_removed(store, put, tmp_path):
    log, forgotten = write(tmp_path / "l" / "p.log", oci_pipeline("p", 0)), put("l/a")
    store.load("l")
    store.purge(at(3600))
    store.forget(forgotten)
    forgotten.rename(forgotten.with_name("renamed"))
    log.with_suffix(".1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    store.load()
    assert (names(store), store.history().logs().height) == ("", 0)
    store.load("l")
    assert (names(store), store.history().logs().height) == ("a", 32)


def test_a_load_that_finds_no_runs_leaves_no_trace(store, put, tmp_path):
    store.load(put("l/a").parent)
    (tmp_path / "notes.txt").write_text("hello")
    assert [cli("load", "notes.txt").exit_code for _ in range(2)] == [2, 2]
    assert (store.loads().height, store.status().sources) == (1, [str(tmp_path / "l")])


def test_a_deleted_file_is_no_error_and_a_deleted_folder_can_be_dropped(store, put):
    file, inside = put("a"), put("l/b")
    store.load(file, inside.parent)
    file.unlink()
    assert cli("load").exit_code == 0
    inside.unlink(), inside.parent.rmdir()
    assert cli("load").exit_code == 3
    cli("store", "forget", "l", "--keep-runs", "-y")
    assert (cli("load").exit_code, names(store), store.history().problems().height) == (0, "ab", 0)


def test_a_local_path_is_never_taken_for_a_secret(store, put):
    store.load(put("token=abc/a").parent)
    put("token=abc/b")
    store.load()
    assert names(store) == "ab"


@pytest.mark.skipif(os.name != "posix", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf_8_loads(store, put):
    [reason] = store.load(put("caf\udce9/a").parent).problems["reason"]
    assert (names(store), "a refresh will not read it" in reason) == ("a", True)


@pytest.mark.parametrize("ending", ["parquet", "ids"])
def test_a_damaged_store_gives_one_line_and_can_be_reset(store, put, ending):
    store.load(put("a"))
    for path in (store.path / "parts").glob(f"*.{ending}"):
        path.write_bytes(b"")
    for command in (
        ["load"],
        ["store", "status"],
        ["store", "undo", "-y"],
        ["store", "purge", "--before", "1d", "-y"],
    ):
        result = cli(*command)
        assert (result.exit_code, "dilog store verify" in result.stderr) == (2, True)
    assert (cli("store", "reset", "-y").exit_code, store.verify()) == (0, [])
