"""Which job, table or exposure a name means."""

from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from dilog.analysis.lineage.graph import TABLE, Graph
from dilog.analysis.lineage.names import plain
from dilog.analysis.runs.keys import among, job_key
from dilog.analysis.runs.search import Filters
from dilog.model.datasets import EXPOSURE
from dilog.model.errors import DilogError
from dilog.model.schema import JOB

JOB_KIND, RUN = "job", "run"
_CHOICES = 6
_name = pl.col("name")


@dataclass(frozen=True)
class Subject:
    """A job and a table of one name are asked about together."""

    name: str
    steps: list[int]
    data: list[int]
    """A table or an exposure."""

    @property
    def nodes(self) -> list[int]:
        """Its steps and data."""
        return [*self.steps, *self.data]


def split_kind(what: str) -> tuple[str | None, str]:
    """`table:orders` is only the table."""
    kind, _, name = what.partition(":")
    return (kind, name) if name and kind in (JOB_KIND, TABLE, EXPOSURE, RUN) else (None, what)


def subject(graph: Graph, jobs: pl.DataFrame, what: str, place: Filters) -> Subject | None:
    """The best match among `jobs` and the graph's data: exact, then in any case, then by ending.

    `place` chooses among jobs of one name.
    """
    kind, name = split_kind(what)
    data = graph.nodes.filter(pl.col("kind").is_in([kind] if kind else [TABLE, EXPOSURE]))
    jobs = place.apply(jobs.lazy()).filter(kind in (None, JOB_KIND)).collect()
    jobs = jobs.select(*JOB, name="job").unique().sort(JOB)
    wanted = pl.select(plain(pl.lit(name))).item().lower()
    # What tells namesakes apart stands in brackets after the name.
    bare = _name.str.to_lowercase().str.replace(r" (?:\([^()]*\)|\[\S{1,8}\])$", "")
    is_ending = bare.str.ends_with(f".{wanted}") | bare.str.ends_with(f"/{wanted}")
    is_same = _name.str.to_lowercase() == name.lower()
    tests = [(_name == name,) * 2, (is_same, is_same), (bare == name.lower(), bare == wanted)]
    for of_job, of_data in [*tests, (pl.lit(False), is_ending)]:
        own, found = jobs.filter(of_job), data.filter(of_data)
        if own.height > 1:
            places = own.select(pl.format("{} in {}", "job", pl.coalesce("workspace", "system")))
            raise DilogError(
                f"More than one job matches {name!r}: {_some(places.to_series())}. "
                "Choose a workspace or system."
            )
        if found.height > 1:
            raise DilogError(f"More than one table matches {name!r}: {_some(found['name'])}.")
        if own.height or found.height:
            return _subject(graph, own, found)
    return None


def _subject(graph: Graph, jobs: pl.DataFrame, data: pl.DataFrame) -> Subject:
    steps = graph.jobs.filter(among(pl.col("of"), jobs.select(job_key)["key"]))["node"]
    name = (jobs["job"] if jobs.height else data["name"])[0]
    return Subject(name, steps.sort().to_list(), data["node"].to_list())


def unknown(graph: Graph, jobs: pl.DataFrame, what: str, kinds: str) -> DilogError:
    """The error for a name that means nothing, with the nearest that does."""
    kind, name = split_kind(what)
    data = graph.nodes.filter(pl.col("kind").is_in([TABLE, EXPOSURE]))
    known = {each.lower(): each for each in (*jobs["job"], *data["name"])}
    nearest = get_close_matches(name.lower()[:200], known, n=1, cutoff=0.6)
    hint = f" The nearest is {known[nearest[0]]!r}." if nearest else ""
    return DilogError(f"There is no {kind or kinds} named {name!r}.{hint}")


def _some(names: pl.Series) -> str:
    return ", ".join(names.head(_CHOICES)) + (", ..." if names.len() > _CHOICES else "")
