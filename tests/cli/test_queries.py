import csv
import io
import json
import subprocess
import sys

import polars as pl
import pytest

from tests.records import WORKSPACE, adf_pipeline, key, oci_pipeline, oci_start, oci_task, write
from tests.support import cli, cli_json

HOSTILE = '=HYPERLINK("x") \x1b[31m.*[red]'


@pytest.fixture(autouse=True)
def logs(tmp_path):
    failing = oci_start("bad", 86400, "billing", P="1") + oci_task(
        "bad/x", 86401, 86410, "ERROR", ERROR_MESSAGE=HOSTILE
    )
    write(tmp_path / "logs" / "oci.log.gz", oci_pipeline("good", 0) + failing)
    write(tmp_path / "logs" / "adf.json", [adf_pipeline(n, 200_000 + n) for n in range(60)])


def jobs(*filters):
    return [run["job"] for run in cli_json("runs", "logs", "--system", "oci-di", *filters)]


def test_filters():
    assert jobs() == ["billing", "nightly"]
    assert (
        jobs("--job", "nightly")
        == jobs("--until", "2026-03-02")
        == jobs("--min-duration", "1m")
        == ["nightly"]
    )
    assert (
        jobs("--status", "failed")
        == jobs("--since", "2026-03-03")
        == jobs("--search", "hyperlink .*[")
        == ["billing"]
    )
    assert jobs("--now", "latest", "--since", "2d") == ["billing"]
    assert jobs("--search", "n.*y") == []
    assert len(jobs("--steps")) == 5


def test_now_shows_a_run_as_it_stood():
    assert [run["status"] for run in cli_json("runs", "logs", "--now", "2026-03-02T02:01")] == [
        "running"
    ]


def test_only_the_table_is_shortened_and_it_says_so():
    table = cli("runs", "logs")
    assert (table.stdout.count("\n"), "Showing 50 of 62 rows" in table.stderr) == (51, True)
    assert len(cli_json("runs", "logs")) == 62
    assert cli("runs", "logs", "--limit", 0).stdout.count("\n") == 63


def test_json_has_iso_times_and_objects_for_maps():
    [run] = cli_json("runs", "logs", "--job", "billing")
    assert (run["started_at"], run["parameters"]["P"], run["error_message"]) == (
        "2026-03-03T02:00:00.000000+00:00",
        "1",
        HOSTILE,
    )


def test_output_files_take_their_format_from_their_ending(tmp_path):
    for name in ("r.parquet", "r.csv", "r.txt"):
        assert cli("runs", "logs", "--output", name).stdout == ""
    assert pl.read_parquet("r.parquet").height == pl.read_csv("r.csv").height == 62
    assert (tmp_path / "r.txt").read_text().count("\n") == 63
    assert cli("runs", "logs", "--output", "no/folder.csv").exit_code == 2


def test_log_text_stays_text_in_terminals_and_spreadsheets():
    for command in (
        ["runs", "--job", "billing"],
        ["show", key("bad")],
        ["logs", "--search", "HYPERLINK"],
    ):
        shown = cli(*command, "logs", color=True).stdout
        assert "\\x1b[31m.*[red]" in shown
    [row] = csv.DictReader(
        io.StringIO(cli("runs", "logs", "--job", "billing", "--format", "csv").stdout)
    )
    assert (row["error_message"], json.loads(row["parameters"])["P"]) == ("'" + HOSTILE, "1")


def test_show_takes_the_start_of_an_id_and_gives_the_tree():
    shown = cli("show", key("good")[:8].upper(), "logs").stdout
    assert all(
        text in shown for text in ("nightly", "step 0", "step 1", "1m 58s", "SYS.TASK_RUN_NAME")
    )
    assert [run["step"] for run in cli_json("show", key("good"), "logs")] == [
        None,
        "step 0",
        "step 1",
    ]
    assert "No run has the id" in cli("show", "zzz", "logs").stderr
    assert "More than one run" in cli("show", key("good")[0], "logs").stderr


