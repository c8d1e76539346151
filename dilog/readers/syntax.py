"""The JSON values in a text, one after another. A syntax error costs only the value it is in."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import orjson

MAX_SCRAPS = 100_000
"""How many broken values, or values that can be no record, are passed over in one text."""
GIVEN_UP = "too much of the JSON is broken or no record, so the rest was not read"

_STRICT, _LENIENT = json.JSONDecoder(), json.JSONDecoder(strict=False)
_CONTENT = re.compile(r"[^\s,\ufeff\x00\x1a\x1e]")
_OBJECT = re.compile(r"\{")
_CLOSERS = re.compile(r"[\]}][\]}\s]*")
_NEXT_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(.?)')
_HUGE = re.compile(r"(?<!\d)\d{640}")
_HALF_A_WORD = re.compile(r"[\w.+\\-]{0,12}\s*")
_REMARK = re.compile(r"(?:(?://|#)[^\n]*\s*)++|```\w*")
_LAST_COMMA = re.compile(r",\s*[\]}]")
_MOST_REPAIRS = 32
_WINDOW, _LONGEST_WRAPPED = 1 << 12, 1 << 24
_WRAPPERS_DEEP = 12
"""How many broken values around one fault are searched for records. It bounds the work."""
_DEEPEST_KEPT = 100
_CUT, _TOO_DEEP = "the JSON is cut off", "the JSON is nested too deeply"


@dataclass(frozen=True, slots=True)
class Value:
    """A parsed value, and the number of `{` in the text before it."""

    content: Any
    braces: int
    is_salvaged: bool = False
    """It lies inside a broken value, so it may be a mere fragment of a record."""

    only_line: int | None = None
    """Its line, if it has but one."""


@dataclass(frozen=True, slots=True)
class Fault:
    """A syntax error."""

    line: int
    reason: str
    is_loss: bool = True


class _BrokenError(Exception):
    def __init__(self, position: int, reason: str) -> None:
        self.position, self.reason = position, reason


class _Cursor:
    """Counts lines and braces while it moves forward through a text."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.line, self.braces = text, 0, 1, 0

    def move(self, position: int) -> None:
        self.braces += self.text.count("{", self.position, position)
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    @property
    def starts_line(self) -> bool:
        return self.position == 0 or self.text[self.position - 1] == "\n"


def values(content: bytes) -> Iterator[Value | Fault]:
    """Each top-level value of UTF-8 text. Of a broken one, the whole objects inside it."""
    try:
        whole = orjson.loads(content)
    except orjson.JSONDecodeError:
        yield from _successive(content.decode(errors="replace"))
    else:
        yield Value(whole, 0, only_line=None if content.find(b"\n", 0, -1) >= 0 else 1)


def logged_values(text: str, opening: re.Pattern[str]) -> Iterator[Value | Fault]:
    """The objects that begin with `opening` among the other lines of a log."""
    cursor, bad = _Cursor(text), 0
    starts = (found.start() for found in opening.finditer(text))
    for start, stop in pairwise(chain(starts, [len(text)])):
        cursor.move(start)
        if bad >= MAX_SCRAPS:
            yield Fault(cursor.line, GIVEN_UP)
            return
        # A terminal or an editor may have wrapped the line, even in the middle of a word.
        unwrapped = text[start : min(stop, start + _LONGEST_WRAPPED)]
        try:
            yield Value(_parsed(unwrapped.replace("\r", "").replace("\n", ""), 0)[0], cursor.braces)
        except _BrokenError as broken:
            bad += 1
            yield Fault(cursor.line, broken.reason)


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


class _Damage:
    """What is known of the latest fault, while the broken value is searched for whole ones."""

    def __init__(self) -> None:
        self.is_open, self._ends, self._position, self._tries, self._line = False, -1, -1, 0, 0

    @property
    def has_happened(self) -> bool:
        return self._position >= 0

    def passed(self, cursor: _Cursor) -> None:
        """A value that starts a line after the damage is no longer inside the broken one."""
        self.is_open &= not (cursor.position >= self._ends and cursor.starts_line)

    def fault(self, cursor: _Cursor, broken: _BrokenError) -> Fault | None:
        """Take note of a broken value. Those that hold one fault report it once."""
        line, ends = _place(cursor, broken.position)
        is_deeper = broken.reason == _TOO_DEEP and cursor.position <= self._position
        is_new = cursor.position >= self._ends and line != self._line and not is_deeper
        self._tries = self._tries + 1 if is_deeper or broken.position <= self._position else 0
        self._position, self._ends = max(self._position, broken.position), max(self._ends, ends)
        self.is_open, self._line = True, line if is_new else self._line
        return Fault(line, broken.reason) if is_new else None

    def resume_at(self, cursor: _Cursor, broken: _BrokenError) -> int:
        """Just inside the broken value, unless that has been tried too often."""
        if self._tries < _WRAPPERS_DEEP:
            return cursor.position + 1
        last_line = cursor.text.rfind("\n{", cursor.position, broken.position) + 1
        return max(cursor.position + 1, last_line or broken.position)


