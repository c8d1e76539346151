"""Finding records in whole, damaged and hostile JSON text."""

import json

import orjson
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dilog.readers import FORMATS
from dilog.readers.decoding import decoded
from dilog.readers.documents import find_records
from tests.readers.azure import pipeline
from tests.readers.reading import OWN_SAMPLES, problems, read

NAMES = ["a", "b", "c"]
RECORDS = [pipeline(name, "Succeeded", 0, 9, Message="{not a brace}") for name in NAMES]
FRAMINGS = {
    "wrapper": json.dumps({"records": RECORDS}, indent=2),
    "array": json.dumps(RECORDS, indent=2),
    "wrappers": "\n".join(json.dumps({"records": [r]}, indent=2) for r in RECORDS),
    "objects": "\n".join(json.dumps(r, indent=2) for r in RECORDS),
    "wrapper lines": "\n".join(json.dumps({"records": [r]}) for r in RECORDS),
    "array of lines": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
}
each_framing = pytest.mark.parametrize("text", FRAMINGS.values(), ids=FRAMINGS)
TARGET = '"operationName": "b - Succeeded",'


def found_in(text):
    found = find_records(text.encode())
    records = [record for records in found.records.values() for record in records]
    return {json.loads(record)["pipelineName"]: line for line, record in records}, found


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@each_framing
def test_each_record_has_the_line_of_its_opening_brace(text):
    lines, found = found_in(text)
    starts = {name: text.rindex("{", 0, text.index(f"{name} - ")) for name in NAMES}
    assert lines == {name: text[:start].count("\n") + 1 for name, start in starts.items()}
    assert found.faults + found.foreign + found.warnings == []


@each_framing
@pytest.mark.parametrize(
    "damage", ['"operationName": b,', '"operationName" "b",', '"operationName": "b,', "<<<<<<<"]
)
def test_damage_costs_only_its_record_and_is_reported_on_its_line(text, damage):
    lines, found = found_in(text.replace(TARGET, damage))
    assert lines == {name: line for name, line in found_in(text)[0].items() if name != "b"}
    assert [line for line, _ in found.faults + found.foreign] == [line_of(text, TARGET)]


@each_framing
@pytest.mark.parametrize("kept", [0, 5, 16, 25, len(TARGET)])
def test_a_cut_file_keeps_the_records_before_the_cut(text, kept):
    cut = text[: text.index(TARGET) + kept]
    lines, found = found_in(cut)
    assert list(lines) == ["a"]
    assert found.faults + found.foreign == [(cut.rstrip().count("\n") + 1, "the JSON is cut off")]


@each_framing
def test_a_cut_capture_does_not_take_the_next_one_with_it(text):
    later = json.dumps({"records": [pipeline("d", "Failed", 0, 9)]}, indent=2)
    lines, found = found_in(text[: text.index(TARGET) + 25] + "\n" + later)
    assert (list(lines), [line for line, _ in found.faults]) == (
        ["a", "d"],
        [line_of(text, TARGET)],
    )


def test_two_damaged_records_are_both_reported():
    text = FRAMINGS["wrapper"].replace('"a - Succeeded"', "a").replace('"c - Succeeded"', "c")
    lines, found = found_in(text)
    assert (list(lines), len(found.faults)) == (["b"], 2)


@each_framing
def test_comments_code_fences_and_last_commas_are_passed_over(text):
    edited = text.replace('"Annotations": []', '"Annotations": ["http://a,]",]')
    edited = edited.replace('"tags": "{}",\n', '"tags": "{}", // none\n')
    lines, found = found_in(f"// saved by hand\n```json\n{edited}\n```\n")
    assert lines == {name: line + 2 for name, line in found_in(text)[0].items()}
    assert found.faults + found.foreign == []
    assert all(b'["http://a,]"]' in record for _, record in next(iter(found.records.values())))


def test_a_stray_bracket_loses_nothing_and_is_only_a_warning():
    history = read(FRAMINGS["wrapper"] + "}")
    assert history.runs().height == 3
    assert [severity for _, severity, _ in problems(history)] == ["warning"]


@pytest.mark.parametrize(
    "odd",
    ["NaN", "1e400", "9" * 42, '"a\tb"', '"\\ud800"', "[" * 300 + "]" * 300, '"\\u0000"'],
    ids=["NaN", "1e400", "42 digits", "raw tab", "surrogate", "deep", "NUL"],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_values_that_strict_parsers_refuse_cost_nothing(odd, indent):
    record = pipeline("odd", "Succeeded", 0, 9, Parameters={"p": "?"})
    text = "\n".join(json.dumps(r, indent=indent) for r in (RECORDS[0], record, RECORDS[1]))
    history = read(text.replace('"?"', odd))
    assert (history.runs().height, problems(history)) == (3, [])


@pytest.mark.parametrize(
    "hostile",
    [
        "[" * 200_000,
        '{"records":' * 50_000,
        '{"records":\n' * 50_000,
        '{"data":' * 900 + '"' + "x" * 500_000,
        '{"a":' + "9" * 100_000 + "}",
        '{"a":b}\n' * 20_000,
        '{"a":b}' * 20_000,
        '{"\n' * 20_000,
    ],
    ids=["[", "{", "{ lines", "open string", "digits", "bad lines", "bad objects", "open keys"],
)
def test_hostile_text_is_a_fault_and_the_next_line_is_read(hostile):
    lines, found = found_in(hostile + "\n" + json.dumps(RECORDS[0]))
    assert list(lines) == ["a"]
    assert found.faults


SAMPLES = [
    path.read_bytes() for known in FORMATS for path in sorted(OWN_SAMPLES.glob(f"{known.name}/*"))
]
NOISE = st.sampled_from([b"{", b"}", b"[", b'"', b"\\", b"\n", b"\0", b"\xff", b"9" * 30, b""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("absm"), inner),
)


@settings(max_examples=200)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.floats(0, 1), NOISE, st.integers(0, 40))))
def test_whatever_is_found_in_damaged_bytes_is_valid_json_on_a_real_line(content, edits):
    for share, noise, dropped in edits:
        at = int(share * len(content))
        content = content[:at] + noise + content[at + dropped :]
    found = find_records(content)
    for line, record in (record for records in found.records.values() for record in records):
        assert isinstance(orjson.loads(record), dict)
        assert 1 <= line <= content.count(b"\n") + 1


@settings(max_examples=100)
@given(st.lists(JSON.map(json.dumps) | st.text('{}[],":a1 ', max_size=8), max_size=5))
def test_a_line_of_any_shape_leaves_its_neighbours_as_they_are(lines):
    fields = {
        "a": pl.String,
        "b": pl.List(pl.Struct({"a": pl.String})),
        "s": pl.Struct({"b": pl.List(pl.String)}),
        "m": pl.Map(pl.String, pl.String),
    }
    good = '{"a":"first","m":{"k":"v"}}'
    records = decoded(pl.DataFrame({"json": [good, *lines, good]}), fields)
    assert records.height == len(lines) + 2
    assert records.select("a", "m")[[0, -1]].rows() == [("first", {"k": "v"})] * 2
