"""What every test shares: a clean environment, and no way out to a real cloud."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.webhook import receiver

for name in [
    name for name in os.environ if name.startswith(("AWS_", "DILOG_", "AZURE_", "OCI", "GOOGLE_"))
]:
    del os.environ[name]
for name in ("COLUMNS", "NO_COLOR"):
    os.environ.pop(name, None)
    os.unsetenv(name)  # readline sets COLUMNS behind Python's back
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
    NO_GCE_CHECK="true",
    STREAMLIT_BROWSER_GATHER_USAGE_STATS="false",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        used = {*item.fixturenames, *getattr(getattr(item, "callspec", None), "id", "").split("-")}
        if used & {"browser", "broker", "postgres", "azurite"}:
            item.add_marker("programs")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """No test sees the dilog.toml or the store of the folder that pytest was started in."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.request_rate_per_sec", 0)
    with receiver() as server:
        yield server
