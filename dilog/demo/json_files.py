"""Writes sample records as JSON, the same bytes on every system."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import orjson

Record = dict[str, Any]


def write_lines(path: Path, records: Iterable[Record]) -> None:
    """JSON Lines."""
    path.write_bytes(b"".join(orjson.dumps(record) + b"\n" for record in records))


def write_document(path: Path, document: Record) -> None:
    """Indented JSON, as command-line tools print it."""
    path.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2) + b"\n")


def stamp(time: datetime, zone: str = "Z") -> str:
    """An ISO time with six digits of fraction."""
    return f"{time:%Y-%m-%dT%H:%M:%S.%f}{zone}"


def id_of(name: str) -> str:
    """A UUID that is always the same for a name."""
    return str(uuid5(NAMESPACE_OID, name))
