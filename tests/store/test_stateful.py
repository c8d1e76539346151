"""Whatever is done to a store, it equals a direct scan of what should remain."""

import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import dilog
from dilog.ingest.source_options import as_source
from dilog.store import parts, writer
from tests.records import adf_pipeline, at, json_lines, oci_pipeline
from tests.support import assert_same_history

_OCI = [json_lines([line]) for n in range(3) for line in oci_pipeline(f"p{n}", 4000 * n, steps=1)]
# Each file is a slice of one of these; the table's times are local.
RECORDS = {
    "a.log": _OCI,
    "b.log": _OCI[::-1],
    "c.json": [
        json_lines([adf_pipeline(n // 2, n * 500, ["InProgress", "Failed"][n % 2])])
        for n in range(24)
    ],
    "d.csv": [f"{n},load,succeeded,2026-03-02 {n:02}:00:00,5\n".encode() for n in range(24)],
}
HEADER = {"d.csv": b"run_id,job,status,started_at,duration_s\n"}
names = st.sampled_from(sorted(RECORDS))


@dataclass(frozen=True)
class Version:
    """A file as one load read it."""

    load: int
    name: str
    content: bytes
    zone: str
    lineage: int
    purged_before: datetime | None = None


class StoreMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = dilog.Store(self.folder / "store")
        self.slices, self.versions, self.clock = {}, [], 0

    def teardown(self):
        shutil.rmtree(self.folder)

    def put(self, name, content):
        self.clock += 1
        (self.folder / name).write_bytes(content)
        os.utime(self.folder / name, (self.clock, self.clock))

    def load(self, name, zone):
        report = self.store.load(self.folder / name, timezone=zone)
        content = (self.folder / name).read_bytes()
        previous = next((v for v in reversed(self.versions) if v.name == name), None)
        if previous and (previous.content, previous.zone, previous.purged_before) == (
            content,
            zone,
            None,
        ):
            assert report.load is None
            return
        self.clock += 1
        grew = previous and content.startswith(previous.content)
        self.versions.append(
            Version(report.load, name, content, zone, previous.lineage if grew else self.clock)
        )
        self.check()

    @initialize()
    def begin(self):
        self.overwrite("a.log", 0, 9)
        self.overwrite("d.csv", 0, 2)

    @rule(name=names, start=st.integers(0, 20), length=st.integers(1, 9))
    def overwrite(self, name, start, length):
        self.slices[name] = (start, start + length)
        self.put(name, HEADER.get(name, b"") + b"".join(RECORDS[name][start : start + length]))
        self.load(name, "UTC")

    @rule(name=names, length=st.integers(1, 15), zone=st.sampled_from(["UTC", "UTC", "Asia/Tokyo"]))
    def grow(self, name, length, zone):
        start, stop = self.slices.get(name, (0, 0))
        self.slices[name] = (start, stop + length)
        self.put(name, HEADER.get(name, b"") + b"".join(RECORDS[name][start : stop + length]))
        self.load(name, zone)

    @rule(name=st.sampled_from(["a.log", "d.csv"]))
    def copy(self, name):
        self.put(f"copy-{name}", (self.folder / name).read_bytes())
        self.load(f"copy-{name}", "UTC")

    @rule(name=st.sampled_from(["a.log", "d.csv"]), zone=st.sampled_from(["UTC", "Asia/Tokyo"]))
    def correct_the_zone(self, name, zone):
        self.load(name, zone)

    @precondition(lambda self: self.versions)
    @rule()
    def undo(self):
        self.store.undo()
        self.versions.pop()
        self.check()

    @precondition(lambda self: self.versions)
    @rule(data=st.data(), by=st.sampled_from(["load", "name"]))
    def forget(self, data, by):
        what = getattr(data.draw(st.sampled_from(self.versions)), by)
        self.store.forget(what if by == "load" else self.folder / what)
        self.versions = [v for v in self.versions if getattr(v, by) != what]
        self.check()

    @rule(seconds=st.sampled_from([30, 4030, 9000]))
    def purge(self, seconds):
        self.store.purge(at(seconds))
        for n, version in enumerate(self.versions):
            if (self.scan([version]).logs()["time"] < at(seconds)).any():
                self.versions[n] = replace(version, purged_before=at(seconds))
        self.check()

    def scan(self, versions):
        """The runs of these versions, with the log lines that were not purged."""
        sources = [
            as_source(dilog.Upload(str(n), v.content), dilog.Settings(), timezone=v.zone)
            for n, v in enumerate(versions)
        ]
        history = dilog.scan(*sources or [dilog.Upload("nothing", b"")], allow_empty=True)
        purged = [
            (pl.col("file") == str(n)) & (pl.col("time") < v.purged_before)
            for n, v in enumerate(versions)
            if v.purged_before
        ]
        lines = history.tables.lines.filter(~pl.any_horizontal(False, *purged))
        return dilog.History(replace(history.tables, lines=lines))

    def check(self):
        newest = {version.lineage: version for version in self.versions}
        remaining = {v.content: v for v in self.versions if newest[v.lineage] is v}
        assert_same_history(self.store.history(), self.scan(list(remaining.values())))
        assert self.store.verify() == []


def test_the_store_equals_a_scan_of_what_should_remain(monkeypatch):
    # Tiny parts, so that splitting and compaction happen all the time.
    monkeypatch.setattr(parts, "most_rows", lambda table: 6 if table == "runs" else 24)
    monkeypatch.setattr("dilog.store.runs._EDGE", 1)
    monkeypatch.setattr(writer, "_MERGE_FROM", 2)
    examples = int(os.environ.get("STORE_EXAMPLES", 6))
    run_state_machine_as_test(
        StoreMachine, settings=settings(max_examples=examples, stateful_step_count=14)
    )
