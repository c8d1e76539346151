import gzip
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import dilog
from dilog import demo
from dilog.demo.folder import log_files
from dilog.demo.simulation import simulate
from dilog.demo.systems import adf, oci, systems
from tests.support import cli

END = datetime(2026, 3, 18, 9, tzinfo=UTC)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return demo.write(tmp_path_factory.mktemp("demo"), end=END)


@pytest.fixture(scope="module")
def history(folder):
    return dilog.scan(folder, settings=dilog.Settings.load(folder / "dilog.toml")).at("latest")


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def oci_records(file):
    return [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]


def test_the_same_seed_and_hour_give_the_same_bytes():
    first = contents(demo.write("a", end=END, days=3))
    assert contents(demo.write("b", end=END + timedelta(minutes=59), days=3)) == first
    assert contents(demo.write("c", end=END, days=3, seed=1)) != first


def test_the_demo_ends_at_the_present_hour_by_default():
    before = datetime.now(UTC)
    assert before - timedelta(hours=3) < demo.history(days=1).now < datetime.now(UTC)


def test_the_real_readers_read_every_file_without_a_problem(folder, history):
    assert history.problems().is_empty()
    assert history.tables.files.collect()["file"].n_unique() == len(log_files(folder))
    runs = history.table.collect()
    assert set(runs["system"]) == {system.SYSTEM for system in systems().values()}
    assert runs["workspace"].str.contains("(?i)sample").all()
    assert runs["environment"].null_count() == 0
    assert END - timedelta(hours=1) < history.now < END


def runs_of(history, module):
    """Other modules write runs of the same system, in workspaces of their own."""
    is_its_own = pl.col("workspace").is_in([job.workspace.name for job in module.JOBS])
    return history.table.filter(is_its_own, system=module.SYSTEM).collect()


@pytest.mark.parametrize("system", [oci, adf])
def test_the_scanned_figures_are_the_simulated_ones(history, system):
    scanned = {row["run_id"]: row for row in runs_of(history, system).to_dicts()}
    simulated = [run for top in simulate(system.JOBS, 0, END, 90) for run in top.walk()]
    assert scanned.keys() == {run.run_id for run in simulated}
    for run in simulated:
        row = scanned[run.run_id]
        assert (row["job"], row["name"]) == (run.job.name, run.step.name)
        assert (row["workspace"], row["attempt"]) == (run.job.workspace.name, run.attempt)
        assert row["status"] == ("failed" if run.failed else "succeeded")
        assert row["is_fault"] == (run.failed and not run.children)
        assert row["started_at"] == run.started_at
        assert row["duration_s"] == pytest.approx(run.duration_s, abs=2 if run.children else 1e-6)
        if not run.children:
            assert (row["rows_written"], row["error_message"]) == (run.rows, run.error)


def test_dev_and_prod_share_job_names(history):
    jobs = history.table.filter(depth=0).group_by("job").agg(pl.col("environment").unique().sort())
    environments = dict(jobs.collect().iter_rows())
    assert environments["load-sales"] == environments["pl_load_orders"] == ["dev", "prod"]


def test_the_parallel_pipeline_has_the_size_of_a_real_one(history):
    runs = history.table.filter(job="load-usage", depth=0, status="succeeded").collect()
    assert set(runs["rows_written"]) == {418_448}
    assert 213 <= runs["duration_s"].median() <= 241
    assert 987 <= runs["work_s"].median() <= 1089
    assert runs["status_inferred"].all()


def test_adf_runs_have_triggers_phases_and_bills(history):
    runs = runs_of(history, adf).filter(status="succeeded")
    scheduled = runs.filter(pl.col("rerun_of").is_null(), depth=0)
    assert scheduled["scheduled_at"].null_count() == 0
    copies = runs.filter(kind="copy")
    assert (copies["queue_s"] + copies["transfer_s"] < copies["duration_s"]).fill_null(False).all()
    assert set(runs["billing_unit"]) == {"DIUHours", "coreHour", None}


