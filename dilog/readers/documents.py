"""Finds the records in JSON text of any framing: arrays, wrappers, pretty-printed, back to back."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from dilog.readers import FORMATS, format_of
from dilog.readers.format import Format

_ENVELOPES = frozenset(key for known in FORMATS for key in known.envelopes)
_DECODER = json.JSONDecoder(strict=False)
_CONTENT = re.compile(r"[^\s,\ufeff]")
_OBJECT = re.compile(r"\{")
_FOREIGN = "not a record of a known format"


@dataclass
class Found:
    """The records of a text by format, each as its line and its JSON; and what went wrong."""

    records: dict[Format, list[tuple[int, bytes]]] = field(default_factory=dict)
    faults: list[tuple[int, str]] = field(default_factory=list)
    foreign: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)
    is_empty_export: bool = False


def find_records(content: bytes) -> Found:
    """Every known record in UTF-8 text. A syntax error costs the record it is in."""
    found, lines = Found(), _Lines(content)
    for brace, value, is_salvaged in _values(content, lines, found):
        for first_brace, known, record in _unwrapped(value, [brace], found):
            if known is not None:
                found.records.setdefault(known, []).append((lines.of_brace(first_brace), record))
            elif not is_salvaged:
                found.foreign.append((lines.of_brace(first_brace), _FOREIGN))
    return found


class _Lines:
    """Parsed values have no position, but the n-th `{` of the text is the n-th of the values."""

    def __init__(self, content: bytes) -> None:
        data = np.frombuffer(content, np.uint8)
        self._lines = np.searchsorted(np.flatnonzero(data == 10), np.flatnonzero(data == 123)) + 1

    def of_brace(self, number: int) -> int:
        return int(self._lines[min(number, len(self._lines) - 1)]) if len(self._lines) else 1


def _values(content: bytes, lines: _Lines, found: Found) -> Iterator[tuple[int, Any, bool]]:
    """Each top-level value, with the braces before it and whether it is part of a broken one."""
    try:
        yield 0, orjson.loads(content), False
    except orjson.JSONDecodeError:
        pass
    else:
        return
    text = content.decode()
    position = counted = braces = 0
    line, fault_at, is_salvaging = 1, -1, False
    while start := (_OBJECT if is_salvaging else _CONTENT).search(text, position):
        braces += text.count("{", counted, start.start())
        line += text.count("\n", counted, start.start())
        counted = start.start()
        # A value that starts a line after the fault is no longer inside the broken one.
        is_salvaging = is_salvaging and not (counted > fault_at and text[counted - 1] == "\n")
        try:
            value, position = _DECODER.scan_once(text, counted)  # type: ignore[attr-defined]
        except (StopIteration, ValueError, RecursionError) as error:
            at, reason = _fault(error, text, counted)
            is_one_line = text[counted - 1 : counted] in ("", "\n") and text.startswith(
                '{"', counted
            )
            if at > fault_at:
                lines_further = 0 if is_one_line else text.count("\n", counted, at)
                if not found.faults or found.faults[-1][0] != line + lines_further:
                    found.faults.append((line + lines_further, reason))
            fault_at, is_salvaging = (
                max(fault_at, _line_end(text, counted) if is_one_line else at),
                True,
            )
            position = at if isinstance(error, RecursionError) else counted + 1
        else:
            yield braces, value, is_salvaging


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _fault(error: BaseException, text: str, start: int) -> tuple[int, str]:
    if isinstance(error, RecursionError):
        return _line_end(text, start), "JSON nested too deeply"
    if isinstance(error, json.JSONDecodeError):
        at, what = error.pos, error.msg.removesuffix(" starting at").removesuffix(" at")
    else:
        at, what = (error.value if isinstance(error, StopIteration) else start), "Expecting a value"
    return at, "the JSON is cut off" if at >= len(text) - 2 else f"not valid JSON: {what}"


def _unwrapped(
    value: Any, braces: list[int], found: Found
) -> Iterator[tuple[int, Format | None, bytes]]:
    """The records inside a value. `braces[0]` counts the braces passed so far."""
    if isinstance(value, list):
        found.is_empty_export |= not value
        for element in value:
            yield from _unwrapped(element, braces, found)
        return
    known = format_of(value)
    inside = () if known or not isinstance(value, dict) else _ENVELOPES.intersection(value)
    if not any(isinstance(value[key], dict | list) for key in inside):
        record = _dumped(value)
        yield braces[0], known, record
        braces[0] += record.count(b"{")
        return
    braces[0] += 1
    for key, member in value.items():
        if key in inside and isinstance(member, dict | list):
            yield from _unwrapped(member, braces, found)
        else:
            braces[0] += _dumped(member).count(b"{")


def _dumped(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a huge integer, half a surrogate pair or very deep nesting
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
