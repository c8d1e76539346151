"""dilog.toml: what a team shares. Every setting is optional."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from dilog.model.errors import DilogError

FILE_NAME = "dilog.toml"


@dataclass(frozen=True)
class Settings:
    """The content of a dilog.toml."""

    values: Mapping[str, Any] = field(default_factory=dict)
    path: Path | None = None
    checked: Mapping[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """The values as `model.validated` gives them."""

    def __post_init__(self) -> None:
        if self.values:
            from dilog.settings.model import validated  # slow to import, and often not needed

            try:
                object.__setattr__(self, "checked", validated(self.values))
            except DilogError as error:
                raise self.error(str(error)) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read `path`, else DILOG_SETTINGS, else ./dilog.toml if there is one."""
        return cls(*_read(path))

    def error(self, message: str) -> DilogError:
        """An error that names the settings file."""
        return DilogError(f"{self.path or 'Settings'}: {message}")

    def resolve(self, path: str) -> Path:
        """A path from the file, which is relative to the file."""
        return (self.path.parent if self.path else Path.cwd()) / Path(path).expanduser()

    def store_path(self, given: str | os.PathLike[str] | None = None) -> Path:
        """The store: `given`, else DILOG_STORE, else the setting, else ./.dilog."""
        if named := given or os.environ.get("DILOG_STORE"):
            return Path(named).expanduser().absolute()
        return (
            self.resolve(self.checked["store"])
            if "store" in self.checked
            else Path(".dilog").absolute()
        )

    @property
    def display_timezone(self) -> str:
        """The zone in which times are shown and typed."""
        return str(self.checked.get("display_timezone", "UTC"))

    @property
    def item_parameters(self) -> list[str]:
        """Parameters that name what a generic pipeline worked on."""
        return list(self.checked.get("item_parameters", []))

    @property
    def workspaces(self) -> Mapping[str, Mapping[str, str]]:
        """A `name` and an `environment` for a workspace, by the id that its logs carry."""
        return dict(self.checked.get("workspaces", {}))

    @property
    def job_names(self) -> Mapping[str, str]:
        """A name for a job, by the id that its logs carry in place of one."""
        return {known: job["name"] for known, job in self.checked.get("jobs", {}).items()}


def _read(path: str | os.PathLike[str] | None) -> tuple[dict[str, Any], Path | None]:
    named = path or os.environ.get("DILOG_SETTINGS")
    file = Path(named or FILE_NAME).absolute()
    if not named and not file.exists():
        return {}, None
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig")), file
    except (OSError, ValueError, RecursionError) as error:
        raise DilogError(f"{file}: {getattr(error, 'strerror', error)}") from error


def unchecked_store_path(given: str | None, file: str | None) -> tuple[Path, DilogError | None]:
    """The store, at once and whatever is wrong with the settings; and why they were not read."""
    try:
        values, path = _read(file)
    except DilogError as error:
        return Settings().store_path(given), error
    if isinstance(named := values.get("store"), str) and not os.environ.get("DILOG_STORE"):
        given = given or str(Settings(path=path).resolve(named))
    return Settings().store_path(given), None
