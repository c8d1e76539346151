"""The dashboard in Chromium, on a store of 1 million runs and 5,000 jobs beside the demo.

A time runs from the click to the drawn page, charts included. Linux only, for the memory figures.
"""

import re
import statistics
import time
from pathlib import Path

import polars as pl

from benchmarks.harness import prepared, print_table, scratch
from benchmarks.inputs import large_observations
from dilog.model.schema import LINES, complete
from dilog.store.writer import writing
from tests.ui.browser import Visitor, chromium, dashboard

RUNS, JOBS, VISITORS, REPEATS = 1_000_000, 5_000, 10, 3
PAGES = [
    *("Runs", "Jobs", "Timeline", "Logs", "Failures", "Drift", "Timeliness", "Completeness"),
    *("Consumption", "Sources", "Overview"),
]


def large_store() -> Path:
    """The runs of `large_observations`, each with a log line."""

    def write(folder: Path) -> None:
        observed = large_observations(RUNS, JOBS)
        lines = observed.lazy().select(
            "system",
            "scope",
            "run_id",
            time="ended_at",
            level=pl.when(pl.col("status") == "failed")
            .then(pl.lit("ERROR"))
            .otherwise(pl.lit("INFO")),
            message=pl.concat_str(
                "name", "status", "error_message", separator=" ", ignore_nulls=True
            ),
        )
        with writing(folder, create=True) as writer:
            chunk = pl.lit(writer.new_id(), pl.Int64)
            writer.append("observations", observed.with_columns(chunk=chunk))
            writer.append("lines", complete(lines, LINES).with_columns(chunk=chunk).collect())
            writer.commit()

    return prepared(f"dashboard-store-{RUNS}-{JOBS}", write)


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

    for name in PAGES:
        open_page(name)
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


def memory_mb(server) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1000


def medians(walks: list[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.median(walk[name] for walk in walks) for name in walks[0]}


def main() -> None:
    store, folder = large_store(), scratch("dashboard")
    with (
        chromium() as browser,
        dashboard("--demo", folder=folder) as small,
        dashboard("--store", store, folder=folder) as server,
    ):
        of_demo = Visitor(browser, small.url).open()
        started = time.perf_counter()
        of_store = Visitor(browser, server.url).open()
        opening = of_store.drawn_at - started
        # In turns, so that whatever else the machine does falls on both.
        (_, first), *later = [(tour(of_demo), tour(of_store)) for _ in range(1 + REPEATS)]
        demo, large = map(medians, zip(*later, strict=True))
        alone = memory_mb(server)
        for _ in range(VISITORS - 1):
            Visitor(browser, server.url).open().menu("Runs")
        together = memory_mb(server)
    print_table(
        ["Click", "Demo", "1 million runs", "Ratio", "First time"],
        [
            [
                name,
                f"{usual:.2f} s",
                f"{large[name]:.2f} s",
                f"{large[name] / usual:.1f}",
                f"{first[name]:.2f} s",
            ]
            for name, usual in demo.items()
        ],
    )
    print_table(
        ["On 1 million runs", ""],
        [
            ["First page of a cold server", f"{opening:.1f} s"],
            ["Server memory, one visitor", f"{alone:,.0f} MB"],
            [f"Server memory, {VISITORS} visitors", f"{together:,.0f} MB"],
        ],
    )


if __name__ == "__main__":
    main()
