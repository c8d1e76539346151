"""Files, folders and globs on this machine."""

import glob
import os
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import IO

from dilog.model.errors import DilogError
from dilog.sources.dates import is_before
from dilog.sources.files import File


def list_local(path: str, since: datetime | None) -> list[File]:
    """Every file that an absolute path or glob names, except hidden ones inside a folder."""
    if os.path.isdir(path):
        return list(_walk(path, "", since, {os.path.realpath(path)}))
    if os.path.exists(path):
        return [_file(path, is_named=True)]
    matches = sorted(glob.glob(path, recursive=True))
    if not matches:
        raise DilogError(f"{path}: no such file or folder.")
    files: dict[str, File] = {}
    for match in matches:
        found = (
            _walk(match, "", since, {os.path.realpath(match)})
            if os.path.isdir(match)
            else [_file(match)]
        )
        files.update((file.url, file) for file in found)
    return list(files.values())


def _walk(folder: str, below: str, since: datetime | None, seen: set[str]) -> Iterator[File]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield _file(folder)  # opening it fails in turn, which reports it
        return
    for entry in entries:
        name = f"{below}/{entry.name}"
        if entry.name.startswith(".") or is_before(name, since):
            continue
        if not entry.is_dir():
            if entry.is_file() or not os.path.exists(
                entry
            ):  # a pipe would block; a dead link is reported
                yield _file(entry.path)
        elif not entry.is_symlink():
            yield from _walk(entry.path, name, since, seen)
        elif (real := os.path.realpath(entry)) not in seen:
            seen.add(real)
            yield from _walk(entry.path, name, since, seen)


def _opened(path: str) -> IO[bytes]:
    return open(path, "rb")


def _file(path: str, *, is_named: bool = False) -> File:
    opener = partial(_opened, path)
    name = path.encode(errors="replace").decode()
    try:
        facts = os.stat(path)
    except OSError:
        return File(name, 0, "", 0, opener, is_named=is_named)
    return File(
        name, facts.st_size, str(facts.st_mtime_ns), facts.st_mtime, opener, is_named=is_named
    )
