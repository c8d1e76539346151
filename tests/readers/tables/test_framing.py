"""An ordinary file gives the same runs as a clean one, and a bad row costs only itself."""

import gzip
import json
from datetime import UTC, datetime, time

import polars as pl
import pytest

from tests.readers.reading import problems, read
from tests.readers.tables.saving import (
    as_csv,
    as_parquet,
    as_workbook,
    assert_same_runs,
    sample_rows,
    sample_text,
    table,
)

ROWS = sample_rows("run-table/runs.csv")
CLEAN = sample_text("run-table/runs.csv")
HEADER, *LINES = CLEAN.splitlines()
OBJECTS = [{k: v for k, v in zip(ROWS[0], row, strict=True) if v} for row in ROWS[1:]]


def with_nulls(word):
    return as_csv([[cell or word for cell in row] for row in ROWS])


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": as_csv(ROWS, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": "sep=;\n" + as_csv(ROWS, delimiter=";").replace(".", ","),
    "pipes": as_csv(ROWS, delimiter="|"),
    "backslashes": as_csv(ROWS, quoting=1, doublequote=False, escapechar="\\"),
    "padded": as_csv([[f" {cell}  " for cell in row] for row in ROWS]),
    "nul padding": CLEAN.replace("succeeded", "succeeded\0\0"),
    "reversed": as_csv([row[::-1] for row in ROWS]),
    "header in words": table(
        "Run ID,JOB, Status ,Start Time,Duration (sec),Rows-Read,Error", *LINES
    ),
    "title": table("Nightly runs, March", "", ",,,", HEADER, *LINES),
    "index column": as_csv([[str(n or ""), *row] for n, row in enumerate(ROWS)]),
    "empty rows": table(HEADER, "", LINES[0], ",,,,,,", "  ", *LINES[1:], "", ""),
    "spool": table(
        "", "SQL> select * from runs;", HEADER, *LINES, "", "4 rows selected.", "SQL> spool off"
    ),
    "sqlcmd": table(HEADER, ",".join(["---"] * 7), *LINES, "", "(4 rows affected)"),
    "pages": table(HEADER, *LINES[:2], HEADER, *LINES[2:]),
    "total": table(HEADER, *LINES, "Total,,,,1385.75,1251380,"),
    "powershell": "#TYPE Selected.Run\n" + as_csv(ROWS, quoting=1),
    "no last line end": CLEAN.rstrip(),
    **{word: with_nulls(word) for word in ("NULL", "\\N", "NA", "(null)")},
    "workbook": as_workbook([["Notes"], ["none"]], [["Runs"], [], *ROWS], top=2, left=1),
    "parquet": as_parquet(pl.read_csv(CLEAN.encode(), try_parse_dates=True)),
    "json array": json.dumps(OBJECTS, indent=1),
    "json lines": OBJECTS,
    "json wrapper": {"count": 4, "runs": OBJECTS},
    "json split": {"columns": ROWS[0], "data": ROWS[1:]},
}


@pytest.fixture(scope="module")
def clean():
    return read(CLEAN)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_in_an_ordinary_way_gives_the_same_runs(clean, way):
    history = read(SAVED[way])
    assert problems(history) == []
    assert_same_runs(history, clean)


def test_the_clean_file_has_the_figures_that_it_states(clean):
    runs = clean.runs().sort("run_id")
    assert runs["status"].to_list() == ["succeeded", "failed", "succeeded", "running"]
    assert runs["duration_s"].to_list() == [61.5, 4, 1320.25, None]
    assert runs["rows_read"].to_list() == [1250400, None, 980, None]
    assert runs["error_message"][1] == 'Table "shops" is locked, try again'


