"""Failures, Drift, Timeliness, Completeness and Consumption, on the demo."""


def assert_views_show(demo, views):
    for view, text in views.items():
        demo.click(demo.main.get_by_role("radio", name=view))
        assert text in demo.text


def test_a_cause_leads_to_its_failures_and_on_to_the_failed_step(demo):
    demo.open("failures")
    assert "still failing" in demo.text
    dots = demo.main.locator(".role-mark.mark-symbol path").all()
    places = [dot.bounding_box()["x"] for dot in dots]
    assert max(places) - min(places) > 300
    demo.click("invalid identifier")
    assert "cause=" in demo.page.url
    assert "BIN_LOCATION" in demo.text
    demo.click("merge-stock-levels")
    assert "/run?" in demo.page.url
    assert "ORA-00904" in demo.text


def test_each_view_shows_its_story(demo):
    demo.open("failures")
    views = {
        "Each failure": "fixed by a retry",
        "Breakdown": "pl_crm_accounts",
        "Outcomes": "fixed by a rerun",
        "Bursts": "No listener",
        "Hidden trouble": "succeeded over a failed step",
    }
    assert_views_show(demo, views)


def test_consumption_can_be_regrouped_from_the_address(demo):
    demo.open("consumption?by=system&measure=bytes_read&per=week&count=steps&tz=Asia/Tokyo")
    assert "By system" in demo.text
    assert "Billed core hours" in demo.text
    assert "steps at once" in demo.text
    assert demo.main.get_by_test_id("stVegaLiteChart").count() == 3


def test_the_drift_page_leads_from_the_list_to_the_cause(demo):
    demo.open("drift").click("load-sales")
    for words in ("slowed for the same data", "most of it in load-fact-sales", "BATCH_SIZE"):
        assert words in demo.text


def test_a_missed_night_leads_to_its_job_and_its_schedule(demo):
    demo.open("timeliness")
    assert "1 job missed a run in this period: load-exchange-rates" in demo.text
    views = {
        "Tables": "stage.shipments",
        "Breaches": "Had not succeeded by its deadline, Sat 14 Mar 06:00 UTC",
        "Late and missed": "missed",
    }
    assert_views_show(demo, views)
    demo.click("load-exchange-rates")
    assert "daily at 04:15" in demo.text


def test_completeness_names_the_missing_table_and_charts_the_chosen_asset(demo):
    demo.open("completeness")
    assert "missing" in demo.main.locator("tr", has_text="stage.shipments").first.inner_text()
    assert "Loaded no rows" in demo.text
    demo.click("extract-stock")
    assert "load-inventory · extract-stock" in demo.text
