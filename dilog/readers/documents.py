"""Finds the records in JSON text of any framing: arrays, wrappers, pretty-printed, back to back."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from dilog.readers import FORMATS, format_of
from dilog.readers.format import Format
from dilog.readers.salvage import GIVEN_UP, MAX_SCRAPS, Fault, Value, logged_values, values
from dilog.readers.syntax import dumped, parsed

_ENVELOPES = frozenset(key for known in FORMATS for key in known.envelopes)
_PAGE_TOKENS = ("continuationToken", "continuation_token", "ContinuationToken", "opc-next-page")
_BULK_ACTIONS = ("index", "create")
_DEEPEST_ENVELOPE = 32
JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[{\]])')
# OpenLineage's console transport writes events after the prefix of a log line.
_LOGGED_EVENT = re.compile(r'\{\s*"event(?:Time|Type)"')
_FOREIGN = "not a record of a known format"
_MORE_PAGES = "the export is incomplete: its {} says that more pages follow; load those too"


@dataclass
class Found:
    """The records of a text by format, each as its line and its JSON; and what went wrong."""

    records: dict[Format, list[tuple[int, bytes]]] = field(default_factory=dict)
    others: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    """Every object that is no known record, also from inside broken values."""

    faults: list[tuple[int, str]] = field(default_factory=list)
    foreign: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)
    is_empty_export: bool = False


def find_records(content: bytes) -> Found:
    """Every known record in UTF-8 text. A syntax error costs the record it is in."""
    finder = _Finder(content)
    with suppress(_JunkError):
        for value in _logged_or_plain(content):
            if isinstance(value, Fault):
                problems = finder.found.faults if value.is_loss else finder.found.warnings
                problems.append((value.line, value.reason))
            else:
                finder.search(value)
    return finder.finish()


def _logged_or_plain(content: bytes) -> Iterator[Value | Fault]:
    if not JSON_START.match(content) and b'"eventTime"' in content:
        text = content.decode(errors="replace")
        first = _LOGGED_EVENT.search(text)
        prefix = text[: first.start()].rpartition("\n")[2] if first else ""
        if any(map(str.isalpha, prefix)) and '{"' not in prefix:
            return logged_values(text, _LOGGED_EVENT)
    return values(content)


class _JunkError(Exception):
    """The text holds too much that is no record."""


class _Finder:
    """Parsed values have no position, but the n-th `{` of the text is the n-th of the values."""

    def __init__(self, content: bytes) -> None:
        self.found = Found()
        self._content = content
        self._braces, self._value = 0, Value(None, 0)
        self._scraps = 0
        self._open_page: tuple[int, str] | None = None

    def search(self, value: Value) -> None:
        self._braces, self._value = value.braces, value
        self._visit(value.content, 0)

    def finish(self) -> Found:
        """Pages may be saved one after another, so only the last one's token tells."""
        if self._open_page and (self.found.records or self.found.is_empty_export):
            self.found.warnings.append(self._open_page)
        return self.found

    @cached_property
    def _lines(self) -> memoryview:
        """The line of each brace."""
        data = np.frombuffer(self._content, np.uint8)
        return (np.searchsorted(np.flatnonzero(data == 10), np.flatnonzero(data == 123)) + 1).data

    def _line(self) -> int:
        if self._value.only_line:
            return self._value.only_line
        if self._braces < len(self._lines):
            return self._lines[self._braces]
        return self._lines[-1] if self._lines else 1

    def _visit(self, value: Any, depth: int) -> None:
        if known := format_of(value):
            self._take(known, [value])
        elif depth > _DEEPEST_ENVELOPE:
            self._pass(value)
        elif isinstance(value, list):
            self._visit_each(value, depth + 1)
        elif isinstance(value, dict) and (inside := _contents(value)):
            self._open(value, inside, depth)
        elif _is_bulk_action(value):
            self._braces += dumped(value).count(b"{")
        else:
            self._pass(value)

    def _visit_each(self, elements: list[Any], depth: int) -> None:
        if not elements:
            self.found.is_empty_export = True
            self._count_scrap()
        elif known := _format_of_all(elements):
            self._take(known, elements)
        else:
            for element in elements:
                self._visit(element, depth)

    def _take(self, known: Format, records: list[dict[str, Any]]) -> None:
        taken = self.found.records.setdefault(known, [])
        if line := self._value.only_line:
            taken += zip(repeat(line), map(dumped, records))
            return
        for record in map(dumped, records):
            taken.append((self._line(), record))
            self._braces += record.count(b"{")

    def _open(self, envelope: dict[str, Any], inside: dict[str, Any], depth: int) -> None:
        token = next((key for key in _PAGE_TOKENS if envelope.get(key)), None)
        page = (self._line(), _MORE_PAGES.format(token)) if token else None
        self._braces += 1
        for key, member in envelope.items():
            if key in inside:
                self._visit(inside[key], depth + 1)
            else:
                self._braces += dumped(member).count(b"{")
        self._open_page = page or (self._open_page if _is_outer(inside) else None)

    def _pass(self, value: Any) -> None:
        if isinstance(value, dict):
            self.found.others.append((self._line(), value))
        if not self._value.is_salvaged:
            self.found.foreign.append((self._line(), _FOREIGN))
        if not isinstance(value, dict) or len(value) < 2:  # larger ones may be rows of a table
            self._count_scrap()
        self._braces += dumped(value).count(b"{")

    def _count_scrap(self) -> None:
        self._scraps += 1
        if self._scraps > MAX_SCRAPS:
            found = self.found
            has_content = found.records or any(len(other) > 1 for _, other in found.others)
            (found.faults if has_content else found.foreign).append((self._line(), GIVEN_UP))
            raise _JunkError


def _format_of_all(elements: list[Any]) -> Format | None:
    """The elements are mostly of one format, which need not be looked for each time."""
    known = format_of(elements[0])
    is_alike = known and {*map(type, elements)} == {dict} and all(map(known.recognises, elements))
    return known if is_alike else None


def _contents(envelope: dict[str, Any]) -> dict[str, Any]:
    """The members that may hold records. A queue keeps a message as JSON inside a string."""
    inside = {}
    for key in _ENVELOPES.intersection(envelope):
        member = envelope[key]
        if isinstance(member, str) and member.startswith("{"):
            member = message if format_of(message := parsed(member)) else None
        if isinstance(member, dict | list):
            inside[key] = member
    return inside


def _is_outer(inside: dict[str, Any]) -> bool:
    """Whether this envelope only wraps another, which has said whether pages follow."""
    return all(isinstance(member, dict) and not format_of(member) for member in inside.values())


def _is_bulk_action(value: Any) -> bool:
    """The line that precedes each document in Elasticsearch's bulk format."""
    return (
        isinstance(value, dict)
        and len(value) == 1
        and any(isinstance(value.get(action), dict) for action in _BULK_ACTIONS)
    )