def _successive(text: str) -> Iterator[Value | Fault]:
    cursor, damage, position, window = _Cursor(text), _Damage(), 0, _WINDOW
    bad = 0
    while found := (_OBJECT if damage.is_open else _CONTENT).search(text, position):
        cursor.move(start := found.start())
        if bad >= MAX_SCRAPS:
            yield Fault(cursor.line, GIVEN_UP)
            return
        damage.passed(cursor)
        if remark := _REMARK.match(text, start):
            position = remark.end()
            continue
        if stray := _CLOSERS.match(text, start):
            position, bad = stray.end(), bad + 1
            if not damage.has_happened:  # or it may close a wrapper that was broken
                yield Fault(cursor.line, f"a stray {text[start]} was ignored", is_loss=False)
            continue
        try:
            content, position = _parsed(text, start, window)
        except _BrokenError as broken:
            if fault := damage.fault(cursor, broken):
                yield fault
            position, window = damage.resume_at(cursor, broken), _WINDOW
            bad += 100 if broken.reason == _TOO_DEEP else 1  # as it takes that much longer
        else:
            window = max(_WINDOW, 2 * (position - start))
            only_line = None if text.find("\n", start, position) >= 0 else cursor.line
            yield Value(content, cursor.braces, damage.is_open, only_line)


def _place(cursor: _Cursor, position: int) -> tuple[int, int]:
    """The line to report for a fault of the value at the cursor, and where its damage ends."""
    before = cursor.text[cursor.position : position + 1]
    first, newline, _ = before.partition("\n")
    # A record of JSON Lines that is cut short fails only on the next line, which is innocent.
    is_followed = newline and cursor.text.startswith("{", cursor.position + len(first) + 1)
    if cursor.starts_line and is_followed and not first.rstrip().endswith(("[", "},")):
        return cursor.line, cursor.position + len(first)
    before = before.rstrip() if position >= len(cursor.text) else before[:-1]
    return cursor.line + before.count("\n"), position


def _parsed(text: str, start: int, window: int = _WINDOW) -> tuple[Any, int]:
    """The value at `start` and its end. NaN, raw tabs, comments and last commas pass."""
    end = text.find("\n", start, start + window)
    if end > start + 2 and "}" in text[end - 2 : end]:
        try:
            return orjson.loads(text[start:end]), end
        except orjson.JSONDecodeError:
            pass
    try:
        return _scanned(_STRICT.raw_decode, text, start, window)
    except _BrokenError as first:
        is_mendable = "control" in first.reason or _extra(text, first.position)
        if not is_mendable or text[start] == '"':  # a lone quote would run on into the next record
            raise
        try:
            return _scanned(_leniently, text, start, window)
        except _BrokenError as second:
            is_unclosed = text[first.position] in "\r\n"
            reason = "not valid JSON: a string is not closed"
            raise (_BrokenError(first.position, reason) if is_unclosed else second) from None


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
    if text.startswith("//", fault) and (comment := _REMARK.match(text, fault)):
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
                raise _BrokenError(len(text), _CUT) from None
            what = error.msg.removesuffix(" at")
            raise _BrokenError(start + error.pos, f"not valid JSON: {what}") from None
        except RecursionError:
            raise _BrokenError(start + _deep_inside(piece), _TOO_DEEP) from None
        except ValueError:  # Python refuses a number of thousands of digits
            found = _HUGE.search(text, start)
            raise _BrokenError(found.start() if found else start, "a number is too long") from None
        return content, start + length


def _deep_inside(text: str) -> int:
    """A place deep in a value. It is a `{` where there is one, since searching resumes at those."""
    depth = 0
    for bracket in _NEXT_BRACKET.finditer(text):
        depth += 1 if bracket[1] in ("[", "{") else -1
        if depth > (2 if bracket[1] == "{" else 3) * _DEEPEST_KEPT:
            return bracket.start(1)
    return 0
