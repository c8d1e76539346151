"""Files, folders and globs on this machine."""

import glob
import os
import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO

from dilog.model.errors import NothingThereError
from dilog.sources.dates import Cutoff
from dilog.sources.files import File

_SETTINGS, _STORE_LOCK = "dilog.toml", "dilog.lock"
_STORES = re.compile(r"dilog\.lock|parts|unreadable|(?:manifest|acks|alerts)\.(?:json.*|lock)")


def list_local(path: str, since: datetime | None) -> list[File]:
    """Every file that an absolute path or glob names.

    Inside a folder, hidden files, dilog's settings and dilog's stores are left out.
    """
    cutoff = Cutoff(since)
    if os.path.isdir(path):
        return list(_walk(path, "/", cutoff, {os.path.realpath(path)}))
    if os.path.exists(path):
        return [_file(path, is_named=True)]
    # The folders that exist are meant as they are spelled, brackets and all.
    folder = os.path.dirname(path)
    while not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    matches = sorted(glob.glob(os.path.relpath(path, folder), root_dir=folder, recursive=True))
    if not matches:
        raise NothingThereError(f"{path}: no such file or folder.")
    files: dict[str, File] = {}
    for match in matches:
        found, below = os.path.join(folder, match), "/" + match.replace(os.sep, "/").rstrip("/")
        if _is_dilogs(found):
            continue
        if os.path.isdir(found):
            inside = _walk(found, below + "/", cutoff, {os.path.realpath(found)})
            files.update((file.url, file) for file in inside)
        elif found not in files and not cutoff.excludes(below):
            files[found] = _file(found)
    return list(files.values())


def _is_dilogs(path: str) -> bool:
    """Whether a glob has matched the settings or something of a store."""
    return os.path.basename(path) == _SETTINGS or any(
        _STORES.fullmatch(part.name) and part.with_name(_STORE_LOCK).exists()
        for part in (Path(path), Path(path).parent)
    )


def _walk(folder: str, below: str, cutoff: Cutoff, seen: set[str]) -> Iterator[File]:
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError:
        yield _file(folder)  # opening it fails in turn, which reports it
        return
    if _STORE_LOCK in entries:
        entries = {name: entry for name, entry in entries.items() if not _STORES.fullmatch(name)}
    wanted = (name for name in entries if not (cutoff and cutoff.excludes(below + name)))
    for name in sorted(wanted):
        entry, inner = entries[name], f"{below}{name}/"
        if name.startswith(".") or name == _SETTINGS:
            continue
        if not entry.is_dir():
            # Opening a pipe would block; a dead link is opened so that it is reported.
            if entry.is_file() or not os.path.exists(entry):
                yield _file(entry.path)
        elif not cutoff.excludes(inner) and (real := os.path.realpath(entry)) not in seen:
            seen.add(real)
            yield from _walk(entry.path, inner, cutoff, seen)


def _opened(path: str) -> IO[bytes]:
    return open(path, "rb")


def _file(path: str, *, is_named: bool = False) -> File:
    opener = partial(_opened, path)
    name = path.encode(errors="backslashreplace").decode()
    try:
        facts = os.stat(path)
    except OSError:
        return File(name, 0, "", 0, opener, is_named=is_named)
    version = str(facts.st_mtime_ns)
    return File(name, facts.st_size, version, facts.st_mtime, opener, is_named=is_named)
