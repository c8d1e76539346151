"""Tables for tests: written from lines or rows, and read back."""

import csv
import io
import zipfile

import xlsxwriter
from polars.testing import assert_frame_equal

from tests.readers.reading import OWN_SAMPLES, read


def table(*lines):
    return "\n".join(lines) + "\n"


def sample_text(name):
    return (OWN_SAMPLES / name).read_text(encoding="utf-8")


def sample_rows(name):
    return list(csv.reader(io.StringIO(sample_text(name))))


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_workbook(*sheets, top=0, left=0):
    content = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(content, options) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows, top):
                sheet.write_row(number, left, row)
    return content.getvalue()


def edited(workbook, part, edit):
    """The workbook with one of its XML parts changed."""
    source, content = zipfile.ZipFile(io.BytesIO(workbook)), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            xml = source.read(name)
            target.writestr(name, edit(xml) if name.endswith(part) else xml)
    return content.getvalue()


def as_parquet(frame, **options):
    frame.write_parquet(content := io.BytesIO(), **options)
    return content.getvalue()


def runs_of(history):
    return history.runs(steps=True).drop("file")


def assert_same_runs(history, other):
    assert history.runs().height
    assert_frame_equal(runs_of(history), runs_of(other))


def column(header, *cells, separator=",", quoting=csv.QUOTE_MINIMAL, **options):
    """The runs of a table with these cells under `header`, in the cells' order; and the reasons."""
    fixed = {"run_id": "", "job": "load", "started_at": "2026-03-13T02:00:00Z"}
    if header.startswith("start"):
        del fixed["started_at"]
    rows = [[f"{n:02}", *list(fixed.values())[1:], cell] for n, cell in enumerate(cells)]
    history = read(
        as_csv([[*fixed, header], *rows], delimiter=separator, quoting=quoting), **options
    )
    return history.runs().sort("run_id"), history.problems()["reason"].to_list()
