"""Drives the dashboard in Chromium, for the tests and the benchmark."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support import free_port, wait_for_port

PATIENCE_MS = 90_000
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
# Counts the runs of the script that have ended, so that a wait cannot return before one began.
_COUNT_RUNS = """
window.scriptRuns = 0;
new MutationObserver((changes) => {
  for (const { oldValue } of changes) if (oldValue === "running") window.scriptRuns++;
}).observe(document, {
  subtree: true, attributeFilter: ["data-test-script-state"], attributeOldValue: true,
});
"""
_IS_DRAWN = """(before) => window.scriptRuns > before
  && document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")
  && [...document.querySelectorAll("[data-testid=stVegaLiteChart]")].every(
    (chart) => chart.querySelector("svg.marks, canvas"))
"""
expect.set_options(timeout=PATIENCE_MS / 3)


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def dashboard(*arguments, folder, **environment):
    """Run `dilog ui` on loopback in `folder`. Gives the process, with its `url`."""
    port = free_port()
    command = [sys.executable, "-m", "dilog", "ui", *map(str, arguments)]
    with subprocess.Popen(
        [*command, "--port", str(port), "--no-browser"],
        cwd=folder,
        env={**os.environ, **environment},
        stdout=subprocess.DEVNULL,
    ) as server:
        try:
            wait_for_port(port)
            server.url = f"http://127.0.0.1:{port}/"
            yield server
        finally:
            server.kill()


class Visitor:
    """One browser tab with cookies of its own. `page` is Playwright's; `main` the page's body."""

    def __init__(self, browser, url, **options):
        self.url = url
        # Without the server's content policy, so that a request it would stop is still seen.
        options = {"viewport": {"width": 1280, "height": 900}, "bypass_csp": True, **options}
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.add_init_script(_COUNT_RUNS)
        self.outside_requests = []
        self.context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", self._refuse)
        self.page = self.context.new_page()
        self.main = self.page.get_by_test_id("stMain")

    def _refuse(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def open(self, path=""):
        """Load a page by its address, such as `runs?status=failed`."""
        self.page.goto(self.url + path)
        self._wait(0)
        return self

    @contextmanager
    def redrawing(self):
        """Wait for the page that an action brings, and check that it did not fail."""
        before = self.page.evaluate("window.scriptRuns")
        yield
        self._wait(before)

    def _wait(self, before):
        self.page.wait_for_function(_IS_DRAWN, arg=before)
        assert "Something went wrong" not in self.text, self.page.url
        assert not self.page.get_by_test_id("stException").count(), self.page.url

    def click(self, target):
        """Click a locator, or the page's first link that has this text."""
        if isinstance(target, str):
            target = self.main.get_by_role("link", name=target).first
        with self.redrawing():
            target.click()
        return self

    def menu(self, name):
        return self.click(self.page.get_by_label("Menu").get_by_role("link", name=name))

    def drop(self, *files):
        with self.redrawing():
            self.main.locator("input[type=file]").set_input_files(files)
        return self

    @property
    def text(self):
        return self.main.inner_text()
