"""Seeded random input. For a long run, set FUZZ_ROUNDS=30."""

import csv
import os
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

import dilog
from dilog.model import threads
from dilog.parsing import csv_cells
from dilog.parsing.csv_cells import Body, cells_of
from dilog.readers.tables.preview import first_table
from tests.readers.reading import OWN_SAMPLES, TABLE_FORMATS
from tests.readers.tables.saving import as_csv, as_parquet, as_workbook, column, edited, sample_rows
from tests.records import json_lines

SEEDS = range(int(os.environ.get("FUZZ_ROUNDS", "1")))
SAMPLES = [
    f"{known.name}/{path.name}"
    for known in TABLE_FORMATS
    for path in sorted((OWN_SAMPLES / known.name).glob("*.csv"))
]
MARKS = ['"', '""', ",", ";", "\t", "|", "\n", "\r\n", "\r", "\\", '\\"', " ", "a", "é", "x", "#"]
ODD_CELLS = [
    *("", " ", "NULL", "-", "-1", "-0", "0", "1e308", "1e999", "nan", "9" * 18, "9" * 40, "1,234"),
    *("9223372036854775807", "1.2.3", ".", "٣", "²", "99999", "1E+99", "1.5E+3", "true", "%Y{}$1"),
    *("9999-12-31 23:59:59", "0000-00-00", "2026-03-13 23:59:60", "2026-03-13 02:00+99:99"),
    *("2026-03-13", "31/02/26", "1 ǅan 2026", "2026-03-29 02:30 Europe/Berlin", "٢٠٢٦-٠٣-١٣"),
    *("99999999999999:00:00", "9" * 400 + "d", "PT", "4:12", "1899-12-31 00:00:01", "/Date(9)/"),
    *("{", "[", "{}", "[[]]", "[1]", '{"a":{"b":[1]}}', '{"a":1,"a":2}', '{"":null}', "{},{}"),
    *(
        '{"a":1},"value":{"b":2}',
        '{"a":"\\ud800"}',
        '[{"Id":{}}]',
        '{"rowsRead":[]}',
        "(",
        "\ufeff",
    ),
]
ODD_VALUES = [
    None,
    True,
    -1,
    1.5,
    1e300,
    2**63,
    [],
    {},
    [1, "a"],
    {"a": {"b": None}},
    [{"a": 1}],
    "",
]
ODD_TYPES = [
    *map(pl.lit, (None, True, -5, 1773410706, 1e300, float("nan"), b"\xff", [1], time(2, 3))),
    *map(pl.lit, (date(2026, 3, 13), timedelta(seconds=-5), Decimal("12.50"))),
    pl.lit(2**64 - 1, pl.UInt64),
    pl.lit("a", pl.Categorical),
    pl.lit(2**63 - 1).cast(pl.Datetime("ms")),
    pl.lit(2**62).cast(pl.Datetime("us", "Asia/Tokyo")),
    pl.lit(2**31 - 1).cast(pl.Date),
    pl.lit(2**63 - 1).cast(pl.Duration("ms")),
    pl.struct(a=pl.lit(b"\xff"), b=pl.lit(timedelta(days=1))),
]


def accounted_for(files):
    """The history of these files, each of which has records or a problem."""
    uploads = [dilog.Upload(f"{n}.csv", content) for n, content in enumerate(files)]
    history = dilog.scan(*uploads, allow_empty=True, timezone="Europe/Berlin")
    history.runs(steps=True)
    named = [*history.files()["file"], *history.problems()["file"]]
    assert {name.split("/")[0] for name in named} == {upload.name for upload in uploads}
    return history


def mutated(content, dice):
    for _ in range(dice.randint(1, 4)):
        at, other = dice.randrange(len(content) + 1), dice.randrange(len(content) + 1)
        piece = dice.choice([dice.choice(MARKS).encode(), dice.randbytes(1), content[other:][:9]])
        content = content[:at] + piece + content[at + dice.choice([0, 0, 1, 9]) :]
    return content


