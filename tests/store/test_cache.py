"""A server's copy of a store."""

from polars.testing import assert_frame_equal

import dilog
from dilog.ingest.cache import Resident
from dilog.store.manifest import Manifest
from tests.records import json_lines, oci_pipeline


def test_it_equals_the_store_after_each_change_and_reads_no_part_twice():
    store = dilog.Store()
    resident = Resident(store)

    def load(name, minutes):
        store.load(dilog.Upload(f"{name}.jsonl", json_lines(oci_pipeline(name, minutes))))

    def assert_current():
        assert_frame_equal(resident.history().runs(steps=True), store.history().runs(steps=True))

    for name, minutes in (("b", 600), ("c", 1200), ("a", 0)):
        load(name, minutes)
        assert_current()
    store.undo()
    assert_current()
    for part in Manifest.read(store.path).parts["runs"]:
        (store.path / part.file).write_bytes(bytes(part.bytes))
    assert resident.history().runs().height == 2
    store.reset()
    assert_current()
