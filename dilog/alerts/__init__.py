"""Tells people of findings through Apprise: when one appears, changes for the worse, and ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

from dilog.alerts import repeats
from dilog.alerts.delivery import Message, deliver
from dilog.alerts.news import ENTRY, Ledger, Outlook, is_sound
from dilog.alerts.routes import Route, routes_of
from dilog.analysis.findings.owning import share_of
from dilog.analysis.findings.thresholds import WARNING
from dilog.history import History
from dilog.model.errors import DilogError
from dilog.model.moments import zone
from dilog.settings import Settings
from dilog.store.notes import Entries, Notes
from dilog.wording.words import counted

_DEFAULTS = {
    "dashboard": "http://localhost:8501",
    "severity": WARNING,
    "recoveries": True,
    "repeat": 4 * 3600,
    "digest": None,
}


@dataclass(frozen=True)
class Sent:
    """How many notifications went out, and what went wrong. No URL is in here."""

    count: int
    problems: list[str]


class Alerts:
    """The `[alerts]` section, and the targets in DILOG_ALERT_URLS."""

    def __init__(self, settings: Settings) -> None:
        self._values = _DEFAULTS | settings.checked.get("alerts", {})
        self._zone = zone(settings.display_timezone)

    def send(self, history: History) -> Sent:
        """Send each target what is new among its owners' findings, and what it did not take before.

        The filters choose what is announced. A recovery is judged on the whole history.
        """
        values = self._values
        if not (routes := routes_of(values, history.folder / "incidents")):
            return Sent(0, [])
        notes = Notes(history.folder / "alerts.json", ENTRY)
        outlook = Outlook(history, values["severity"], values["dashboard"])  # outside the lock
        is_upgrade = notes.is_from_first_release()
        count, problems = 0, _unrouted(outlook, routes)
        with notes.changing() as entries:
            if wrong := [key for key, entry in entries.items() if not is_sound(entry)]:
                raise notes.damaged(ValueError(f"the entry {wrong[0]!r} makes no sense"))
            of_first_release = deepcopy(entries) if is_upgrade else None
            for route in routes:
                with _entries_of(route, entries) as own:
                    ledger = Ledger(own, outlook, route.serves, has_digest=bool(values["digest"]))
                    if of_first_release is not None:
                        ledger.adopt(of_first_release)
                    ledger.update(values["recoveries"])
                    if values["repeat"]:
                        repeats.remind(ledger, values["repeat"])
                    if values["digest"]:
                        repeats.digest(ledger, values["digest"], history.now.astimezone(self._zone))
                    sent, failed = deliver(ledger.unsent(), route.targets)
                    count, problems = count + sent, problems + failed
                    ledger.tidy({target.key for target in route.targets})
        return Sent(count, problems)

    def test(self) -> Sent:
        """Send one message to every target, and remember nothing."""
        targets = [target for route in routes_of(self._values) for target in route.targets]
        if not targets:
            raise DilogError("No alert target is set. Add urls to [alerts] in dilog.toml.")
        body = f"Alerts reach you here.\n{self._values['dashboard']}"
        message = Message(
            title="dilog: test", body=body, type="info", delivered=[], fields={"event": "test"}
        )
        return Sent(*deliver([[message]], targets))


@contextmanager
def _entries_of(route: Route, entries: Entries) -> Iterator[Entries]:
    """One route's entries by finding. In the file, an owner's are `finding@owner`."""
    keys = [key for key in entries if key.partition("@")[2] == route.key]
    own = {key.partition("@")[0]: entries[key] for key in keys}
    try:
        yield own
    finally:
        kept = {f"{key}@{route.key}" if route.key else key: entry for key, entry in own.items()}
        for key in set(keys) - set(kept):
            del entries[key]
        entries |= kept


def _unrouted(outlook: Outlook, routes: list[Route]) -> list[str]:
    """Without a fallback, some findings may reach nobody."""
    findings = [outlook.attention.by_id[key] for key in outlook.wanted]
    lost = sum(not any(share_of(each, route.serves) for route in routes) for each in findings)
    advice = "For those whose owner has no target, add urls to [alerts]."
    return [f"Nobody is told of {counted(lost, 'finding')}. {advice}"] if lost else []
