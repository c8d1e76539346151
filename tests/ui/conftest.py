"""Browser fixtures. A test of a page on the demo starts with `demo.open("drift")`."""

from contextlib import ExitStack

import pytest

from tests.support import missing
from tests.ui.browser import FIX_THE_DEMO, Visitor, chromium, chromium_path, dashboard


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test can start an event loop."""
    if not chromium_path():
        missing("chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def demo_url(tmp_path_factory):
    program = ("-c", f"{FIX_THE_DEMO}; import dilog.__main__")
    with dashboard("--demo", folder=tmp_path_factory.mktemp("demo"), program=program) as server:
        yield server.url


@pytest.fixture
def visit(browser):
    """Makes a Visitor of a URL. The test fails if any of them requests an outside address."""
    visitors = []

    def make(url, **options):
        visitors.append(Visitor(browser, url, **options))
        return visitors[-1]

    yield make
    for visitor in visitors:
        visitor.context.close()
    assert [url for visitor in visitors for url in visitor.outside_requests] == []


@pytest.fixture
def demo(visit, demo_url):
    """A visitor of the demo server that all tests share."""
    return visit(demo_url)


@pytest.fixture
def serve(browser, tmp_path):
    """Starts `dilog ui` with these arguments in the test's folder, and gives its URL."""
    with ExitStack() as servers:
        yield (
            lambda *arguments, **environment: (
                servers.enter_context(dashboard(*arguments, folder=tmp_path, **environment)).url
            )
        )
