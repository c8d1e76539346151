"""Who does the heavy work of a load: this machine, unless a cluster stands in for it."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Workers:
    """They run functions that touch neither the store's files nor anything else."""

    def kept(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """A result that stays with the workers, and serves only as an argument for more work."""
        return work(*arguments)

    def result(self, work: Callable[..., T], *arguments: Any) -> T:
        """A result that is needed here."""
        return work(*arguments)
