"""What every reader promises, checked on every file in tests/samples/<format name>/."""

import csv
import random
import shutil
from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dilog
from dilog.model.schema import KEY, OUTCOMES
from dilog.readers import FORMATS, dbt, presets, schedules
from dilog.readers.recognition import Recogniser
from dilog.readers.text import log as text_log
from tests.readers.reading import JSON_FORMATS, OWN_SAMPLES
from tests.support import assert_same_history, cli, cli_json

# A schedule or a manifest only adds to runs that other records make. The order of a text log's
# lines matters.
APART = (schedules.FORMAT, dbt.manifest.FORMAT, dbt.log.FORMAT, text_log.FORMAT)
NAMES = sorted({known.name for known in FORMATS if known not in APART})
find_records = Recogniser([*JSON_FORMATS, *presets.FORMATS]).records
each_sample = pytest.mark.parametrize(
    "path",
    sorted(path for name in NAMES for path in (OWN_SAMPLES / name).rglob("*") if path.is_file()),
    ids=lambda path: path.relative_to(OWN_SAMPLES).as_posix(),
)


def read(path, *contents):
    """Every content goes by the sample's name, since a reader may take facts from it."""
    name = path.relative_to(OWN_SAMPLES).as_posix()
    return dilog.scan(*(dilog.Upload(name, content) for content in contents), allow_empty=True)


def table(history):
    return history.runs(steps=True).drop("file")


@cache
def whole(path):
    return read(path, path.read_bytes())


def taken_apart(path):
    """A sample's header and its records, each ending in a newline."""
    content = path.read_bytes()
    if path.suffix in (".csv", ".tsv", ".txt"):
        lines = content.removesuffix(b"\n").split(b"\n")
        rows, start = [], 0
        reader = csv.reader(line.decode() + "\n" for line in lines)
        for _ in reader:
            rows.append(b"".join(line + b"\n" for line in lines[start : reader.line_num]))
            start = reader.line_num
        return (b"", rows) if len(rows) == 1 else (rows[0], rows[1:])
    if path.suffix == ".jsonl":
        return b"", [line + b"\n" for line in content.splitlines()]
    found = find_records(content).records.values()
    return b"", [record + b"\n" for records in found for _, record in records] or [content]


@pytest.mark.parametrize("name", NAMES)
def test_every_format_has_samples_and_a_page(name):
    assert any((OWN_SAMPLES / name).glob("*")), f"add a sample to tests/samples/{name}/"
    docs = OWN_SAMPLES.parent.parent / "docs"
    pages = [*(docs / "formats").glob("*.md"), docs / "own-logs.md"]
    assert any(name in page.stem + page.read_text(encoding="utf-8") for page in pages)


@each_sample
def test_a_sample_is_recognised_and_nothing_is_lost(path):
    history = whole(path)
    assert set(history.files()["format"]) == {path.relative_to(OWN_SAMPLES).parts[0]}
    assert set(history.problems()["severity"]) <= {"warning"}
    assert table(history).height
    assert not table(history).select(KEY).is_duplicated().any()


@each_sample
def test_each_record_of_a_sample_is_accounted_for(path):
    """A record that a reader drops without a word counts as rejected."""
    history, (_, records) = whole(path), taken_apart(path)
    account = history.accounts().row(0, named=True)
    assert account["records"] == sum(account[outcome] for outcome in OUTCOMES) == len(records)
    assert (account["rejected"], account["used"] > 0) == (0, True)
    assert account["runs"] + account["steps"] == table(history).height


@each_sample
def test_shuffled_and_doubled_records_give_the_same_runs(path):
    header, records = taken_apart(path)
    mixed = random.Random(1).sample(records * 2, 2 * len(records))
    files = [header + b"".join(mixed)] if header or path.suffix != ".csv" else mixed
    history = read(path, *files)
    assert_frame_equal(table(history), table(whole(path)))
    lines = whole(path).logs().drop("file")
    assert_frame_equal(read(path, *[path.read_bytes()] * 2).logs().drop("file"), lines)
    # Equal lines within one file all count, unless they have ids.
    assert set(history.logs().drop("file").rows()) == set(lines.rows())


@each_sample
def test_records_split_over_files_and_loads_give_the_same_runs(path):
    header, records = taken_apart(path)
    files = [header + record for record in reversed(records)]
    assert_frame_equal(table(read(path, *files)), table(whole(path)))


@each_sample
def test_a_truncated_sample_invents_nothing_and_does_not_pass_in_silence(path):
    content = path.read_bytes()
    # Inside a line, since a file that ends with a whole line looks whole.
    cut = content.rindex(b"\n", 0, len(content) * 3 // 4) if content.count(b"\n") > 2 else 0
    line = content[cut + 1 :].split(b"\n")[0]
    history = read(path, content[: cut + 1 + len(line) * 2 // 3])
    kept, known = table(history), table(whole(path))
    assert history.problems().height
    assert kept.join(known, on=KEY, how="anti").is_empty()


@each_sample
def test_a_sample_without_its_records_gives_no_runs(path):
    header, _ = taken_apart(path)
    history = read(path, header, b"")
    assert table(history).is_empty()
    assert history.problems().height


def test_one_folder_of_all_formats_loads_in_one_command(tmp_path):
    for name in NAMES:
        shutil.copytree(OWN_SAMPLES / name, tmp_path / "logs" / name)
    assert cli("load", "logs").exit_code == 0
    history = dilog.Store().history()
    assert set(history.files()["format"]) == set(NAMES)
    stored = pl.DataFrame(cli_json("runs", "--steps"), {"run_id": str, "status": str})
    assert stored.rows() == dilog.scan("logs").runs(steps=True).select(stored.columns).rows()


def test_a_store_filled_piece_by_piece_equals_a_scan():
    """The store derives again only what `schema.LINKS` connects, so every hint must be there."""
    store, pieces = dilog.Store(), []
    for path in sorted(OWN_SAMPLES.rglob("*.*")):
        header, records = taken_apart(path)
        pieces += [
            dilog.Upload(f"{len(pieces) + n}/{path.name}", header + r)
            for n, r in enumerate(records)
        ]
    random.Random(1).shuffle(pieces)
    size = len(pieces) // 8 + 1
    for start in range(0, len(pieces), size):
        store.load(*pieces[start : start + size], timezone="UTC")
    assert_same_history(store.history(), dilog.scan(*pieces, timezone="UTC"))
