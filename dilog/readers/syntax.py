"""Parses and writes one JSON value, and passes over what people and tools add to JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

import orjson

_STRICT, _LENIENT = json.JSONDecoder(), json.JSONDecoder(strict=False)
_NEXT_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(.?)')
_HUGE = re.compile(r"(?<!\d)\d{640}")
_HALF_A_WORD = re.compile(r"[\w.+\\-]{0,12}\s*")
REMARK = re.compile(r"(?:(?://|#)[^\n]*\s*)++|```\w*")
_LAST_COMMA = re.compile(r",\s*[\]}]")
_MOST_REPAIRS = 32
WINDOW = 1 << 12
_DEEPEST_KEPT = 100
_CUT, TOO_DEEP = "the JSON is cut off", "the JSON is nested too deeply"


class BrokenError(Exception):
    """A syntax error at a position of the text."""

    def __init__(self, position: int, reason: str) -> None:
        self.position, self.reason = position, reason


def parsed(text: str) -> Any:
    """The one value that a text holds, or None."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        return _LENIENT.decode(text)
    except (ValueError, RecursionError):
        return None


def dumped(value: Any) -> bytes:
    """A parsed value as JSON that any parser takes."""
    try:  # the slice makes a copy, since what orjson returns holds on to 4 KB
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)[:-1]
    except orjson.JSONEncodeError:
        return orjson.dumps(_tamed(value, _DEEPEST_KEPT))


def _tamed(value: Any, depth: int) -> Any:
    """Huge integers become text, halves of surrogate pairs `?`, and the deepest nesting null."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        return None
    if isinstance(value, list):
        return [_tamed(element, depth - 1) for element in value]
    return {_tamed(key, 0): _tamed(member, depth - 1) for key, member in value.items()}


def value_at(text: str, start: int, window: int = WINDOW) -> tuple[Any, int]:
    """The value at `start` and its end. NaN, raw tabs, comments and last commas pass."""
    end = text.find("\n", start, start + window)
    if end > start + 2 and "}" in text[end - 2 : end]:
        try:
            return orjson.loads(text[start:end]), end
        except orjson.JSONDecodeError:
            pass
    try:
        return _scanned(_STRICT.raw_decode, text, start, window)
    except BrokenError as first:
        is_mendable = "control" in first.reason or _extra(text, first.position)
        if not is_mendable or text[start] == '"':  # a lone quote would run on into the next record
            raise
        try:
            return _scanned(_leniently, text, start, window)
        except BrokenError as second:
            is_unclosed = text[first.position] in "\r\n"
            reason = "not valid JSON: a string is not closed"
            raise (BrokenError(first.position, reason) if is_unclosed else second) from None


def _leniently(text: str) -> tuple[Any, int]:
    """What JSON forbids and people leave in is blanked out, which keeps every position."""
    for _ in range(_MOST_REPAIRS):
        try:
            return _LENIENT.raw_decode(text)
        except json.JSONDecodeError as error:
            if not (extra := _extra(text, error.pos)):
                raise
            text = text[: extra.start] + " " * len(extra) + text[extra.stop :]
    return _LENIENT.raw_decode(text)


def _extra(text: str, fault: int) -> range | None:
    """The comment or last comma that caused a fault. Python 3.13 points at the comma itself."""
    if text.startswith("//", fault) and (comment := REMARK.match(text, fault)):
        return range(*comment.span())
    comma = text.rfind(",", max(0, fault - 1000), fault + 1)
    found = _LAST_COMMA.match(text, comma) if comma >= 0 else None
    return range(comma, comma + 1) if found and found.end() > fault else None


def _scanned(
    decode: Callable[[str], tuple[Any, int]], text: str, start: int, window: int
) -> tuple[Any, int]:
    """Parse in a growing window, since an error takes as long as the text before it is."""
    while True:
        piece, is_last = text[start : start + window], start + window >= len(text)
        try:
            content, length = decode(piece)
        except json.JSONDecodeError as error:
            is_open = error.msg.startswith("Unterminated")
            if not is_last and (is_open or error.pos > len(piece) - 16):
                window *= 4
                continue
            if is_open or (is_last and error.pos and _HALF_A_WORD.fullmatch(piece, error.pos)):
                raise BrokenError(len(text), _CUT) from None
            what = error.msg.removesuffix(" at")
            raise BrokenError(start + error.pos, f"not valid JSON: {what}") from None
        except RecursionError:
            raise BrokenError(start + _deep_inside(piece), TOO_DEEP) from None
        except ValueError:  # Python refuses a number of thousands of digits
            found = _HUGE.search(text, start)
            raise BrokenError(found.start() if found else start, "a number is too long") from None
        return content, start + length


def _deep_inside(text: str) -> int:
    """A place deep in a value. It is a `{` where there is one, since searching resumes at those."""
    depth = 0
    for bracket in _NEXT_BRACKET.finditer(text):
        depth += 1 if bracket[1] in ("[", "{") else -1
        if depth > (2 if bracket[1] == "{" else 3) * _DEEPEST_KEPT:
            return bracket.start(1)
    return 0
