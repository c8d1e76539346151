"""Drives the dashboard in Chromium, for the tests and the benchmark."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.support import free_port, wait_for_port

PATIENCE_MS = 90_000
DEMO_END = datetime(2026, 3, 18, 12, tzinfo=UTC)
FIX_THE_DEMO = (
    "import functools, dilog.demo; "
    f"dilog.demo.history = functools.partial(dilog.demo.history, end='{DEMO_END}')"
)
"""Python that makes the demo the same on every day."""

_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # This replaces Playwright's list, so it repeats what calls out. The last line is Chromium's
    # own toolbar and spare process, which cost a third of a visit's CPU time.
    "--disable-features=MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled,"
    "PreconnectToSearch,LensOverlay,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PaintHolding,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
)
_IS_DRAWN = """() => document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")
  && [...document.querySelectorAll("[data-testid=stVegaLiteChart]")].every(
    (chart) => chart.querySelector("svg.marks .role-mark"))
"""
_NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
expect.set_options(timeout=PATIENCE_MS)


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def dashboard(*arguments, folder, program=("-m", "dilog"), **environment):
    """Run `dilog ui` on loopback in `folder`. Gives the process, with its `url`."""
    port = free_port()
    command = [sys.executable, *program, "ui", *map(str, arguments)]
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
        self.outside_requests = []
        self.context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", self._refuse)
        self.page = self.context.new_page()
        self.main = self.page.get_by_test_id("stMain")
        self.sidebar_menu = self.page.get_by_role("navigation", name="Menu")
        self._pages_sent = 0
        self.page.on("websocket", lambda socket: socket.on("framereceived", self._count))

    def _count(self, frame):
        """The server's word that a page is complete. A quick page never looks busy on screen."""
        message = ForwardMsg.FromString(frame)
        if message.HasField("script_finished"):
            self._pages_sent += message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY

    def _refuse(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def open(self, path=""):
        """Load a page by its address, such as `runs?status=failed`."""
        with self.redrawing():
            self.page.goto(self.url + path)
        return self

    @contextmanager
    def redrawing(self):
        """Wait for the page that an action brings, and check that it did not fail."""
        before = self._pages_sent
        yield
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while self._pages_sent == before:
            assert time.monotonic() < deadline, f"no page came for {self.page.url}"
            self.page.wait_for_timeout(10)
        self.page.evaluate(_NEXT_FRAME)
        self.page.wait_for_function(_IS_DRAWN)
        self.drawn_at = time.perf_counter()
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
        return self.click(self.sidebar_menu.get_by_role("link", name=name, exact=True))

    def drop(self, *files):
        with self.redrawing():
            self.main.locator("input[type=file]").set_input_files(files)
        return self

    @property
    def text(self):
        return self.main.inner_text()
