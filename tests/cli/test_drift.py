import polars as pl
import pytest

from tests.analysis.drift.drifting import ROWS, job, seconds_for, step_at
from tests.support import cli, cli_json


@pytest.fixture(autouse=True)
def _runs(_in_an_empty_folder):
    grown = ROWS * step_at(70, 3)
    rows = job(seconds_for(ROWS) * step_at(80), "sales", rows_read=ROWS)
    rows += job(seconds_for(grown), "clicks", rows_read=grown)
    pl.DataFrame(rows).rename({"name": "job"}).write_csv("runs.csv")


def test_a_plain_run_table_gets_a_row_per_job():
    found = cli_json("drift", "runs.csv", "--since", "2026-06-25")
    assert [(row["job"], row["verdict"], row["since"][:10]) for row in found] == [
        ("sales", "slower", "2026-05-21"),
        ("clicks", "more_data", "2026-05-11"),
    ]
    assert len(cli_json("drift", "runs.csv", "--verdict", "slower")) == 1


def test_the_table_ends_in_plain_sentences():
    text = cli("drift", "runs.csv").stdout
    assert "At equal volume" in text.splitlines()[0]
    assert "1 of 2 jobs has slowed for the same data" in text
    assert "slower for the same rows since 21 May 2026" in text
    assert "No job matches 'nope'" in cli("drift", "runs.csv", "--job", "nope").stderr


def test_why_gives_the_split():
    assert "sales: " in cli("drift", "runs.csv", "--why").stdout
    (piece,) = cli_json("drift", "runs.csv", "--why", "--job", "sales")
    assert piece["after_s"] / piece["before_s"] == pytest.approx(1.5, rel=0.05)
    assert cli_json("drift", "runs.csv", "--why", "--verdict", "faster") == []


def test_explain_judges_and_compares_runs():
    assert "sales: Unusually slow" in cli("explain", "sales-0080", "runs.csv").stdout
    text = cli("explain", "sales-0080", "runs.csv", "--against", "previous").stdout
    assert "sales-0080 against sales-0079" in text
    missing = cli("explain", "sales-0080", "runs.csv", "--against", "nope")
    assert (missing.exit_code, "No run has the id 'nope'" in missing.stderr) == (2, True)