def test_oci_objects_look_like_those_of_connector_hub(folder):
    files = sorted((folder / "oci").glob("ocid1.serviceconnector.*/*"))
    windows = [re.fullmatch(r"(\d{8}T\d{6}Z)_(\d{8}T\d{6}Z)\.0\.log\.gz", f.name) for f in files]
    assert all(windows)
    assert any(windows[n][2] > windows[n + 1][1] for n in range(len(windows) - 1))
    records = [record for file in files[:20] for record in oci_records(file)]
    assert len({record["id"] for record in records}) == len(records)
    assert 1050 < sum(len(json.dumps(record)) for record in records) / len(records) < 1250
    assert {"." in record["time"] for record in records} == {True, False}
    messages = "\n".join(record["data"]["message"] for record in records)
    for shape in (
        *("TaskRun Created", "Parameter Name= ", "SYS.STATUS = ", "- RUNNING", "Output values -->"),
        *("- BEGIN", "step validation", "on the cluster", "-TASK-RUN- Submit"),
    ):
        assert shape in messages


def test_the_command_says_that_it_wrote_samples_and_they_can_be_listed():
    written = cli("demo", "logs", "--days", 2, "--end", END.isoformat())
    assert written.exit_code == 0
    assert "sample data" in written.stdout
    assert "Sample data" in Path("logs/dilog.toml").read_text()
    listed = cli("runs", "logs")
    assert (listed.exit_code, listed.stderr.count("error")) == (0, 0)
    assert "load-sales" in listed.stdout


def test_an_earlier_demo_is_replaced_whole_and_a_store_beside_it_stays():
    demo.write("logs", end=END - timedelta(days=40), days=2)
    Path("logs/.dilog").mkdir()
    Path("logs/.dilog/manifest").write_bytes(b"mine")
    expected = contents(demo.write("fresh", end=END, days=1))
    expected[str(Path(".dilog/manifest"))] = b"mine"
    assert contents(demo.write("logs", end=END, days=1)) == expected


@pytest.mark.parametrize("name", ["notes.txt", "oci/mine.log.gz", "dilog.toml"])
@pytest.mark.parametrize("after_a_demo", [False, True])
def test_a_folder_with_a_file_of_the_user_is_refused_and_left_alone(name, after_a_demo):
    folder = demo.write("logs", end=END, days=1) if after_a_demo else Path("logs")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("a") as file:
        file.write("# mine\n")
    before = contents(folder)
    result = cli("demo", folder)
    assert result.exit_code == 2
    assert "new or empty folder" in result.stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--days", 0], "1 to 3,650 days"),
        (["--end", "soon"], "is not a time"),
        (["--end", "0001-01-01"], "between 2015 and 2199"),
        (["--files", 3], "goes with --lines"),
        (["--lines", 5, "--files", 6], "cannot fill"),
    ],
)
def test_impossible_options_are_explained_and_write_nothing(options, advice):
    result = cli("demo", "logs", *options)
    assert result.exit_code == 2
    assert advice in result.stderr
    assert not Path("logs").exists()


@pytest.mark.parametrize(("lines", "files"), [(1, 1), (40, 40), (45_000, 1), (45_000, 37)])
def test_scaled_logs_have_about_the_lines_and_exactly_the_files(lines, files):
    options = ("--lines", lines, "--files", files, "--end", END.isoformat())
    assert cli("demo", "big", *options).exit_code == 0
    sizes = [gzip.decompress(file.read_bytes()).count(b"\n") for file in log_files(Path("big"))]
    assert len(sizes) == files
    assert lines <= sum(sizes) < lines + 200
    assert min(sizes) >= lines // files


def test_scaled_logs_are_varied_and_read_without_a_problem():
    folder = demo.write_oci_logs("big", 45_000, 5, end=END, days=20)
    history = dilog.scan(folder / "oci")
    assert history.problems().is_empty()
    assert history.tables.lines.collect()["record_id"].is_unique().all()
    runs = history.table.collect()
    assert runs["workspace"].n_unique() == 4
    assert set(runs["status"]) == {"succeeded", "failed"}
    assert runs["ended_at"].max() < END
    for escaped in ("\n", '"', "\\"):
        assert runs["error_message"].str.contains(escaped, literal=True).any()
