"""A table that would take unbounded time or memory is refused or read, and other files load."""

import csv
import io
import json
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from dilog.parsing import csv_cells
from dilog.parsing.limits import MAX_COLUMNS, MAX_RECORD
from tests.readers.reading import problems, read
from tests.readers.tables.saving import as_csv, as_parquet, as_workbook, edited, table

TITLES = ["run_id", "job", "status", "started_at", "error"]
CELLS = ["1", "a", "failed", "2026-03-02 02:00:00", "no room"]
HEADER, ROW = ",".join(TITLES), ",".join(CELLS)
OTHER_FILE = table(HEADER, "other" + ROW[1:])
BOOK = as_workbook([TITLES, CELLS])
XLS = Path(__file__).with_name("one_run.xls").read_bytes()
XLS_SIZE = bytes.fromhex("00020e00 00000000 02000000")  # the record that says: rows 0 to 2
EXPANDS = "it expands more than 400-fold"


def with_cell(cell):
    row = f'<row r="9">{cell}</row></sheetData>'.encode()
    return edited(BOOK, "sheet1.xml", lambda xml: xml.replace(b"</sheetData>", row))


def one_text_in_every_cell():
    cells = "".join(f'<c r="A{n}" t="s"><v>9</v></c>' for n in range(9, 9000))
    long = b">" + b"x" * 32_000 + b"<"
    return edited(
        with_cell(cells), "sharedStrings.xml", lambda xml: xml.replace(b">no room<", long)
    )


def parquet_of(rows, **columns):
    frame = pl.DataFrame([CELLS], TITLES, orient="row")[pl.zeros(rows, pl.UInt32, eager=True)]
    return as_parquet(frame.with_columns(**columns))


def miscounted_parquet():
    """The first page's header says that it holds -64 values, where it has one."""
    content = io.BytesIO()
    table = pa.table(dict(zip(TITLES, ([cell] for cell in CELLS), strict=True)))
    parquet.write_table(table, content, compression="none")
    return content.getvalue().replace(b"\x4c\x15\x02", b"\x4c\x15\x7f", 1)


