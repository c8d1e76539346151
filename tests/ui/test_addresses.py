"""Whatever an address holds, its page answers in plain words."""

from html import escape
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dilog.ui.frame import PAGES
from tests.ui.wire import markup_from

FAILED = "Something went wrong"
EDGES = ["0001-01-01", "0001-01-01T00:00", "9999-12-30", "9999-12-31T23:59:59.999999", "999999999y"]
TIMES = st.sampled_from([*EDGES, "all", "0s", "7d", "2026-03-08T02:30"])
ODD = st.sampled_from(["\0", "²", "-", "9" * 30, "(.*", "\\", "-parameters", "-job"]) | st.text()
NAMES = ["job", "status", "q", "page", "sort", "view", "name", "id", "cause", "asset", "min"]
QUERIES = st.fixed_dictionaries(
    {"since": TIMES, "tz": st.sampled_from(["Pacific/Kiritimati", "America/Los_Angeles", "../x"])},
    optional={"until": TIMES, "to": TIMES},
)


@pytest.fixture(scope="module")
def markup(demo_url):
    with markup_from(demo_url) as ask:
        yield ask


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("jobs", "load-sales"),
        ("run?id=nope", "No run has the id 'nope'"),
        ("job", "No job is chosen"),
        ("job?name=nope", "There is no job named nope"),
        ("job?name=load-sales", "2 jobs have this name"),
        ("runs?since=soon", "'soon' is not a time"),
        ("runs?min=long&page=x&sort=nope&tz=Mars", "'long' is not a length of time"),
        ("runs?until=0001-01-01T00:00", "No runs match"),
        ("logs?since=0001-01-01", "newest first"),
        ("timeline?to=0001-01-01", "Nothing ran in this window"),
        ("timeline?to=9999-12-31", "Nothing ran in this window"),
        pytest.param("runs?q=" + "k" * 100_000, "up to 1,000 characters", id="long search"),
    ],
)
def test_a_typed_address_gets_its_page_or_a_plain_message(markup, address, message):
    page = markup(address)
    assert escape(message) in page
    assert FAILED not in page


@given(
    st.sampled_from(list(PAGES)), QUERIES, st.dictionaries(st.sampled_from(NAMES), ODD, max_size=2)
)
def test_no_address_breaks_a_page(markup, name, times, others):
    page = markup(f"{name.removeprefix('overview')}?{urlencode(times | others)}")
    assert 'aria-label="Menu"' in page
    assert FAILED not in page
