"""One module for each tool in the sample estate. A new module here is found by itself.

It defines, from the classes in `dilog.demo.estate`:

`SYSTEM: str`
    The `system` that the tool's reader gives its runs.
`JOBS: Sequence[Job]`
    Its jobs, with names that no other tool uses, in workspaces that have "sample" in their names.
    A `Workspace.id` is the `workspace` that the reader finds. A job without stories is healthy; a
    job's stories join `dilog.demo.STORIES`, and tests then expect the analyses to find them.
`write(folder: Path, runs: Sequence[Run]) -> None`
    Writes the simulated top-level runs, oldest first, in the tool's real format. `folder` exists
    and is the module's own, named after it. `Run.children` and `Run.walk()` give the steps. The
    same runs must give the same bytes: take further ids and noise from `Random(run.run_id)`, and
    write bytes, so that Windows changes no line ends.
`SETTINGS: str` (optional)
    TOML tables to add to the demo's dilog.toml, such as its jobs' owners and deadlines.

Every user waits for the demo, and many tests do: keep a tool to a few hundred runs and few files.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, cast

from dilog.demo.estate import Job, Run


class System(Protocol):
    """A module of this package."""

    SYSTEM: str
    JOBS: Sequence[Job]

    def write(self, folder: Path, runs: Sequence[Run]) -> None:
        """Write the runs as the tool would have logged them."""


def systems() -> dict[str, System]:
    """Each module by the name of its folder."""
    return {
        module.name.replace("_", "-"): cast(
            System, importlib.import_module(f"{__name__}.{module.name}")
        )
        for module in pkgutil.iter_modules(__path__)
    }
