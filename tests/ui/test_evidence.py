"""A finding's link lands on its evidence, and the Failures page tells all that did not go well."""

from pathlib import Path

from playwright.sync_api import expect

import dilog
from dilog import Settings, Upload
from dilog.history.evidence import evidence

ID = "0a686fba-4696-511e-b139-bab1a40afde1"
RUNS = f"""job,status,started_at,exit_code
old,ok,2026-03-01 02:00,0
old,failed,2026-03-02 02:00,137
cut,cancelled,2026-03-03 02:00,
odd,zzz,2026-03-03 03:00,
{ID},ok,2026-03-03 04:00,0
"""


def scanned(**settings):
    history = dilog.scan(Upload("runs.csv", RUNS.encode()), settings=Settings(settings))
    return history.at("latest")


def test_on_the_demo_links_land_on_their_evidence_whatever_the_filters(demo):
    def follow(words, address):
        demo.open(address).click(demo.main.locator(".finding a", has_text=words))

    follow("missing: stage.shipments", "?since=2026-01-05&until=2026-01-05")
    row = demo.main.locator("tr", has_text="stage.shipments").first
    assert "2026-03-17 01:" in row.inner_text()
    assert "Last loaded" in demo.text
    follow("failed together", "?since=24h&job=load-sales&findings=all")
    assert "The burst of Sat 14 Mar 2026, 02:00" in demo.text
    assert "pl_load_orders" in demo.main.locator("table").last.inner_text()
    assert "host dw.example.com port 1522" in demo.text
    follow("loaded no rows", "?since=2026-01-05&until=2026-01-05")
    assert "about 49,270 are usual" in demo.text
    assert '"BIN_LOCATION": invalid identifier' in demo.open("failures").text
    assert f'[jobs."{ID}"]' in demo.menu("Jobs").text


def test_a_period_is_a_word_or_one_day_and_a_length_is_typed_freely(demo):
    def days():
        return {time[:10] for time in demo.main.locator("td.time").all_inner_texts()}

    def choose(period):
        demo.main.get_by_role("combobox", name="Period").click()
        demo.click(demo.page.get_by_role("option", name=period))

    demo.open("runs")
    choose("Last month")
    assert max(days()) == "2026-02-28"
    choose("Yesterday")
    assert days() == {"2026-03-17"}
    choose("Dates…")
    demo.main.get_by_test_id("stDateInput").last.get_by_role("spinbutton").first.click()
    demo.page.get_by_role("button", name="March 10, 2026").click()
    demo.main.locator("h1").click()
    expect(demo.main.locator("td.time").first).to_contain_text("2026-03-10")
    assert "since=2026-03-10&until=2026-03-10" in demo.page.url
    counts = [
        demo.open(f"runs?min={least}").main.locator(".lead strong").inner_text()
        for least in ("300", "5+min", "1")
    ]
    assert counts[0] == counts[1] != counts[2]


def test_the_failures_page_tells_of_cancelled_runs_doubts_and_retired_jobs(serve, visit):
    Path("runs.csv").write_text(RUNS)
    Path("dilog.toml").write_text('[[expect]]\njob = "old"\nretired = true\n')
    me = visit(serve("runs.csv")).open("failures")
    for words in ("1 retired job never recovered", "1 run was cancelled", "Cannot judge odd"):
        assert words in me.text
    assert "is still failing" not in me.text
    assert "cut" in me.click("1 run was cancelled").main.locator("table").inner_text()
    assert "Nothing failed" not in me.open("failures?job=odd").text.partition("Causes")[0]


def test_too_few_rows_for_the_settings_lead_to_the_jobs_broken_limits():
    runs = Upload("runs.csv", b"job,status,started_at,rows_written\na,ok,2026-03-01 02:00,5\n")
    history = dilog.scan(runs, settings=Settings({"expect": [{"job": "a", "min_rows": 9}]}))
    page, query, section = evidence(history.at("latest").check().row(0, named=True))
    assert (page, query["name"], query["since"], section) == ("job", "a", "all", "#schedule")


def test_a_retired_job_is_neither_still_failing_nor_resolved():
    history = scanned()
    assert history.failures()["still_failing"].to_list() == [1]
    history.retire("old")
    assert history.failures()["still_failing"].to_list() == [0]
    assert history.outcomes().select("state", "outcome").rows() == [("retired", "retired")]
    assert history.pipelines().select("failed_pipelines", "resolved_pipelines").row(0) == (0, 0)


def test_a_failure_with_only_a_code_is_told_in_words():
    sentence = scanned().check().filter(kind="failing")["sentence"].item()
    assert sentence.endswith(": code 137, with no message.")


def test_the_settings_name_a_job_that_has_only_an_id():
    history = scanned(jobs={ID.upper(): {"name": "forecast"}})
    assert history.filter(job="forecast").runs().select("job", "name").rows() == [("forecast",) * 2]
