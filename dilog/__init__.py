"""One history of your data-integration runs: what ran, what failed, what is slower or late.

history = dilog.scan("s3://logs/oci/", "exports/*.csv")
history.filter(job="load-sales", since="30d").runs()
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dilog import charts, demo
    from dilog.history import History
    from dilog.ingest.scan import scan
    from dilog.ingest.store import Store
    from dilog.model.errors import DilogError
    from dilog.settings import Settings
    from dilog.sources.files import Upload

__version__ = "0.2.0"
__all__ = ["DilogError", "History", "Settings", "Store", "Upload", "charts", "demo", "scan"]

# Imported on first use, so that `dilog --help` need not wait for Polars.
_HOMES = {
    "DilogError": "dilog.model.errors",
    "History": "dilog.history",
    "Settings": "dilog.settings",
    "Store": "dilog.ingest.store",
    "Upload": "dilog.sources.files",
    "scan": "dilog.ingest.scan",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in __all__:
        return importlib.import_module(f"dilog.{name}")
    raise AttributeError(f"module 'dilog' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