def test_typed_cells_of_a_workbook_keep_their_values():
    header = ["run_id", "job", "status", "started_at", "duration", "rows_read"]
    start = datetime(2026, 3, 4, 2, 0, 7, 250_000, tzinfo=UTC)
    book = as_workbook(
        [header, [123456789012, "a", "ok", start.replace(tzinfo=None), time(0, 4, 12), 1200]]
    )
    run = read(book).runs().select("run_id", "started_at", "duration_s", "rows_read").row(0)
    assert run == ("123456789012", start, 252, 1200)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("9,a,ok,2026-03-02 02:00:00,1,2,no, never", "the row has 8 cells and the header 7"),
        ("#9,a,ok,2026-03-02 02:00:00,1,2,no, never", "the row has 8 cells and the header 7"),
        ('9,"a,ok,2026-03-02 02:00:00,1,2,', "a quote is not closed"),
        (",a,ok,2026-03-02 02:00:00,1,2,", "the row has no run_id"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_costs_only_itself(clean, row, reason):
    history = read(table(HEADER, LINES[0], row, *LINES[1:]))
    [(line, severity, said)] = problems(history)
    assert (line, severity) == (3, "error")
    assert said.startswith(reason)
    assert_same_runs(history, clean)


def test_an_open_quote_does_not_pair_with_a_stray_one_rows_below():
    history = read(table(HEADER, '8,"a,ok,,1,2,', LINES[0], '9,a,5",,1,2,'))
    assert problems(history)[0] == (2, "error", "a quote is not closed")
    assert "101" in history.runs()["run_id"]


def test_a_last_row_that_is_cut_off_is_left_out():
    history = read(table(HEADER, LINES[0]) + "9,a,ok,2026-03-02 02:00:00,12")
    assert problems(history) == [(3, "error", "the row is cut off: it has 5 of 7 cells")]
    assert history.runs()["run_id"].to_list() == ["101"]


def test_a_quote_inside_a_bare_cell_is_text():
    history = read(table(HEADER, '1,a,failed,2026-03-02 02:00:00,1,2,no 5" disk', LINES[0]))
    assert history.runs().sort("run_id")["error_message"].to_list() == ['no 5" disk', None]


def test_lines_are_counted_through_cells_with_line_breaks_in_a_long_file():
    rows = [f'{n},a,failed,2026-03-02 02:00:00,1,2,"one\r\ntwo"' for n in range(9000)]
    rows[5000] += ",extra"
    rows[8000] = rows[8000].replace(",1,2,", ",1,many,")
    history = read(table(HEADER, *rows))
    assert [line for line, _, _ in problems(history)] == [10_002, 16_002]
    assert history.runs().height == 8999
    assert set(history.runs()["error_message"]) == {"one\ntwo"}


def test_long_json_lines_keep_a_key_that_only_the_last_has():
    rows = [{"run_id": n, "job": "a", "started_at": "2026-03-02T02:00:00Z"} for n in range(5000)]
    rows[-1] |= {"rows_read": 7, "parameters": {"path": "C:\\temp\\new"}}
    last = read(rows).run("4999").row(0, named=True)
    assert (last["rows_read"], last["parameters"]) == (7, {"path": "C:\\temp\\new"})


@pytest.mark.parametrize("depth", [0, 200])
def test_long_json_lines_keep_nested_values_beside_text_and_at_any_depth(depth):
    rows = [{"run_id": n, "job": "a", "started_at": "2026-03-02T02:00:00Z"} for n in range(5000)]
    deep = json.loads("[" * depth + "1" + "]" * depth)
    rows[-2]["parameters"], rows[-1]["parameters"] = "", {"path": "C:\\new", "deep": deep}
    parameters = read(rows).run("4999")["parameters"][0]
    assert parameters == {"path": "C:\\new", "deep": json.dumps(deep)}


def test_files_that_are_read_together_keep_their_own_names_and_lines():
    history = read(table(HEADER, LINES[0]), table("Title", HEADER, LINES[1], "5,a,ok,soon,1,2,"))
    assert history.problems().select("file", "line").rows() == [("1.json", 4)]
    assert dict(history.runs().select("run_id", "file").rows())["102"] == "1.json"


@pytest.mark.parametrize(
    ("content", "severity", "reason"),
    [
        (table(HEADER), "error", "it is an export without records"),
        (table("id,name,status,start_date", "1,Move,done,2026-01-01"), "error", "no known format"),
        (b"PAR1 and no more", "error", "the Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "error", "the workbook is damaged or has a password"),
    ],
)
def test_a_file_without_runs_says_why(content, severity, reason):
    [(_, given, said)] = problems(read(content))
    assert given == severity
    assert reason in said
