"""The JSON values in a text, one after another. A syntax error costs only the value it is in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import orjson

from dilog.readers.syntax import REMARK, TOO_DEEP, WINDOW, BrokenError, value_at

MAX_SCRAPS = 100_000
"""How many broken values, or values that can be no record, are passed over in one text."""
GIVEN_UP = "too much of the JSON is broken or no record, so the rest was not read"

_CONTENT = re.compile(r"[^\s,\ufeff\x00\x1a\x1e]")
_OBJECT = re.compile(r"\{")
_CLOSERS = re.compile(r"[\]}][\]}\s]*")
_LONGEST_WRAPPED = 1 << 24
_WRAPPERS_DEEP = 12
"""How many broken values around one fault are searched for records. It bounds the work."""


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
            yield Value(
                value_at(unwrapped.replace("\r", "").replace("\n", ""), 0)[0], cursor.braces
            )
        except BrokenError as broken:
            bad += 1
            yield Fault(cursor.line, broken.reason)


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

    def fault(self, cursor: _Cursor, broken: BrokenError) -> Fault | None:
        """Take note of a broken value. Those that hold one fault report it once."""
        line, ends = _place(cursor, broken.position)
        is_deeper = broken.reason == TOO_DEEP and cursor.position <= self._position
        is_new = cursor.position >= self._ends and line != self._line and not is_deeper
        self._tries = self._tries + 1 if is_deeper or broken.position <= self._position else 0
        self._position, self._ends = max(self._position, broken.position), max(self._ends, ends)
        self.is_open, self._line = True, line if is_new else self._line
        return Fault(line, broken.reason) if is_new else None

    def resume_at(self, cursor: _Cursor, broken: BrokenError) -> int:
        """Just inside the broken value, unless that has been tried too often."""
        if self._tries < _WRAPPERS_DEEP:
            return cursor.position + 1
        last_line = cursor.text.rfind("\n{", cursor.position, broken.position) + 1
        return max(cursor.position + 1, last_line or broken.position)


def _successive(text: str) -> Iterator[Value | Fault]:
    cursor, damage, position, window = _Cursor(text), _Damage(), 0, WINDOW
    bad = 0
    while found := (_OBJECT if damage.is_open else _CONTENT).search(text, position):
        cursor.move(start := found.start())
        if bad >= MAX_SCRAPS:
            yield Fault(cursor.line, GIVEN_UP)
            return
        damage.passed(cursor)
        if remark := REMARK.match(text, start):
            position = remark.end()
            continue
        if stray := _CLOSERS.match(text, start):
            position, bad = stray.end(), bad + 1
            if not damage.has_happened:  # or it may close a wrapper that was broken
                yield Fault(cursor.line, f"a stray {text[start]} was ignored", is_loss=False)
            continue
        try:
            content, position = value_at(text, start, window)
        except BrokenError as broken:
            if fault := damage.fault(cursor, broken):
                yield fault
            position, window = damage.resume_at(cursor, broken), WINDOW
            bad += 100 if broken.reason == TOO_DEEP else 1  # as it takes that much longer
        else:
            window = max(WINDOW, 2 * (position - start))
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
