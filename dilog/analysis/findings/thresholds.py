"""The kinds and severities of findings, and the thresholds that `[check]` can change."""

from collections.abc import Sequence
from dataclasses import dataclass

SEVERITIES = ("info", "warning", "critical")
INFO, WARNING, CRITICAL = SEVERITIES

DOUBTS = ("failed refresh", "unread input", "unknown status", "old data")
"""The kinds that say what could not be judged."""

AT_RISK, OUTGROWING = "at risk", "outgrowing"

KINDS = (
    *("no data", "burst", "stale source", "failing", "deadline", "overdue"),
    *("running long", "cancelled", "dependency"),
    *("stale table", "hidden failure", "missing items", "empty load", "low volume", "rows lost"),
    *(
        "null values",
        "missed",
        "too long",
        AT_RISK,
        "slower",
        "retries",
        "no final record",
        "never seen",
    ),
    *("test warning", "moved", "late", OUTGROWING, "more data", "stopped"),
    *DOUBTS,
)
"""Of two findings of one severity, the one whose kind comes first here ranks higher."""

_DAY = 86400


@dataclass(frozen=True)
class Thresholds:
    """Lengths of time are in seconds. docs/settings.md explains each."""

    fail_on: str = WARNING
    recent: int = 7 * _DAY
    recent_drift: int = 30 * _DAY
    log_delay: int = 0
    retire_after: int | None = None
    slower_pct: float = 20
    low_volume: float = 0.5
    max_rejected: float = 0.01
    ignore: Sequence[str] = ()
    environments: Sequence[str] = ()
