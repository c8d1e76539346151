"""The one exception that fronts turn into a plain message."""

import importlib
from difflib import get_close_matches
from types import ModuleType


class DilogError(Exception):
    """Something the user can put right. The text says what, and how."""

    def __str__(self) -> str:
        from dilog.model.secrets import masked_text  # imports Polars, which `--help` does without

        return masked_text(super().__str__())


class NothingThereError(DilogError):
    """A source does not exist, or not yet."""


class UnknownNameError(DilogError):
    """A filter names a job, owner or the like that the history does not have."""


class AmbiguousNameError(DilogError):
    """A name or id means more than one thing."""


def no_such(what: str, name: str, known: list[str]) -> str:
    """That there is none of this name, and which is nearest."""
    by_lower = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.3)
    hint = f" The nearest is {by_lower[nearest[0]]!r}." if nearest else ""
    return f"There is no {what} named {name!r}.{hint}"


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DilogError(
            f"This needs the {extra} extra ({module} is not installed). "
            f'In the dilog folder, run: pip install -e ".[{extra}]"'
        ) from error
