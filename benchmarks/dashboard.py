"""The dashboard in Chromium, on the demo and on a store of 1 million runs and 5,000 jobs.

python -m benchmarks.dashboard [opening|clicks|upload]

A time runs from the click to the drawn page, charts included.
"""

import shutil
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import dilog
from benchmarks.harness import prepared, print_table, scratch
from benchmarks.inputs import END
from benchmarks.servers import large_store, peak_mb
from dilog.ui.frame import PAGES
from tests.ui.browser import Visitor, chromium, dashboard
from tests.ui.wire import markup_from

VISITORS, REPEATS = 10, 3
UPLOADS = ((1_000, 1), (1_000_000, 50))
SIZES = ["Demo", "1 million runs"]
MENU = [name.capitalize() for name, place in PAGES.items() if place.section is not None]


def both():
    return ("--demo",), ("--store", large_store(until_now=True))


def opening(browser) -> None:
    """From starting the command, with a browser that asks as soon as it can."""
    columns = []
    for arguments in both():
        started = time.perf_counter()
        with dashboard(*arguments, folder=scratch("dashboard")) as server:
            listens, visitor = time.perf_counter(), Visitor(browser, server.url)
            with visitor.redrawing():
                visitor.page.goto(server.url)
                visitor.main.locator("svg.marks .role-mark").first.wait_for(state="attached")
                charted = time.perf_counter()
            seconds = (listens - started, charted - listens, visitor.drawn_at - listens)
            alone = peak_mb(server)
            with ExitStack() as others:
                for _ in range(VISITORS - 1):
                    others.enter_context(markup_from(server.url))("runs")
                columns.append([*(f"{each:.1f} s" for each in seconds), alone, peak_mb(server)])
            visitor.context.close()
    names = [
        *("The server listens", "Then the Overview has its charts", "and its findings"),
        *("Peak memory", f"Peak memory with {VISITORS} visitors"),
    ]
    print_table(["Cold start", *SIZES], list(zip(names, *columns, strict=True)))


def tour(visitor: Visitor) -> dict[str, float]:
    """Seconds for each step of one walk, which starts and ends on the Overview."""
    seconds, main = {}, visitor.main

    def timed(name: str, target, act=lambda target: target.click()) -> None:
        target.hover()
        with visitor.redrawing():
            started = time.perf_counter()
            act(target)
        seconds[name] = visitor.drawn_at - started

    def open_page(name: str) -> None:
        timed(name, visitor.sidebar_menu.get_by_role("link", name=name, exact=True))

    def choose_period(name: str, period: str) -> None:
        main.get_by_role("combobox", name="Period").click()
        timed(name, visitor.page.get_by_role("option", name=period))

    for name in MENU[1:]:
        open_page(name)
        if name == "Failures":
            timed("One cause", main.locator("td a").first)
        if name == "Sources" and (undo := main.get_by_role("link", name="Undo load")).count():
            timed("Sources: the preview of an undo", undo.first)
            visitor.click(visitor.page.get_by_role("button", name="Cancel"))
    open_page("Overview")
    choose_period("Overview: all time", "All time")
    visitor.menu("Runs")
    timed("Runs, all time: sort by duration", main.locator("th a", has_text="Duration"))
    timed("Runs, all time: next page", main.locator(".pager a", has_text="Next"))
    search = main.get_by_role("textbox", name="Search")
    search.fill("ORA-")
    timed("Runs, all time: search", search, lambda target: target.press("Enter"))
    timed("Runs, all time: choose a facet", main.locator(".chips a", has_text="failed").first)
    choose_period("Runs: last 30 days", "Last 30 days")
    timed("One run", main.locator("td a").first)
    timed("One job", main.locator("h1 a"))
    visitor.menu("Overview")
    return seconds


def medians(walks: list[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.median(walk[name] for walk in walks) for name in walks[0]}


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.2f} s"


def clicks(browser) -> None:
    folder, (demo, store) = scratch("dashboard"), both()
    with dashboard(*demo, folder=folder) as small, dashboard(*store, folder=folder) as large:
        visitors = [Visitor(browser, server.url).open() for server in (small, large)]
        # In turns, so that whatever else the machine does falls on both.
        (_, first), *later = [[*map(tour, visitors)] for _ in range(1 + REPEATS)]
        columns = (*map(medians, zip(*later, strict=True)), first)
        rows = [[name, *(_seconds(column.get(name)) for column in columns)] for name in first]
        rows.append(["Peak memory", peak_mb(small), peak_mb(large), ""])
    print_table(["Click", *SIZES, "First time"], rows)


def upload(browser) -> None:
    rows = []
    for lines, files in UPLOADS:

        def write(folder: Path, lines=lines, files=files) -> None:
            logs = dilog.demo.write_oci_logs(folder / "logs", lines, files, end=END)
            shutil.make_archive(str(logs), "zip", logs / "oci")
            shutil.rmtree(logs)

        archive = prepared(f"upload-{lines}-{files}", write) / "logs.zip"
        with dashboard(folder=scratch("dashboard")) as server:
            visitor, seconds = Visitor(browser, server.url).open("sources"), []
            started = time.perf_counter()
            seconds.append(visitor.drop(archive).drawn_at - started)
            started = time.perf_counter()
            visitor.click(visitor.main.get_by_role("button", name="Save to the store"))
            seconds.append(visitor.drawn_at - started)
            assert "Saved to the store" in visitor.text
            name = f"{lines:,} OCI lines, {archive.stat().st_size / 1e6:.1f} MB"
            rows.append([name, *(f"{each:.1f} s" for each in seconds), peak_mb(server)])
    print_table(["A dropped zip", "Shown after", "Saved in", "Peak memory"], rows)


def main() -> None:
    parts = {"opening": opening, "clicks": clicks, "upload": upload}
    for name in sys.argv[1:] or parts:
        with chromium() as browser:
            parts[name](browser)


if __name__ == "__main__":
    main()
