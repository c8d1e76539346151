"""Writing files so that a power cut cannot undo it."""

import os
import time
from pathlib import Path


def write_durably(path: Path, content: bytes | memoryview) -> None:
    """Write a file through to the disk."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def replace_durably(path: Path, content: bytes) -> None:
    """Replace a file in one step."""
    draft = path.with_name(f"{path.name}.new")
    write_durably(draft, content)
    for tries_left in reversed(range(50)):
        try:
            draft.replace(path)
            break
        except PermissionError:  # Windows, while a reader has it open
            if not tries_left:
                raise
            time.sleep(0.1)
    sync(path.parent)


def sync(folder: Path) -> None:
    """Make the names in a folder durable."""
    if os.name == "posix":  # Windows cannot open a folder, and needs no such step
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