def cut(text, separator, width):
    frame, faults = cells_of([Body(0, 1, text.encode())], separator, width, range(width))
    return frame.drop("file").fill_null("").rows(), faults


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_scanned", [True, False])
def test_what_the_csv_module_writes_is_read_back_with_its_lines(monkeypatch, is_scanned, seed):
    if not is_scanned:
        monkeypatch.setattr(csv_cells, "_strict_lengths", lambda *_: [0])
    dice = random.Random(seed)
    for _ in range(60):
        width, separator = dice.randint(2, 6), dice.choice(",;\t|")
        dialect = {"delimiter": separator, "quoting": dice.choice([0, csv.QUOTE_ALL])}
        end, text, expected = dice.choice(["\n", "\r\n"]), "", []
        for _ in range(dice.randint(1, 12)):
            row = ["".join(dice.choices(MARKS, k=dice.randrange(5))) for _ in range(width)]
            plain = [cell.replace("\r\n", "\n").lstrip(" ") for cell in row]
            expected.append((text.count("\n") + 1, *plain))
            text += as_csv([row], lineterminator="\r\n", **dialect)[:-2] + end
        rows, faults = cut(text, separator, width)
        trimmed = [(line, *(cell.lstrip(" ") for cell in cells)) for line, *cells in rows]
        assert (trimmed, faults) == (expected, []), text


@pytest.mark.parametrize("seed", SEEDS)
def test_what_polars_reads_is_what_the_csv_module_makes_of_any_text(monkeypatch, seed):
    dice = random.Random(seed)
    for _ in range(100):
        rows = [dice.choices(["a", "", "b,c", 'd"', "e\nf"], k=3) for _ in range(6)]
        text = mutated(as_csv(rows).encode(), dice).decode(errors="ignore")
        scanned = cut(text, ",", 3)
        with monkeypatch.context() as patch:
            patch.setattr(csv_cells, "_strict_lengths", lambda *_: [0])
            results = [scanned, cut(text, ",", 3)]
        trimmed = [([[str(c).strip() for c in row] for row in rows], bad) for rows, bad in results]
        assert trimmed[0] == trimmed[1], text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_large_file_is_read_in_blocks_as_it_is_whole(monkeypatch, seed):
    dice = random.Random(seed)
    for _ in range(40):
        rows = [dice.choices(["a", "", "b,c", 'd"', "e\nf", "g\r\nh"], k=3) for _ in range(12)]
        text = as_csv(rows).encode()
        text = (mutated(text, dice) if dice.random() < 0.5 else text).decode(errors="ignore")
        whole = cut(text, ",", 3)
        with monkeypatch.context() as patch:
            patch.setattr(csv_cells, "_BLOCK", dice.randint(5, 60))
            patch.setattr(threads, "WORTH_THREADS", 0)
            assert cut(text, ",", 3) == whole, text


