"""Writes sample rows as CSV, the same bytes on every system."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Row = Mapping[str, Any]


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
