"""Real dbt on DuckDB runs tests/dbt_project, and goes wrong in each of its ways."""

import json
import shutil
from pathlib import Path

import pytest

import dilog
from dilog.actions import recording
from tests.support import ROOT, cli, missing

BUILD = {
    "raw_orders": "success",
    "orders": "success",
    "parcels": "success",
    "revenue": "error",
    "best_sellers": "skipped",
    "weekly_sales": "skipped",
    "not_null_orders_email": "warn",
    "unique_customers_id": "fail",
}


@pytest.mark.programs
def test_a_project_reads_alike_from_dilog_run_from_its_folder_and_from_both(monkeypatch, tmp_path):
    if not shutil.which("dbt"):
        missing("dbt with dbt-duckdb")
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/dbt_project", tmp_path / "checkout"))
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def dbt(line, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return recording.run(["dbt", *line.split()], None, Path(".dilog").absolute(), print)

    assert dbt("build --target prod", SHOP_COLUMN="nope", SHOP_KEY="1") == 1
    assert dilog.Store().history().check()["kind"].to_list() == ["failing", "test warning"]
    broken = dilog.Store().history()
    stale = ["shop.main.revenue", "shop.main.best_sellers", "Weekly sales"]
    for what in ("revenue", "shop build", broken.runs()["run_id"][0]):
        assert broken.impact(what).select("name", "is_stale").rows() == [(n, True) for n in stale]
    assert broken.check()["sentence"][0].endswith("2 tables and Weekly sales are stale.")
    assert "Warning: Got 2 results" in cli("runs", "--steps").stdout
    assert dbt("retry") == 0
    for history in (dilog.Store().history(), dilog.scan(".")):
        assert history.check()["kind"].to_list() == ["test warning"]
        assert not history.impact("revenue")["is_stale"].any()
        assert set(history.failures(each=True)["outcome"]) == {"fixed by a rerun"}
    assert dbt("source freshness --target prod", DBT_LOG_FORMAT_FILE="json") == 1
    behind = dilog.Store().history().impact("parcels").select("name", "cause").rows()
    assert behind == [("shop.main.parcels", "stale source")]
    Path("models/lost.sql").write_text("select * from {{ ref('gone') }}")
    assert dbt("build --target prod") == 2

    assert_story(dilog.Store().history())
    assert_story(dilog.scan("."))
    loaded = cli("load", ".")
    assert (loaded.exit_code, "skipped" in loaded.output) == (0, False)
    assert_story(dilog.Store().history())


def assert_story(history):
    assert history.problems().is_empty()
    unparsed, freshness, retry, build = runs = history.runs().to_dicts()
    assert [(run["workspace"], run["job"], run["status"]) for run in runs] == [
        ("shop/prod", "shop build", "failed"),
        ("shop/prod", "shop source freshness", "failed"),
        ("shop/prod", "shop build", "succeeded"),
        ("shop/prod", "shop build", "failed"),
    ]
    assert (retry["rerun_of"], retry["is_partial"]) == (build["run_id"], True)
    assert unparsed["error_message"].startswith("Compilation Error")
    assert history.run(unparsed["run_id"]).height == 1
    assert 0 < (unparsed["started_at"] - build["started_at"]).total_seconds() < 900
    assert freshness["failed_step"] == "erp.deliveries"

    steps = {step["name"]: step for step in history.run(build["run_id"][:8])[1:].to_dicts()}
    assert {name: step["source_status"] for name, step in steps.items()} == BUILD
    assert 'column "nope" not found' in steps["revenue"]["error_message"]
    about = {name: step["attributes"] for name, step in steps.items()}
    assert (about["orders"]["owner"], about["orders"]["tags"]) == ("sales", "core, daily")
    assert (about["revenue"]["owner"], about["revenue"]["reads"]) == ("Finance", "shop.main.orders")
    assert about["unique_customers_id"]["depends_on"] == "model.shop.orders"
    assert json.loads(about["best_sellers"]["exposures"])[0]["name"] == "Weekly sales"

    findings = dict(history.check().select("kind", "sentence").rows())
    assert set(findings) == {"failing", "stale source", "test warning"}
    told = {
        "failing": "named 'gone' which was not found",
        "stale source": "source erp.deliveries has been stale",
        "test warning": "Got 2 results",
    }
    report = history.report("markdown").replace("\\", "")
    assert all(words in findings[kind] and words in report for kind, words in told.items())
