"""Tries again after passing faults, and keeps a record of each."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from dilog.model.errors import DilogError

T = TypeVar("T")

ATTEMPTS = 12
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.5
_LASTING = (FileNotFoundError, IsADirectoryError, DilogError)


@dataclass(frozen=True)
class Failure:
    """One failed attempt."""

    at: datetime
    attempt: int
    reason: str


def retried(action: Callable[[], T], failures: list[Failure], attempts: int = ATTEMPTS) -> T:
    """The result of `action`, with growing pauses between attempts. Raises the last fault."""
    attempt = 0
    while True:
        attempt += 1
        try:
            return action()
        except Exception as error:  # each storage client has exceptions of its own
            failures.append(Failure(datetime.now(UTC), attempt, reason_of(error)))
            if attempt >= attempts or _is_lasting(error):
                raise
        time.sleep(min(_FIRST_PAUSE_S * 2**attempt, _LONGEST_PAUSE_S) * random.uniform(0.5, 1))


def reason_of(error: BaseException) -> str:
    """An error in one line."""
    text = getattr(error, "strerror", None) or str(error)
    if isinstance(error, FileNotFoundError) and " " not in text:  # just the path
        text = "not found"
    return text.strip().partition("\n")[0] or type(error).__name__


def is_refusal(error: BaseException) -> bool:
    """Whether a client has nothing to sign in with, or was turned away."""
    words = ("Credential", "Authentication", "ConfigFile", "Permission")
    return _status(error) in (401, 403) or any(word in type(error).__name__ for word in words)


def _is_lasting(error: Exception) -> bool:
    return isinstance(error, _LASTING) or _status(error) in (400, 404) or is_refusal(error)


def _status(error: BaseException) -> object:
    names = ("status_code", "status", "code")
    return next(filter(None, (getattr(error, name, None) for name in names)), None)
