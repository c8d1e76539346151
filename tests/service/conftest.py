import pytest

from tests.service.server import client_of


@pytest.fixture
def api():
    """A client of the API over the test's own, empty store."""
    return client_of()
