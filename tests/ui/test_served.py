"""The history that all visitors share, and how it follows its store or its SOURCEs."""

import shutil
from datetime import timedelta
from threading import Event

import pytest

import dilog
from dilog.ingest import cache
from dilog.ui.served import Launch, Served
from tests.support import T0
from tests.ui import adf_logs


def jobs(history):
    return set(history.runs()["job"])


def load(tmp_path, job):
    dilog.Store().load(adf_logs.write(tmp_path / f"{job}.json", adf_logs.run(job)))


def test_no_visitor_waits_for_a_slow_analysis(tmp_path, monkeypatch):
    may_end = Event()
    monkeypatch.setattr(dilog.History, "verdict", lambda _: may_end.wait(120))
    monkeypatch.setattr(cache, "LARGE_ROWS", 0)
    monkeypatch.setattr(cache, "LAG_S", 3600)
    load(tmp_path, "a")
    shared = Served(Launch())
    assert jobs(shared.history()) == {"a"}
    assert shared.cache.is_analysing()
    may_end.set()
    shared.cache.await_analysis()
    shared.cache._read_at -= 3600

    may_end.clear()
    load(tmp_path, "bb")
    assert jobs(shared.history()) == {"a"}
    assert shared.cache.is_analysing()
    may_end.set()
    shared.refresh()
    assert jobs(shared.history()) == {"a", "bb"}


def test_a_store_that_is_deleted_and_loaded_anew_is_read_again(tmp_path):
    load(tmp_path, "a")
    shared = Served(Launch())
    shared.history()
    shutil.rmtree(shared.store.path)
    load(tmp_path, "b")
    assert jobs(shared.history()) == {"b"}


def test_a_refresh_that_fails_leaves_what_was_read(tmp_path):
    logs = adf_logs.write(tmp_path / "logs.json", adf_logs.run("a"))
    shared = Served(Launch([str(logs)]))
    assert shared.refresh() == "Read 1 run."
    logs.unlink()
    with pytest.raises(dilog.DilogError):
        shared.refresh()
    assert jobs(shared.history()) == {"a"}
    assert shared.history().verdict().doubts["kind"].to_list() == ["failed refresh"]


def test_a_record_dated_far_ahead_does_not_become_the_present(tmp_path):
    logs = adf_logs.write(tmp_path / "logs.json", adf_logs.run("a"), adf_logs.run("a", 100_000))
    history = Served(Launch([str(logs)])).history()
    assert history.now == T0 + timedelta(seconds=60)
    assert history.runs().height == 2
