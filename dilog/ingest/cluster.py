"""Dask workers read and fold for a load, with the very functions that would run here."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from dilog.model.errors import DilogError, require
from dilog.store.workers import Workers

T = TypeVar("T")

_CONNECT_S = 10


@dataclass
class Cluster(Workers):
    """A Dask client, and how many tasks its workers run at once."""

    client: Any
    threads: int

    def executor(self) -> Executor:
        """For reading."""
        executor: Executor = self.client.get_executor(pure=False)
        return executor

    def kept(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """A future. The load waits for this work, so it goes ahead of the reading."""
        # Dask advises against large arguments, but scattered ones would die with their worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return self.client.submit(work, *arguments, pure=False, priority=1)

    def result(self, work: Callable[..., T], *arguments: Any) -> T:
        """Waits for it."""
        result: T = self.kept(work, *arguments).result()
        return result


@contextmanager
def cluster_at(address: str) -> Iterator[Cluster]:
    """The workers of the scheduler at `address`."""
    from importlib.metadata import version

    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DilogError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise DilogError(f"The Dask scheduler at {address} has no workers.")
        for package in ("dilog", "polars"):
            ours = version(package)
            for worker, theirs in client.run(version, package, on_error="return").items():
                if theirs != ours:
                    raise DilogError(f"The Dask worker {worker} needs {package} {ours} installed.")
        try:
            yield Cluster(client, threads)
        except distributed.KilledWorker as error:
            raise DilogError(
                f"Dask workers keep dying, probably for want of memory: {error}"
            ) from error
