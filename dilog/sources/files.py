"""A file to read, wherever it is."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO


@dataclass(frozen=True, slots=True)
class File:
    """One listed file. It can be pickled, so another process can open it."""

    url: str
    """Its full path or URL, without credentials."""

    size: int
    version: str
    """Changes when the content does: an ETag or a modification time."""

    modified: float
    open: Callable[[], IO[bytes]] = field(repr=False)
    is_remote: bool = False
    is_named: bool = False
    """The user named this very file, so it is an error if it holds no runs."""


@dataclass(frozen=True)
class Upload:
    """Content in memory, as a SOURCE: `dilog.scan(dilog.Upload("runs.csv", data))`."""

    name: str
    data: bytes = field(repr=False)

    def as_file(self) -> File:
        """The upload as a listed file."""
        return File(self.name, len(self.data), "", 0, self._open, is_named=True)

    def _open(self) -> IO[bytes]:
        return io.BytesIO(self.data)