def test_logs_of_one_run_include_its_steps():
    assert {line["step"] for line in cli_json("logs", "logs", "--run", key("bad"))} == {None, "x"}


def test_jobs_and_summary_count_outcomes():
    assert [(j["job"], j["runs"], j["success_rate"]) for j in cli_json("jobs", "logs")] == [
        ("billing", 1, 0),
        ("ingest", 60, 1),
        ("nightly", 1, 1),
    ]
    [totals] = cli_json("summary", "logs")
    assert [totals[n] for n in ("runs", "failed", "steps", "steps_failed", "rows_written")] == [
        62,
        1,
        3,
        1,
        200,
    ]


def test_a_called_pipeline_is_a_job_of_its_own(tmp_path):
    write(
        tmp_path / "logs" / "master.log",
        oci_start("m", 0, "master") + oci_start("m/sub", 1) + oci_task("m/sub/leaf", 2, 9),
    )
    assert [(j["runs"], j["called_by"]) for j in cli_json("jobs", "logs", "--job", "sub")] == [
        (1, "master")
    ]
    assert [run["name"] for run in cli_json("runs", "logs", "--job", "sub")] == ["sub"]
    assert {run["name"] for run in cli_json("runs", "logs", "--job", "sub", "--steps")} == {
        "sub",
        "leaf",
    }


def test_settings_name_workspaces_and_set_the_display_zone(tmp_path):
    (tmp_path / "dilog.toml").write_text(
        f'display_timezone = "Asia/Tokyo"\nitem_parameters = ["p"]\n'
        f'[workspaces."{WORKSPACE}"]\nname = "sales"\nenvironment = "prod"\n'
    )
    shown = cli(
        "runs", "logs", "--environment", "prod", "--workspace", "sales", "--item", "1"
    ).stdout
    assert all(text in shown for text in ("Started (Asia/Tokyo)", "2026-03-03 11:00:00", "billing"))


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        ("stor = 1", [], "'stor' is not a setting"),
        ("store = ", [], "line 1"),
        ("", ["--since", "soon"], "'soon' is not a time"),
        ("", ["--status", "ok"], "Choose from unknown, queued"),
        ("", ["--timezone", "Mars"], "'Mars' is not a time zone"),
    ],
)
def test_a_mistake_gives_one_line_and_exit_code_2(tmp_path, settings, options, words):
    (tmp_path / "dilog.toml").write_text(settings + "\n")
    result = cli("runs", "logs", *options)
    assert (result.exit_code, result.stderr.count("\n"), words in result.stderr) == (2, 1, True)


def test_lost_input_gives_the_rest_and_exit_code_3(tmp_path):
    with (tmp_path / "logs" / "adf.json").open("a") as file:
        file.write('{"time": \n')
    result = cli("runs", "logs", "--format", "json")
    assert (result.exit_code, len(json.loads(result.stdout))) == (3, 62)
    assert "adf.json:61: " in result.stderr
    assert [problem["line"] for problem in cli_json("problems", "logs")] == [61]
    assert not (tmp_path / ".dilog").exists()


def test_help_imports_no_heavy_library():
    code = "import sys, dilog.cli; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert not {"polars", "numpy", "pyarrow", "streamlit", "altair", "fsspec"} & set(
        modules.split()
    )


@pytest.mark.parametrize(
    "command",
    [
        "runs",
        "jobs",
        "summary",
        "failures",
        "drift",
        "timeliness",
        "completeness",
        "consumption",
        "trouble",
    ],
)
def test_runs_without_times_are_answered_with_a_warning(tmp_path, command):
    (tmp_path / "t.csv").write_text("run_id,job,status,error\n1,a,failed,disk 1 is full\n2,a,ok,\n")
    result = cli(command, "t.csv", "--format", "json")
    assert (result.exit_code, "the runs have no times" in result.stderr) == (0, True)
    assert json.loads(result.stdout) or command in ("timeliness", "completeness", "trouble")
