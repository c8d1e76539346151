"""The Timeliness and Consumption pages: stopped jobs, stale tables, promises and money."""

from dilog import charts
from dilog.wording.words import label
from tests.schedules import DAY, HOUR, NOW, run, runs, starts, watched
from tests.support import ROOT

CASES = ROOT / "tests" / "cases"


def test_the_page_tells_of_stopped_jobs_their_tables_and_missed_deadlines(serve, visit, tmp_path):
    (tmp_path / "dilog.toml").write_text('[[expect]]\njob = "sales_daily"\ndeadline = "06:01"\n')
    page = visit(serve(CASES / "schedules.csv.gz")).open("timeliness?now=latest")
    assert "4 jobs are overdue" in page.text
    assert "1 job stopped long ago: retired_job" in page.text
    assert "1 missed deadline in this period: sales_daily" in page.text
    page.click(page.main.get_by_role("radio", name="Tables"))
    assert page.text.count("its job did not run") == 4


def test_promises_and_money_are_shown_in_the_chosen_zone(serve, visit, tmp_path):
    (tmp_path / "dilog.toml").write_text('[[expect]]\njob = "finance_mart"\ndeadline = "05:50"\n')
    page = visit(serve(CASES / "chain.csv")).open("timeliness?now=latest&tz=Asia/Tokyo")
    assert "0 of 1 promise met" in page.text
    assert "daily at 13:30" in page.text
    assert "Had not succeeded" in page.click("Each breach and its cause").text

    page.open("consumption?now=latest&by=trigger&job=build_fact&since=2026-11-01&until=2026-11-02")
    assert "They cost 4.92 USD" in page.text
    assert "(none)" in page.text
    with page.page.expect_download() as download:
        page.main.get_by_role("button", name="CSV").first.click()
    name = "cost-by-trigger_build_fact_2026-11-01_to_2026-11-02.csv"
    assert download.value.suggested_filename == name


def test_a_monthly_job_does_not_stretch_the_chart_into_the_future():
    monthly = runs("monthly", starts(days=200, on=lambda day: day.day == 10))
    expected = watched([*monthly, *runs("daily", starts())]).filter(since="14d").expected_runs()
    assert expected["due_at"].max() > NOW + 20 * DAY
    assert charts.punctuality(expected).layer[0].data["at"].max() == NOW + 14 * HOUR


def test_the_box_plot_names_median_and_average_and_a_unit_is_said_once():
    rows = [run("job", NOW - n * DAY, minutes) for n, minutes in enumerate((2, 3, 10), 1)]
    assert "median 3m 00s, average 5m 00s" in charts.step_time(watched(rows).step_time()).to_json()
    billed = watched([run("job", NOW - DAY, billing_units=2.0, billing_unit="GB billed")])
    assert "GB billed" in map(label, billed.consumption().columns)
