"""A store of each released format, which every later release must open whole. Never write it again.

It holds every format's samples, a grown and a damaged file, an undone load, a purge and a corrected
time zone. runs.parquet and lines.parquet are what it answered when it was made.
"""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dilog
from dilog.store import snapshot
from tests.records import adf_pipeline, json_lines
from tests.support import ROOT


@pytest.fixture(params=["version-1", "version-2"])
def released(request):
    return ROOT / "tests" / "store" / request.param


@pytest.fixture
def store(released, tmp_path):
    return dilog.Store(shutil.copytree(released / "store", tmp_path / "store"))


@pytest.mark.parametrize("is_derived_again", [False, True])
def test_it_opens_whole(released, store, monkeypatch, is_derived_again):
    if is_derived_again:
        monkeypatch.setattr(snapshot, "RUN_TABLE", "a later one")
    history = store.history()
    for name, actual in (("runs", history.tables.runs.collect()), ("lines", history.logs())):
        expected = pl.read_parquet(released / f"{name}.parquet")
        assert_frame_equal(actual.select(expected.columns), expected)
    assert history.problems().filter(severity="error")["file"].to_list() == [
        "memory:///logs/oci.log"
    ]
    assert (store.status().sources, store.verify()) == (["memory://logs"], [])


def test_it_takes_new_loads_and_undoes_old_ones(store):
    def hour():
        return store.history().filter(job="local").runs()["started_at"].dt.hour().to_list()

    runs = store.status().runs
    assert hour() == [3]
    store.undo()
    store.load(dilog.Upload("new", json_lines([adf_pipeline("new", 0)])))
    assert (hour(), store.status().runs, store.verify()) == ([12], runs + 1, [])
