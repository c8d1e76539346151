"""Which job, table or exposure a name means."""

from dataclasses import dataclass

import polars as pl

from dilog.analysis.lineage.graph import TABLE, Graph
from dilog.analysis.lineage.names import plain
from dilog.analysis.runs.keys import among, job_key
from dilog.analysis.runs.search import Filters
from dilog.model.datasets import EXPOSURE
from dilog.model.errors import AmbiguousNameError, UnknownNameError, no_such
from dilog.model.items import stable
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

    job: int | None = None
    """The key of the job."""

    @property
    def nodes(self) -> list[int]:
        """Its steps and data."""
        return [*self.steps, *self.data]


def split_kind(what: str) -> tuple[str | None, str]:
    """`table:orders` is only the table."""
    what = str(what)  # a run's id may be typed as a number
    kind, _, name = what.partition(":")
    return (kind, name) if name and kind in (JOB_KIND, TABLE, EXPOSURE, RUN) else (None, what)


def subject(
    graph: Graph, jobs: pl.DataFrame, uses: pl.DataFrame, what: str, place: Filters
) -> Subject | None:
    """The best match among `jobs` and the graph's data: exact, in any case, or by its ending.

    A table also goes by each name that `uses` give it. `place` chooses among jobs of one name.
    """
    kind, name = split_kind(what)
    data = graph.nodes.filter(pl.col("kind").is_in([kind] if kind else [TABLE, EXPOSURE]))
    jobs = place.apply(jobs.lazy()).filter(kind in (None, JOB_KIND)).collect()
    jobs = jobs.select(*JOB, name="job").unique().sort(JOB)
    wanted = pl.select(plain(pl.lit(name))).item().lower()
    # What tells namesakes apart stands in brackets after the name.
    bare = _name.str.to_lowercase().str.replace(r" (?:\([^()]*\)|\[\S{1,8}\])$", "")
    is_ending = bare.str.ends_with(f".{wanted}") | bare.str.ends_with(f"/{wanted.lstrip('/')}")
    is_same = _name.str.to_lowercase() == name.lower()
    tests = [(_name == name,) * 2, (is_same, is_same), (bare == name.lower(), bare == wanted)]
    said = uses.filter(_name.str.to_lowercase() == stable(pl.lit(name)).str.to_lowercase())
    tests += [(pl.lit(False), test) for test in (is_ending, among(_name, said["dataset"]))]
    for of_job, of_data in tests:
        own, found = jobs.filter(of_job), data.filter(of_data)
        if own.height > 1:
            places = own.select(pl.format("{} in {}", "job", pl.coalesce("workspace", "system")))
            raise AmbiguousNameError(
                f"More than one job matches {name!r}: {_some(places.to_series())}. "
                "Choose a workspace or system."
            )
        if found.height > 1:
            raise AmbiguousNameError(
                f"More than one table matches {name!r}: {_some(found['name'])}."
            )
        if own.height or found.height:
            return _subject(graph, own, found)
    return None


def _subject(graph: Graph, jobs: pl.DataFrame, data: pl.DataFrame) -> Subject:
    keys = jobs.select(job_key)["key"]
    steps = graph.jobs.filter(among(pl.col("of"), keys))["node"].sort().to_list()
    name = (jobs["job"] if jobs.height else data["name"])[0]
    return Subject(name, steps, data["node"].to_list(), next(iter(keys), None))


def unknown(graph: Graph, jobs: pl.DataFrame, what: str, kinds: str) -> UnknownNameError:
    """The error for a name that means nothing, with the nearest that does."""
    kind, name = split_kind(what)
    data = graph.nodes.filter(pl.col("kind").is_in([TABLE, EXPOSURE]))
    return UnknownNameError(no_such(kind or kinds, name, [*jobs["job"], *data["name"]]))


def choices(graph: Graph, troubled: pl.Series) -> dict[str, str]:
    """Each table and job as `table:NAME` or `job:NAME`, with its label.

    The first is the most read of the tables that a `troubled` node should write, or else of all.
    """
    links, node = graph.links, pl.col("node")
    stale = pl.concat([troubled, links.filter(among(pl.col("a"), troubled))["b"]])
    tables = graph.nodes.filter(kind=TABLE).join(
        links.group_by(node="a").len("readers"), on="node", how="left"
    )
    is_written, readers = among(node, links["b"]), pl.col("readers").fill_null(0)
    first = tables.sort(among(node, stale) & (readers > 0), is_written, readers, -node).tail(1)
    names = (*first["name"], *tables["name"])
    jobs = {f"{JOB_KIND}:{name}": f"{name} (job)" for name in graph.jobs["job"].unique().sort()}
    return {f"{TABLE}:{name}": name for name in names} | jobs


def _some(names: pl.Series) -> str:
    return ", ".join(names.head(_CHOICES)) + (", ..." if names.len() > _CHOICES else "")
