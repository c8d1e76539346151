"""Where notifications go. A target's URL is a secret: it is never shown or stored."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict
from urllib.parse import parse_qs

from dilog.model.errors import require
from dilog.wording.words import counted

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ONE_BY_ONE, _MOST_FAILURES, _DIGEST_LINES = 20, 3, 30
# Chat services page everyone for these, whatever the format of the text.
_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[!@#])")
# What Apprise's on-call services call the key of an incident.
_INCIDENT_KEYS = ("dedup", "entity_id", "external_id", "thirdparty", "alias")


class Message(TypedDict):
    """A notification. `delivered` has the keys of the targets that have it.

    At an on-call service it opens its `incidents`, or if it `closes` resolves them. One without a
    body goes only to those services. A JSON webhook also gets its `fields`.
    """

    title: str
    body: str
    type: str
    delivered: list[str]
    incidents: NotRequired[list[str]]
    closes: NotRequired[bool]
    fields: NotRequired[dict[str, Any]]


@dataclass(frozen=True)
class Target:
    """`url` is as written, with `${VARIABLE}` still in it."""

    name: str
    url: str = field(repr=False)
    folder: Path | None = None
    """Where Apprise may note the ids that a service gave to its open incidents."""

    @property
    def key(self) -> str:
        """Tells targets apart in alerts.json, and is too short to give the URL away."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:6]

    @cached_property
    def fault(self) -> str | None:
        """Why nothing can be sent here."""
        if unset := [name for name in _VARIABLE.findall(self.url) if not os.environ.get(name)]:
            return f"{self.name} needs the environment variable {unset[0]}, which is not set"
        if not len(self._apprise):
            return f"{self.name} is not a URL that Apprise knows, such as json://host/path"
        return None

    @cached_property
    def incident_key(self) -> str | None:
        """The option that names an incident, unless the URL has its own key or action."""
        options, given = self._apprise[0].template_args, self._given
        if "map" not in options.get("action", {}).get("values", ()):
            return None
        if given.get("action", ["map"]) != ["map"] or given.keys() & {*_INCIDENT_KEYS, "entity"}:
            return None
        return next((name for name in _INCIDENT_KEYS if name in options), None)

    def send(self, message: Message) -> bool:
        """Whether the service took it."""
        if not self.incident_key:
            return self._notify(message, message["type"])
        service = self._apprise[0]
        service.action = "map"  # a success then resolves, and anything else opens
        for incident in message.get("incidents", ["test"]):
            setattr(service, self.incident_key, f"dilog-{incident}")
            if not self._notify(message, "success" if message.get("closes") else message["type"]):
                return False
        return True

    def _notify(self, message: Message, tone: str) -> bool:
        """Apprise escapes plain text for Markdown and HTML."""
        body = message["body"] or message["title"]
        for service, given in self._webhooks:
            service.payload_extras = message.get("fields", {}) | given
        return bool(
            self._apprise.notify(
                body=body, title=message["title"], notify_type=tone, body_format="text"
            )
        )

    @cached_property
    def _webhooks(self) -> list[tuple[Any, dict[str, str]]]:
        """The JSON services, each with the keys that its URL adds."""
        services = (each for each in self._apprise if each.protocol == "json")
        return [(service, service.payload_extras) for service in services]

    @cached_property
    def _expanded(self) -> str:
        return _VARIABLE.sub(lambda found: os.environ[found[1]], self.url)

    @property
    def _given(self) -> dict[str, list[str]]:
        return parse_qs(self._expanded.partition("?")[2])

    @cached_property
    def _apprise(self) -> Any:
        apprise = require("apprise", "alerts")
        # Other services would keep their sign-in there.
        keeps_ids = self.folder and self._expanded.startswith(("opsgenie:", "jira:"))
        asset = apprise.AppriseAsset(
            app_id="dilog",
            app_desc="dilog",
            storage_path=str(self.folder) if keeps_ids else None,
            storage_mode="flush",
        )
        services = apprise.Apprise(asset=asset)
        services.add([self._expanded])
        if "overflow" not in self._given:
            for service in services:  # it would refuse a long message again at every check
                service.overflow_mode = apprise.OverflowMode.TRUNCATE
        return services


def inert(text: str) -> str:
    """Log text on one line, unable to page a channel."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return _MENTION.sub("\\g<0>\u200b", printable)


def deliver(threads: list[list[Message]], targets: list[Target]) -> tuple[int, list[str]]:
    """Send each target what it lacks. Returns how many went out, and the problems.

    The messages of a thread are about one finding, and never overtake each other.
    """
    sent, problems = 0, []
    for target in targets:
        if target.fault:
            problems.append(f"{target.fault}.")
            continue
        for message in (message for thread in threads for message in thread):
            is_for_it = message.get("incidents", True) if target.incident_key else message["body"]
            if not (is_for_it or target.key in message["delivered"]):
                message["delivered"].append(target.key)
        owed = [[m for m in thread if target.key not in m["delivered"]] for thread in threads]
        owed = [thread for thread in owed if thread]
        sent += _deliver(owed, target)
        if left := sum(target.key not in m["delivered"] for thread in owed for m in thread):
            problems.append(
                f"{counted(left, 'notification')} could not be delivered to {target.name}."
            )
    return sent, problems


def _deliver(threads: list[list[Message]], target: Target) -> int:
    sent = failures = 0
    singly = len(threads) if target.incident_key else _ONE_BY_ONE  # a digest could not be resolved
    for thread in threads[:singly]:
        for message in thread:
            if not target.send(message):
                failures += 1
                break
            message["delivered"].append(target.key)
            sent += 1
        if failures >= _MOST_FAILURES:
            return sent
    rest = [message for thread in threads[singly:] for message in thread]
    if rest and target.send(_digest(rest)):
        for message in rest:
            message["delivered"].append(target.key)
        sent += 1
    return sent


def _digest(messages: list[Message]) -> Message:
    """Many as one, so that a bad night does not flood a channel."""
    lines = [message["body"].split("\n")[0] for message in messages]
    fields = [message.get("fields", {}) for message in messages]
    findings = [
        finding
        for each in fields
        for finding in ([each["finding"]] if "finding" in each else each.get("findings", []))
    ]
    return summary(counted(len(messages), "more change"), lines, "warning", "more", findings)


def summary(
    title: str, lines: list[str], tone: str, event: str, findings: list[dict[str, Any]]
) -> Message:
    """A message about many findings. It opens no incident, since nothing could resolve that."""
    advice = "`dilog check` lists them all."  # first, since the end may be cut
    return Message(
        title=f"dilog: {title}",
        body="\n".join([advice, *lines[:_DIGEST_LINES]]),
        type=tone,
        delivered=[],
        incidents=[],
        fields={"event": event, "findings": findings},
    )
