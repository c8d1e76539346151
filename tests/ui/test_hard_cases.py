"""Every page on logs that are awkward: hostile text, one run, 2,000 steps, no measures."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from dilog.ui.frame import PAGES
from tests.ui import adf_logs
from tests.ui.browser import dashboard

# The address is on loopback, so nothing could leave the machine even if a test failed.
OUTSIDE = "http://localhost:9"
HOSTILE = f"=*a* `b` $c$ (.*[ '\"\\ :red[d] ![e]({OUTSIDE}) <img src={OUTSIDE}><b>f</b> {{{{g}}}}"
JOB, STEP, ERROR = (f"{HOSTILE} {what}" for what in ("job", "step", "error"))
MENU = [name.capitalize() for name, place in PAGES.items() if place.section is not None]
RAW_NAME = re.compile(r"\b[a-z]+(?:_[a-z]+)*_(?:s|at|id|pct|rate)\b|\b(?:None|nan|null)\b")


@pytest.fixture(scope="module")
def hostile_logs(tmp_path_factory):
    """A job that got slower, missed a night, loaded nothing and now fails."""
    runs = (
        adf_logs.run(
            JOB,
            day,
            steps=[("first", 30), (STEP, (100 if day < 30 else 400) + day % 3)],
            error=ERROR if day > 48 else None,
            rows=0 if day == 48 else 1000,
            text=HOSTILE,
        )
        for day in range(51)
        if day != 47
    )
    return adf_logs.write(tmp_path_factory.mktemp("hostile") / "![a](b) `c` $d$ &amp;.json", *runs)


@pytest.fixture(scope="module")
def hostile_url(hostile_logs):
    with dashboard(hostile_logs, folder=hostile_logs.parent) as server:
        yield server.url


def assert_tidy(visitor):
    assert not RAW_NAME.findall(visitor.text), visitor.page.url
    assert visitor.main.evaluate("main => main.scrollWidth <= main.clientWidth"), visitor.page.url


@pytest.mark.parametrize("name", PAGES)
def test_a_direct_link_shows_the_page_with_log_text_as_text(name, visit, hostile_logs, hostile_url):
    path = {
        "overview": "",
        "run": "run?" + urlencode({"id": f"run-{len(JOB)}-50-1"}),
        "job": "job?" + urlencode({"name": JOB}),
        "runs": "runs?" + urlencode({"q": HOSTILE, "job": JOB, "steps": 1}),
        "logs": "logs?" + urlencode({"q": "(.*[ <img"}),
        "failures": "failures?view=each",
        "sources": "sources?files_page=1",
    }.get(name, name)
    visitor = visit(hostile_url).open(path)
    assert visitor.sidebar_menu.is_visible()
    shown = visitor.main.text_content()
    expected = {"sources": hostile_logs.name, "run": ERROR, "logs": ERROR, "timeline": JOB[:40]}
    assert expected.get(name, JOB) in shown
    assert not visitor.main.locator(f"img, b, em, .katex, a[href*='{OUTSIDE}']").count()
    assert_tidy(visitor)
    if name == "overview":
        visitor.main.locator(".mark-text text", has_text="✕").last.hover()
        expect(visitor.page.locator("#vg-tooltip-element")).to_contain_text(JOB)
    if name == "runs":
        with visitor.page.expect_download() as download:
            visitor.main.get_by_role("button", name="CSV").click()
        text = download.value.path().read_text(encoding="utf-8")
        assert "\"'=*a*" in text
        assert '"=*a*' not in text.replace('""=*a*', "")


@pytest.mark.parametrize("path", ["jobs", "run?" + urlencode({"id": f"run-{len(JOB)}-50"})])
def test_the_first_visit_to_a_cold_server_may_be_a_direct_link(path, serve, visit, hostile_logs):
    visitor = visit(serve(hostile_logs)).open(path)
    assert visitor.sidebar_menu.is_visible()
    assert JOB in visitor.main.text_content()


def test_one_run_with_a_long_name_and_no_measures_looks_deliberate(demo, tmp_path):
    name = "load_" + "very_long_name" * 20
    records = adf_logs.run(name, steps=[])
    del records[0]["start"], records[0]["end"]
    demo.open("sources").drop(adf_logs.write(tmp_path / "one.json", records))
    for page in MENU:
        assert_tidy(demo.menu(page))
    assert_tidy(demo.menu("Jobs").click(name))
    assert_tidy(demo.click("The last run"))
    assert name in demo.main.locator("h1").inner_text()


def test_a_run_of_2000_steps_opens_at_the_step_that_failed(demo, tmp_path):
    steps = [(f"copy {number}", 5) for number in range(2000)]
    logs = adf_logs.write(tmp_path / "wide.json", adf_logs.run("wide", steps=steps, error="Boom"))
    demo.open("sources").drop(logs).click("See their 1 run").click("Boom")
    assert "1,951 to 2,000 of 2,000" in demo.text
    assert demo.main.locator("tr.marked").inner_text().startswith("copy 1999")
    assert demo.main.locator(".mark-rect path").count() < 100
    studio = demo.main.get_by_role("link", name="ADF Studio").get_attribute("href")
    assert studio.startswith(
        "https://adf.azure.com/en/monitoring/pipelineruns/run-4-0?factory=%2Fsub"
    )
    assert_tidy(demo)


def test_runs_that_share_an_id_each_open_their_own_page(demo, tmp_path):
    (tmp_path / "runs.csv").write_text(
        "job,run_id,status,started_at,ended_at\n"
        "orders,nightly,succeeded,2026-03-02T02:00:00Z,2026-03-02T02:05:00Z\n"
        "stock,nightly,failed,2026-03-02T03:00:00Z,2026-03-02T03:05:00Z\n"
    )
    demo.open("sources").drop(tmp_path / "runs.csv").menu("Overview").click("stock failed")
    assert demo.main.locator("h1").inner_text().startswith("stock")
    demo.menu("Runs").click("2026-03-02 02:00:00")
    assert demo.main.locator("h1").inner_text().startswith("orders")
