"""The demo's folder. Its dilog.toml tells an earlier demo from the user's files."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dilog.demo.estate import Workspace
from dilog.model.errors import DilogError
from dilog.settings import FILE_NAME

_HEADING = "# Sample data, written by `dilog demo`. None of it is real.\n"
_SEAL = "\n# While this folder is unchanged, `dilog demo` may replace it: "


@contextmanager
def sample_folder(
    folder: str | os.PathLike[str], workspaces: Iterable[Workspace], settings: Iterable[str] = ()
) -> Iterator[Path]:
    """An empty folder to write logs into. Afterwards it gets its dilog.toml."""
    path = Path(folder).expanduser()
    _clear(path)
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield path
    finally:  # so that an interrupted demo can be replaced too
        tables = (
            f'[workspaces."{each.id}"]\nname = "{each.name}"\nenvironment = "{each.environment}"\n'
            for each in dict.fromkeys(workspaces)
        )
        text = "\n".join([_HEADING, *tables, *filter(None, settings)])
        (path / FILE_NAME).write_bytes(_sealed(text, path, log_files(path)).encode())


def log_files(folder: Path) -> list[Path]:
    """Every file but the settings and hidden ones, such as a store."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    settings = folder / FILE_NAME
    return [file for file in found if file != settings]


def _sealed(text: str, folder: Path, files: list[Path]) -> str:
    listing = sorted(
        f"{'/'.join(file.parts[len(folder.parts) :])} {file.lstat().st_size}" for file in files
    )
    digest = hashlib.sha256(ascii([text, listing]).encode()).hexdigest()
    return f"{text}{_SEAL}{digest[:16]}\n"


def _clear(folder: Path) -> None:
    """Remove an earlier demo, and refuse anything else."""
    if folder.is_file():
        raise DilogError(f"{folder} is a file. Name a new or empty folder for the sample logs.")
    settings = folder / FILE_NAME
    if not any(not entry.name.startswith(".") for entry in folder.glob("*")):
        return
    text = settings.read_text("utf-8", "replace") if settings.is_file() else ""
    files = log_files(folder) if _SEAL in text else []
    if text != _sealed(text.rpartition(_SEAL)[0], folder, files):
        raise DilogError(
            f"{folder} holds files that the demo did not write, or that have changed since. "
            "Name a new or empty folder for the sample logs."
        )
    for file in files:
        file.unlink()
    for parent in {file.parent for file in files}:
        while parent != folder and parent.is_dir() and not any(parent.iterdir()):
            parent.rmdir()
            parent = parent.parent
