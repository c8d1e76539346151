"""How figures read on screen and in sentences."""

from collections.abc import Sequence

_SIZES = ("B", "KB", "MB", "GB", "TB", "PB")


def duration(seconds: float | None) -> str:
    """`0.4s`, `42s`, `4m 12s`, `3h 05m`, `2d 4h`; empty when unknown."""
    if seconds is None:
        return ""
    if seconds <= -0.01:
        return "-" + duration(-seconds)
    seconds = abs(seconds)
    if seconds < 9.95:
        return f"{seconds:.2g}s" if 0.01 <= seconds < 0.1 else f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours}h {minutes:02}m" if hours < 48 else f"{hours // 24}d {hours % 24}h"


def size(count: float | None) -> str:
    """`512 B`, `36.5 MB`, in powers of 1,000; empty when unknown."""
    if count is None:
        return ""
    power = 0
    while abs(count) >= 999.95 and power < len(_SIZES) - 1:
        count, power = count / 1000, power + 1
    return f"{count:.1f} {_SIZES[power]}" if power else f"{count:.0f} B"


def share_kept(share: float) -> str:
    """`96.6%`. Rounded down, so that one failure in thousands does not read as 100%."""
    return f"{int(share * 1000 + 1e-9) / 10:g}%"


def money(amount: float | None, currency: str | None = None) -> str:
    """`1,204.50 EUR`, and `0.0031` for less than a cent; empty when unknown."""
    if amount is None:
        return ""
    figure = f"{amount:.4f}" if 0.00005 <= abs(amount) < 0.005 else f"{amount:,.2f}"
    return f"{figure} {currency}" if currency else figure


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 run`, `1,204 runs`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def label(column: str) -> str:
    """A column's heading: `duration_s` reads `Duration`, `started_at` reads `Started`."""
    words = column.removesuffix("_s").removesuffix("_at").removesuffix("_pct").replace("_", " ")
    return {
        "work": "Step time",
        "error message": "Error",
        "share rate": "Share",
        "overhead rate": "Overhead",
        "billed gb billed": "GB billed",
        "wasted cost": "Wasted",
        "failed cost": "On failures",
        "retry cost": "On retries",
        "slowdown cost": "On slowdowns",
    }.get(words, words.capitalize().replace(" diu ", " DIU "))


def problem(file: str, line: int | None, reason: str) -> str:
    """`logs/a.json:12: the JSON is cut off`."""
    return f"{file}:{line}: {reason}" if line else f"{file}: {reason}"


def unfetched(reason: str) -> str:
    """The problem of a file that never arrived."""
    return f"it could not be fetched: {reason}"
