"""The Run, Job, Timeline, Logs and Drift pages, on files that once misled and on the demo."""

import re

from tests.support import ROOT

CASES = (
    *("clock_change.csv", "twins.csv", "many_parameters.csv", "steps.csv.gz"),
    *("execution.jsonl", "execution_log.jsonl"),
)
BARS = """marks => marks.filter(mark => mark.__data__.datum.job).map(mark => {
  const {x, x2, datum} = mark.__data__;
  return [datum.job, [x, x2]];
})"""


def bars(visitor):
    return dict(visitor.main.locator(".role-mark.mark-rect path").evaluate_all(BARS))


def other_runs(visitor):
    """Open the list. Scrolling closes it, so that must be over first."""
    box = visitor.main.get_by_role("combobox", name="Compare with")
    box.scroll_into_view_if_needed()
    box.hover()
    box.click()
    return box


def compare_with(visitor, typed):
    box = other_runs(visitor)
    box.fill(typed)
    with visitor.redrawing():
        box.press("Enter")


def test_the_cases_files_on_their_pages(serve, visit):
    url = serve(*(ROOT / "tests" / "cases" / name for name in CASES))
    visitor = visit(url, timezone_id="America/New_York").open("run?id=d3&tz=Europe/London")
    assert visitor.main.get_by_role("combobox", name="Time zone").is_visible()
    assert "01:50:00 BST" in visitor.text
    assert "01:05:00 GMT" in visitor.text
    drawn = bars(visitor.click("What else ran then"))
    zero, hour = drawn["d-hour"][0], drawn["d-hour"][1] - drawn["d-hour"][0]
    minutes = {job: [round(30 + 60 * (x - zero) / hour) for x in xs] for job, xs in drawn.items()}
    true = {"a-first": [10, 40], "b-second": [70, 100], "c-across": [50, 65], "d-hour": [30, 90]}
    assert true.items() <= minutes.items()
    labels = visitor.main.locator(".role-axis-label text").all_text_contents()
    assert {"01:30 BST", "01:30 GMT"} <= set(labels)

    visitor.open("run?id=l1&job=long-one").click("What else ran then")
    assert [*bars(visitor)] == ["long-one", "early-neighbour", "late-neighbour"]
    assert "The shaded time is that of the run of long-one" in visitor.text
    visitor.page.set_viewport_size({"width": 390, "height": 800})
    start, end = bars(visitor.open(visitor.page.url.removeprefix(url)))["long-one"]
    assert end - start > 150
    visitor.page.set_viewport_size({"width": 1280, "height": 900})

    visitor.open("logs?level=error")
    assert "disk full" in visitor.text
    visitor.click(visitor.main.locator("tr", has_text="orphan").get_by_role("link").first)
    assert "A run that is not loaded" in visitor.text
    assert "E4711 orphan" in visitor.text

    for page in ("job?name=twin&tool=table", "drift?name=twin&tool=table"):
        assert "Stable at about" in visitor.open(page).text
    assert "Stable at about" not in visitor.open("job?name=twin&tool=table&in=prod").text

    visitor.open("drift?name=masked&tz=Pacific/Honolulu&job=masked")
    assert set(re.findall(r"\d+ Oct 2026", visitor.text)) == {"4 Oct 2026"}

    compare_with(visitor.open("run?id=p19"), "p18")
    assert "What differs: parameter threads: 1 against 8." in visitor.text
    compare_with(visitor.open("run?id=121"), "1@prod/masked")
    assert "Against masked, " in visitor.text
    other_runs(visitor)
    visitor.click(visitor.page.get_by_role("option").nth(1))
    assert "Against hourly, " in visitor.text
    visitor.click(visitor.main.locator("p", has_text="Against hourly").get_by_role("link"))
    assert visitor.main.locator("h1").inner_text().startswith("hourly")


def test_the_demo_leads_to_its_evidence(demo):
    demo.open("runs?q=load-sales+prod+BATCH_SIZE+succeeded")
    demo.click(demo.main.locator("td a").first)
    assert "RUNNING" not in demo.main.locator("dl").first.inner_text()
    assert "Not unusual" not in demo.text
    demo.click("Compare with a run from before it slowed")
    assert "What differs: parameter BATCH_SIZE in load-fact-sales: 500 against 10000" in demo.text
    assert "SYS.TASK" not in demo.main.locator("table", has_text="Differences").inner_text()

    demo.open("job?name=pl_build_dimensions").click("The last run")
    assert demo.main.locator("h1").inner_text().startswith("pl_build_dimensions")
    assert "called by pl_master_nightly" in demo.text
    other_runs(demo)
    demo.click(demo.page.get_by_role("option").first)
    assert "Against pl_build_dimensions, " in demo.text

    demo.open("logs?q=2200&system=adf&level=error&since=all")
    assert demo.main.locator("tr", has_text="error 2200").count() == 17
