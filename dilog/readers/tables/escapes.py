"""Delimited text in which a backslash escapes a quote, as ADF and MySQL write it."""

import re
from dataclasses import replace
from itertools import islice

from dilog.readers.tables.regular import PROVEN_AT_ONCE, regular_rows
from dilog.readers.tables.rows import Body, rows_of

_ESCAPED_CELLS = re.compile(rb'(?:"(?:[^"\\]++|\\["\\])*+"|\\N|[^"\\]++)*+')


def with_doubled_quotes(text: bytes) -> bytes:
    """Text that escapes with backslashes, as CSV proper."""
    return b"\\".join(part.replace(b'\\"', b'""') for part in text.split(b"\\\\"))


def is_all_escaped(body: Body) -> bool:
    """Whether there are escapes, and every backslash is one."""
    has_escapes = b"\\" in body.text and (b"\\\\" in body.text or b'\\"' in body.text)
    return has_escapes and bool(_ESCAPED_CELLS.fullmatch(body.text, body.offset))


def escapes_quotes(body: Body, separator: str, width: int) -> bool:
    """Whether the text is no strict CSV, and its rows fit better if a backslash escapes a quote."""
    if b"\\" not in body.text or (first := body.text.find(b'\\"', body.offset)) < 0:
        return False
    start = max(body.offset, body.text.rfind(b"\n", 0, first) + 1)
    sample = body.text[start : first + PROVEN_AT_ONCE]

    def misfits(text: bytes) -> int:
        rows = islice(rows_of(Body(0, 0, 0, text), separator, width), 100)
        return sum(isinstance(cells, str) or len(cells) != width for _, cells in rows)

    if not (as_given := misfits(sample)) or as_given <= misfits(with_doubled_quotes(sample)):
        return False
    rest = memoryview(body.text.removesuffix(b"\n") + b"\n")[body.offset :]
    while size := regular_rows(rest[:PROVEN_AT_ONCE], separator, width)[1]:
        rest = rest[size:]
    return bool(rest)


def unescaped(body: Body) -> Body:
    """The same rows as CSV proper."""
    return replace(body, offset=0, text=with_doubled_quotes(body.text[body.offset :]))
