"""The questions that people bring, answered on the demo with clicks alone."""

import csv
import io
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from dilog.demo import STORIES
from dilog.ui.frame import PAGES
from tests.ui.browser import DEMO_END


def story(kind):
    return next(story for story in STORIES if story.kind == kind)


def finding(visitor, *words):
    found = visitor.main.locator(".finding a")
    for word in words:
        found = found.filter(has_text=word)
    return found.first


def query(visitor):
    return parse_qs(urlsplit(visitor.page.url).query)


def test_why_last_nights_load_failed(demo):
    failing = story("still_failing")
    demo.open().click(finding(demo, failing.job))
    assert f"at the step {failing.step}" in demo.text
    assert failing.error.splitlines()[0] in demo.text
    chart = demo.main.get_by_test_id("stVegaLiteChart").first
    verdicts = chart.locator(".role-mark.mark-symbol path").evaluate_all(
        "marks => marks.map(mark => [mark.__data__.datum.name, mark.__data__.datum.verdict])"
    )
    assert dict(verdicts)[failing.step] == "failed"
    demo.click(failing.step)
    assert "Log lines of this step" in demo.text
    assert "ORA-00904" in demo.main.locator("table").last.inner_text()
    assert "ORA-00904" in demo.click("failures with this cause").main.locator("h1").inner_text()


def test_which_step_made_a_job_slower_and_since_when(demo):
    slower = story("slower")
    demo.open().click(finding(demo, slower.job, "slower"))
    assert demo.main.locator("h1").inner_text() == slower.job
    assert demo.main.locator("tr.marked").first.inner_text().startswith(slower.step)
    told = demo.text.partition("Drift")[2]
    day = DEMO_END - timedelta(days=slower.days_ago)
    assert slower.step in told
    assert f"since {day.day} {day:%b %Y}" in told
    assert "slower" in finding(demo, slower.step).inner_text()


def test_what_did_not_run(demo):
    job = story("missed").job
    demo.open().menu("Timeliness")
    assert job in demo.main.locator(".lead").inner_text()
    demo.click(demo.main.locator(".figure", has_text="Missed runs").get_by_role("link"))
    expect(demo.main.locator("tr", has_text=job).filter(has_text="missed").first).to_be_visible()
    demo.menu("Overview").click(finding(demo, job, "missed"))
    assert demo.main.locator("h1").inner_text() == job
    assert "missed" in demo.text


def test_a_cell_of_the_grid_opens_its_run_and_a_name_its_job(demo):
    grid = demo.open().main.get_by_test_id("stVegaLiteChart").last
    demo.click(grid.locator(".mark-text text", has_text="✕").first)
    assert "failed" in demo.main.locator("h1").inner_text()
    with demo.redrawing():
        demo.page.go_back()
    demo.click(grid.locator(".mark-text text", has_text="load-usage"))
    assert demo.main.locator("h1").inner_text() == "load-usage"


def test_a_bar_opens_the_runs_that_it_counts(demo):
    bars = demo.open().main.get_by_test_id("stVegaLiteChart").first.locator(".mark-rect path")
    counted = bars.nth(3).evaluate("mark => mark.__data__.datum.tip_runs")
    demo.click(bars.nth(3))
    assert demo.main.locator(".lead strong").inner_text().split()[0] == counted


def test_filters_and_zone_carry_across_pages_and_into_a_pasted_link(demo, visit, demo_url):
    demo.open("?tz=Asia/Tokyo")
    demo.main.get_by_role("combobox", name="Period").click()
    demo.click(demo.page.get_by_role("option", name="Last 7 days"))
    demo.main.get_by_role("combobox", name="System").click()
    demo.click(demo.page.get_by_role("option", name="adf"))
    demo.page.keyboard.press("Escape")
    demo.menu("Failures").menu("Runs").click(demo.main.locator("th a", has_text="Duration"))
    chosen = {"tz": ["Asia/Tokyo"], "since": ["7d"], "system": ["adf"], "sort": ["-duration_s"]}
    assert query(demo) == chosen
    rows = demo.main.locator("table").inner_text()
    assert "Started (Tokyo)" in rows
    assert "load-sales" not in rows
    colleague = visit(demo_url).open(demo.page.url.removeprefix(demo_url))
    assert colleague.main.locator("table").inner_text() == rows


def test_a_facet_narrows_the_list_and_the_download_has_every_match(demo):
    demo.open("runs?since=all&system=adf")
    chip = demo.main.locator(".chips a", has_text="succeeded")
    promised = int(chip.inner_text().split()[-1].replace(",", ""))
    demo.click(chip)
    assert f"1 to 25 of {promised:,}" in demo.text
    expect(demo.main.locator(".chips a", has_text="failed")).to_be_visible()
    with demo.page.expect_download() as download:
        demo.main.get_by_role("button", name="CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8"))))
    assert len(rows) == promised
    assert {(row["system"], row["status"]) for row in rows} == {("adf", "succeeded")}


def test_a_log_line_that_was_searched_for_leads_to_its_run(demo):
    search = demo.open("logs").main.get_by_role("textbox", name="Search")
    search.fill("bin_location")
    with demo.redrawing():
        search.press("Enter")
    demo.click(demo.main.locator("td a").first)
    assert story("still_failing").job in demo.main.locator("h1").inner_text()


def test_back_undoes_a_filter(demo):
    everything = demo.open("runs").main.locator(".lead").inner_text()
    demo.click(demo.main.get_by_text("Include steps"))
    assert "runs and steps" in demo.text
    with demo.redrawing():
        demo.page.go_back()
    assert demo.main.locator(".lead").inner_text() == everything


def test_the_timeline_steps_back_a_window(demo):
    newest = demo.open("timeline").main.locator(".lead").inner_text()
    start = newest.partition("between ")[2].partition(" and ")[0]
    assert f"and {start}" in demo.click("Earlier").main.locator(".lead").inner_text()


def test_a_filter_that_matches_nothing_offers_a_way_out_on_every_page(demo):
    demo.open("?job=no-such-job")
    for name in (name for name, place in PAGES.items() if "job" in place.filters):
        demo.menu(name.capitalize())
        assert demo.main.locator(".empty a").count(), name
    demo.menu("Runs").click("Clear the filters")
    assert "1 to 25 of" in demo.text


def test_the_keyboard_reaches_what_shows_only_under_the_mouse(demo):
    demo.open("lineage")
    for name in ("Collapse sidebar", "Fullscreen"):
        button = demo.page.locator(f"button[aria-label^='{name}']").first
        button.focus()
        demo.page.keyboard.press("Shift+Tab")
        demo.page.keyboard.press("Tab")
        expect(button).to_be_focused()
        demo.page.wait_for_function(
            "document.activeElement.checkVisibility({opacityProperty: true})"
        )
