"""The manifest: it says what a store holds, and is the only file that is ever replaced."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from dilog.model.errors import DilogError
from dilog.store import spool
from dilog.store.durable import replace_durably, sync

FORMAT, VERSION = "dilog-store", 2
MANIFEST, LOCK, PARTS = "manifest.json", "dilog.lock", "parts"
TABLES = (
    "ledger",
    "attempts",
    "observations",
    "lines",
    "shelved-observations",
    "shelved-lines",
    "runs",
)


@dataclass(frozen=True)
class Part:
    """One Parquet file."""

    file: str
    rows: int
    bytes: int
    sha256: str
    first: int
    last: int
    """The range of its chunks or, in the run table, of its times in microseconds."""


@dataclass
class Manifest:
    """A store at one revision."""

    version: int = VERSION
    """Of the format. `migration` brings an older store up to date."""

    revision: int = 0
    next_id: int = 1
    """Numbers chunks and ledger entries."""

    next_load: int = 1
    run_table: str = ""
    """The roll-up that derived the `runs` parts."""

    checked_at: str | None = None
    """When a load last finished, even one that found nothing new."""

    purged_before: str | None = None
    """A refresh keeps no log lines from before this."""

    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    parts: dict[str, list[Part]] = field(default_factory=lambda: {table: [] for table in TABLES})

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The current manifest of a store."""
        path = folder / MANIFEST
        try:
            content = json.loads(path.read_bytes())
            if content.pop("format", None) != FORMAT:
                raise DilogError(
                    f"{folder} is not a dilog store: its {MANIFEST} is something else."
                )
            if (version := content["version"]) > VERSION:
                raise DilogError(
                    f"The store at {folder} has format version {version}, and this dilog reads "
                    f"up to {VERSION}. Upgrade dilog to open it."
                )
            parts = {table: [Part(**part) for part in content["parts"][table]] for table in TABLES}
            return cls(**content | {"parts": parts})
        except (FileNotFoundError, NotADirectoryError) as error:
            if spool.holds_any(folder) and not any((folder / PARTS).glob("*.parquet")):
                return cls()  # only `dilog run` has been here
            raise DilogError(
                f"There is no store at {folder}. Name a SOURCE to read, or make the store with "
                "`dilog load SOURCE`."
            ) from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DilogError(f"{path} is damaged ({error}). Restore it from a backup.") from error

    def write(self, folder: Path) -> None:
        """Replace the manifest in one step. When this returns, a power cut cannot undo it."""
        content = {"format": FORMAT, **vars(self)}
        sync(folder / PARTS)
        replace_durably(folder / MANIFEST, json.dumps(content, default=vars).encode())
