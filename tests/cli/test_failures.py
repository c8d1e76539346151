import json

import polars as pl
import pytest

from tests.support import cli, cli_json

RUNS = """run_id,job,status,started_at,ended_at,rows_written,error_message
1,sales,failed,2026-03-01T02:00:00Z,2026-03-01T02:30:00Z,,Table orders does not exist
2,sales,succeeded,2026-03-02T02:00:00Z,2026-03-02T02:30:00Z,100,
3,stock,failed,2026-03-02T02:10:00Z,2026-03-02T02:40:00Z,,Table STOCK_2 does not exist
4,mail,failed,2026-03-02T05:00:00Z,2026-03-02T05:30:00Z,,
5,lost,running,2026-03-01T01:00:00Z,,,
"""


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs.csv").write_text(RUNS)
    return "runs.csv"


def test_each_failure_has_its_run_and_cause(runs):
    cause = {row["run_id"]: row["cause_id"] for row in cli_json("failures", runs, "--each")}
    assert set(cause) == {"1", "3", "4"}
    assert cause["1"] == cause["3"] != cause["4"]


def test_causes_are_listed_and_one_is_shown_in_full(runs):
    assert "(no message)" in cli("failures", runs).stdout
    cause = cli_json("failures", runs, "--since", "2026-03-02", "--job", "stock")[0]
    assert (cause["failures"], cause["first_at"][:10]) == (1, "2026-03-01")
    shown = cli("failures", runs, "--cause", cause["cause_id"][:6]).stdout
    assert all(text in shown for text in ("Table * does not exist", "Table STOCK_2", "sales"))


def test_hours_are_those_of_the_display_zone(runs):
    done = cli("failures", runs, "--by", "hour", "--display-timezone", "Asia/Tokyo")
    assert [line.split()[:2] for line in done.stdout.splitlines()[1:]] == [["11", "2"], ["14", "1"]]
    assert "Asia/Tokyo" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["failures", "--each", "--by", "job"], "not both"),
        (["failures", "--cause", "zz"], "No cause has the id"),
        (["outcomes", "--each", "--totals"], "not both"),
    ],
)
def test_a_wrong_question_is_explained(runs, arguments, message):
    done = cli(*arguments, runs)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_outcomes_lead_with_a_sentence_only_in_a_table(runs):
    assert cli("outcomes", runs).stdout.startswith(
        "4 pipelines ran. 2 are failing, and 1 failed and recovered; "
        "the median time to recover is 24h 00m."
    )
    assert [row["state"] for row in cli_json("outcomes", runs)] == ["failed", "failed", "resolved"]
    assert cli_json("outcomes", runs, "--totals")[0]["failed_pipelines"] == 2


def test_trouble_and_bursts(runs):
    assert "no final record" in cli("trouble", runs).stdout
    done = cli("bursts", runs)
    assert (done.exit_code, done.stdout, done.stderr.strip()) == (0, "", "No bursts.")


def test_consumption_is_by_job_unless_a_period_is_asked_for(runs):
    largest = cli_json("consumption", runs)[0]
    assert (largest["job"], largest["hours"], largest["rows_written"]) == ("sales", 1, 100)
    days = cli_json("consumption", runs, "--period", "day")
    assert [(row["runs"], row["hours"]) for row in days] == [(2, 0.5), (3, 1.5)]
    assert [row["peak"] for row in cli_json("concurrency", runs, "--period", "day")] == [2, 1]


@pytest.mark.parametrize("command", ["failures", "outcomes", "trouble", "consumption"])
def test_every_format_has_the_same_rows(runs, command):
    for ending in ("csv", "json", "parquet"):
        assert cli(command, runs, "-o", f"out.{ending}").exit_code == 0
    with open("out.json", encoding="utf-8") as file:
        rows = len(json.load(file))
    assert pl.read_csv("out.csv").height == pl.read_parquet("out.parquet").height == rows > 0