REFUSED = {
    "packed workbook": (lambda: with_cell(" " * (65 << 20)), EXPANDS),
    "one text in every cell": (one_text_in_every_cell, EXPANDS),
    "cell far out": (
        lambda: with_cell('<c r="XFD1048576"><v>1</v></c>'),
        "a sheet has only 11 values, but they reach to column XFD and row 1048576",
    ),
    "false count of texts": (
        lambda: edited(
            BOOK, "Strings.xml", lambda xml: xml.replace(b'eCount="', b'eCount="999999999')
        ),
        "the workbook is damaged (it claims to hold",
    ),
    "rows that are all alike": (lambda: parquet_of(1_000_000), EXPANDS),
    "one text in every row": (
        lambda: parquet_of(3000, error=pl.lit("x" * 100_000, pl.Categorical)),
        EXPANDS,
    ),
    "false size of an old sheet": (
        lambda: XLS.replace(XLS_SIZE, XLS_SIZE[:-1] + b"\xf0"),
        "the workbook is damaged, or too large to open",
    ),
    "false count of values": (miscounted_parquet, "the Parquet file is damaged"),
    "too many columns": (
        lambda: table(HEADER + ",x" * MAX_COLUMNS, ROW + "," * MAX_COLUMNS),
        "the table has more than 16,384 columns",
    ),
    "too many keys": (
        lambda: dict.fromkeys([*TITLES, *map(str, range(MAX_COLUMNS))], "1"),
        "the table has more than 16,384 columns",
    ),
    "long cell of text": (lambda: table(HEADER, ROW + "o" * MAX_RECORD), "longer than 16 MB"),
    "long cell of Parquet": (
        lambda: parquet_of(1, error=pl.lit("o" * (MAX_RECORD + 1))),
        "longer than 16 MB",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_beyond_a_limit_is_refused_and_the_other_files_load(case):
    content, reason = REFUSED[case]
    history = read(content(), OTHER_FILE)
    [(_, severity, said)] = problems(history)
    assert (severity, history.runs()["run_id"].to_list()) == ("error", ["other"])
    assert reason in said


def test_a_sound_workbook_of_the_old_kind_passes_its_trial():
    run = read(XLS).runs().select("run_id", "started_at").row(0)
    assert run == ("1", datetime(2026, 3, 2, 2, tzinfo=UTC))


def test_formatted_or_empty_cells_may_reach_to_the_edge_of_a_sheet():
    rest = "," * (MAX_COLUMNS - len(TITLES))
    for content in (with_cell('<c r="XFD1048576" s="1"/>'), table(HEADER + rest, ROW + rest)):
        history = read(content)
        assert (problems(history), history.runs().height) == ([], 1)


def test_a_quote_that_is_never_closed_costs_one_row_of_a_long_file():
    rows = (f"{n}{ROW[1:]}" for n in range(20_000))
    history = read(table(HEADER, 'x,a,failed,2026-03-02 02:00:00,"no', *rows))
    assert problems(history) == [(2, "error", "a quote is not closed")]
    assert history.runs().height == 20_000


def test_lines_that_each_leave_a_quote_open_are_not_read_again_and_again(monkeypatch):
    pieces, reader = [], csv.reader

    def counting(lines, **dialect):
        return reader((pieces.append(line) or line for line in lines), **dialect)

    monkeypatch.setattr(csv, "reader", counting)
    history = read(table(HEADER, *['a","b'] * 1000, ROW))
    assert "1" in history.runs()["run_id"]
    assert len(pieces) < 50 * 1000


def test_rows_that_lack_nearly_all_their_cells_end_the_reading(monkeypatch):
    monkeypatch.setattr(csv_cells, "MAX_EMPTY_CELLS", 10_000)
    history = read(table(HEADER + ",x" * 1000, *[ROW] * 100))
    assert problems(history)[-1][:2] == (12, "error")
    assert "the rest was not read" in problems(history)[-1][2]


@pytest.mark.parametrize("cell", ['{"a":' * 100_000 + "1" + "}" * 100_000, '{"a":'], ids=len)
def test_json_in_a_cell_that_is_too_deep_or_broken_is_left_out_with_a_warning(cell):
    rows = [[*CELLS, cell], ["2", *CELLS[1:], '{"a":"b"}']]
    history = read(as_csv([[*TITLES, "parameters"], *rows]))
    [(line, severity, reason)] = problems(history)
    assert (line, severity) == (2, "warning")
    assert "nested too deeply" in reason
    assert history.runs().sort("run_id")["parameters"].to_list() == [{}, {"a": "b"}]


def test_objects_that_each_have_a_key_of_their_own_are_read():
    row = dict(zip(TITLES, CELLS, strict=True))
    lines = (json.dumps(row | {"run_id": n, f"key{n}": 1}) for n in range(2500))
    assert read(table(*lines)).runs().height == 2500


def test_parquet_may_hold_endless_times_and_text_that_is_not_marked_as_such():
    endless = pl.lit(2**63 - 1).cast(pl.Datetime("ms"))
    unmarked = pl.Series(pa.array([[(b"table", b"orders")]], pa.map_(pa.binary(), pa.binary())))
    history = read(parquet_of(1, ended_at=endless, parameters=unmarked))
    assert problems(history) == []
    assert history.runs().select("started_at", "ended_at", "parameters").row(0) == (
        datetime(2026, 3, 2, 2, tzinfo=UTC),
        None,
        {"table": "orders"},
    )


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_parquet_text_is_read_in_any_encoding(encoding):
    content, cells = io.BytesIO(), pl.DataFrame([CELLS], TITLES, orient="row").to_arrow()
    parquet.write_table(cells, content, use_dictionary=False, column_encoding=encoding)
    assert read(content.getvalue()).runs()["error_message"].to_list() == ["no room"]
