"""Writes sample records as JSON or CSV, the same bytes on every system."""

import csv
import io
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import orjson

Record = dict[str, Any]
Row = Mapping[str, Any]


def write_lines(path: Path, records: Iterable[Record]) -> None:
    """JSON Lines."""
    path.write_bytes(b"".join(orjson.dumps(record) + b"\n" for record in records))


def write_document(path: Path, document: Record) -> None:
    """Indented JSON, as command-line tools print it."""
    path.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2) + b"\n")


def write_csv(path: Path, rows: Iterable[Row], *, has_header: bool = True, **dialect: Any) -> None:
    """Rows may leave columns out. Without rows there is no file."""
    if not (rows := list(rows)):
        return
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: 0 for row in rows for name in row}), **dialect)
    if has_header:
        writer.writeheader()
    writer.writerows(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.getvalue().encode())


def stamp(time: datetime, zone: str = "Z") -> str:
    """An ISO time with six digits of fraction."""
    return f"{time:%Y-%m-%dT%H:%M:%S.%f}{zone}"


def id_of(name: str) -> str:
    """A UUID that is always the same for a name."""
    return str(uuid5(NAMESPACE_OID, name))
