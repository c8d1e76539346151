"""Which targets hear of whose findings."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dilog.alerts.delivery import Target
from dilog.model.owners import plain_names


@dataclass(frozen=True)
class Route:
    """Targets that hear the same. Each route has its own record of what it was told."""

    key: str
    """Empty for the fallback, which so goes on with the record of 0.1.0."""

    targets: list[Target]
    owners: tuple[str, ...]
    served_elsewhere: frozenset[str] | None
    """For a fallback, the owners that have a target of their own."""

    def serves(self, owner: str | None) -> bool:
        """Whether it hears of what these owners, or nobody, answer for."""
        names = plain_names(owner)
        if any(plain_names(own) <= names for own in self.owners):
            return True
        return self.served_elsewhere is not None and not (names and names <= self.served_elsewhere)


def routes_of(settings: Mapping[str, Any], folder: Path | None = None) -> list[Route]:
    """From `[alerts]` and DILOG_ALERT_URLS. A URL that is listed twice is one target."""
    lists = [
        ("[alerts] urls", None, settings.get("urls", [])),
        ("DILOG_ALERT_URLS", None, os.environ.get("DILOG_ALERT_URLS", "").split()),
        *(
            (f"[alerts.owners] {name}", name, urls)
            for name, urls in settings.get("owners", {}).items()
        ),
    ]
    targets: dict[str, Target] = {}
    listeners: dict[str, dict[str | None, None]] = defaultdict(dict)
    for where, owner, urls in lists:
        for number, url in enumerate(urls, 1):
            targets.setdefault(url, Target(f"target {number} of {where}", url, folder))
            listeners[url][owner] = None
    alike = defaultdict(list)
    for url, owners in listeners.items():
        alike[tuple(owners)].append(targets[url])
    # An owner whose only target cannot work, for want of its variable say, has the fallback too.
    served = frozenset(
        name
        for url, owners in listeners.items()
        for owner in owners
        if owner and not targets[url].fault
        for name in plain_names(owner)
    )
    routes: dict[str, Route] = {}
    for named, same in alike.items():
        key = (named[0] or "").lower()
        key += f"/{same[0].key}" * (key in routes)
        own = tuple(filter(None, named))
        routes[key] = Route(key, same, own, served if None in named else None)
    return list(routes.values())