@pytest.mark.parametrize("seed", SEEDS)
def test_small_files_are_read_together_as_each_is_alone(seed):
    dice = random.Random(seed)
    whole = ["a,b\n", "a,b", '"c\nd",e\r\nf,g\n', ",\n"]
    for texts in (['a,"b\n', 'c"\n'], *(dice.choices(whole * 3 + MARKS, k=3) for _ in range(40))):
        bodies = [Body(n, 2, text.encode()) for n, text in enumerate(texts)]
        together, faults = cells_of(bodies, ",", 2, [0, 1])
        frames, each = zip(*(cells_of([body], ",", 2, [0, 1]) for body in bodies), strict=True)
        assert together.sort("file", maintain_order=True).rows() == pl.concat(frames).rows()
        assert faults == [fault for some in each for fault in some]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_line_costs_no_other_row(seed):
    dice = random.Random(seed)
    for _ in range(150):
        rows = [
            (str(n), *dice.choices(["a", "", "b, c", 'the "d" disk'], k=3)) for n in range(1, 9)
        ]
        lines = as_csv(rows, quoting=dice.choice([0, csv.QUOTE_ALL])).splitlines()
        bad = dice.randrange(len(lines))
        lines[bad] = mutated(lines[bad].encode(), dice).decode(errors="ignore").replace("\n", "")
        found, _ = cut(text := "\n".join(lines) + "\n", ",", 4)
        assert {(n + 1, *row) for n, row in enumerate(rows) if n != bad} <= set(found), text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_time_in_any_spelling_is_read_beside_cells_that_are_none(seed):
    dice = random.Random(seed)
    days = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%y", "%a, %d %B %Y", "%b %d %Y"]
    clocks = [" %H:%M:%S", " %H:%M:%S.%f", " %I:%M:%S %p", " %H:%M:%SZ", " %H:%M:%S %z"]
    spellings = [day + clock for day in days for clock in clocks] + ["%Y%m%d%H%M%S"]
    start = datetime(2001, 1, 1, tzinfo=UTC)
    times = [start + timedelta(seconds=dice.randrange(10**9)) for _ in range(60)]
    cells = [(f"{at:{dice.choice(spellings)}}", at) for at in times]
    odd = [mutated(cell.encode(), dice).decode(errors="ignore") for cell, _ in cells[:39]]
    cells += [(cell, None) for cell in odd]
    dice.shuffle(cells)
    runs, _ = column("started_at", *(cell for cell, _ in cells), day_order="dmy", quoting=1)
    for (cell, at), found in zip(cells, runs["started_at"], strict=True):
        assert at in (None, found), cell


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("known", TABLE_FORMATS, ids=lambda known: known.name)
def test_odd_cells_and_damaged_bytes_cost_no_other_file(known, seed):
    dice = random.Random(seed)
    rows = sample_rows(dice.choice([name for name in SAMPLES if name.startswith(known.name)]))
    clean = as_csv(rows).encode()
    files = [clean, *(mutated(clean, dice) for _ in range(6))]
    for odd in ODD_CELLS:
        changed = [[odd if dice.random() < 0.2 else cell for cell in row] for row in rows[1:]]
        files.append(as_csv([rows[0], *changed]).encode())
    history = accounted_for(files)
    assert "0.csv" in history.files()["file"]
    assert history.problems().filter(file="0.csv", severity="error").is_empty()


@pytest.mark.parametrize("seed", SEEDS)
def test_any_columns_of_any_types_are_read_or_reported(seed):
    dice, files = random.Random(seed), []
    for name in dice.sample(SAMPLES, 6):
        frame = pl.read_csv(OWN_SAMPLES / name, infer_schema=False)
        frame = frame.select(title for title in frame.columns if dice.random() < 0.85)
        odd = {title: dice.choice(ODD_TYPES) for title in frame.columns if dice.random() < 0.3}
        files.append(as_parquet(frame.with_columns(**odd)))
        objects = [
            {key: dice.choice(ODD_VALUES) if dice.random() < 0.1 else v for key, v in row.items()}
            for row in frame.to_dicts()
        ]
        files.append(json_lines(objects))
    accounted_for(files)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_workbook_or_parquet_file_is_read_or_reported(seed):
    dice = random.Random(seed)
    rows = sample_rows("run-table/runs.csv")
    book = as_workbook(rows)
    frame = pl.read_csv(as_csv(rows).encode(), try_parse_dates=True)
    files = [
        edited(book, part, lambda xml: mutated(xml, dice))
        for part in ["sheet1.xml", "sharedStrings.xml"] * 3
    ]
    for content in [book, as_parquet(frame), as_parquet(frame, compression="uncompressed")] * 4:
        at = dice.randrange(4, len(content))
        files.append(content[:at] + dice.randbytes(1) + content[at + 1 :])
    for content in files:
        first_table("upload", content)
    accounted_for(files)
