"""What feeds what: steps, tables and exposures as numbered nodes. The links may form cycles."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from dilog.analysis.runs.keys import among, job_key, key_of, series_key
from dilog.model.datasets import EXPOSURE, READ, WRITE
from dilog.model.schema import JOB, SERIES

STEP, TABLE = "step", "table"
RESULT = "result"
"""Stands for whatever a job leaves for those that declare that they need it."""

Hops = dict[int, int]
_direction, _dataset, _node = pl.col("direction"), pl.col("dataset"), pl.col("node")
_is_whole_job = pl.col("step").is_null() & pl.col("job").is_not_null()
_leaf = pl.coalesce(pl.col("step").str.extract("([^/]*)$"), "job")


@dataclass(frozen=True)
class Graph:
    """A step is a series, which may be a whole job. Only a step leads to a table."""

    nodes: pl.DataFrame
    """A row per `node`, in order, with its `kind` and `name`. A step has its series and `key`.

    Steps that do the same work, as one dbt model does in two commands, have one `worker`.
    """

    links: pl.DataFrame
    """The node `a` feeds the node `b`."""

    jobs: pl.DataFrame
    """A row per step's `node` and job that it is part of: the top-level one, and called ones."""

    @cached_property
    def steps(self) -> pl.DataFrame:
        """The nodes that run, and whether each `writes`."""
        steps = self.nodes.filter(kind=STEP).drop_nulls("job")
        return steps.with_columns(writes=among(_node, self.links["a"]))

    @cached_property
    def feeds(self) -> pl.DataFrame:
        """A row per `writer`, `table` and `reader`."""
        into, out = (self.links.filter(among(pl.col(end), self.steps["node"])) for end in "ab")
        return into.select(writer="a", table="b").join(
            out.select(table="a", reader="b"), on="table"
        )

    @cached_property
    def down(self) -> list[list[int]]:
        """What each node feeds."""
        return self._neighbours("a", "b")

    @cached_property
    def up(self) -> list[list[int]]:
        """What feeds each node."""
        return self._neighbours("b", "a")

    @cached_property
    def kinds(self) -> list[str]:
        """The `kind` of each node."""
        return self.nodes["kind"].to_list()

    def reach(
        self, seeds: Iterable[int], *, upwards: bool = False, without: Container[int] = ()
    ) -> Hops:
        """The seeds and all that they lead to, nearest first, with the links that lie between."""
        following = self.up if upwards else self.down
        level, found, links = set(seeds), Hops(), 0
        while level:
            found.update(dict.fromkeys(level, links))
            ahead = {other for node in level for other in following[node]}
            level = {node for node in ahead if node not in found and node not in without}
            links += 1
        return found

    def in_order(self, seeds: Iterable[int], within: Container[int]) -> list[int]:
        """What the seeds lead to, each after all that feeds it, as far as cycles allow."""
        seen: set[int] = set()
        done, path = [], [(-1, iter(seeds))]
        while path:
            for node in path[-1][1]:
                if node not in seen and node in within:
                    seen.add(node)
                    path.append((node, iter(self.down[node])))
                    break
            else:
                done.append(path.pop()[0])
        return done[-2::-1]

    def of(self, nodes: Iterable[int]) -> pl.DataFrame:
        """The rows of these nodes."""
        return self.nodes[as_series(nodes)]

    def _neighbours(self, own: str, other: str) -> list[list[int]]:
        lists = self.links.group_by(node=own).agg(other)
        every = self.nodes.select("node").join(lists, on="node", how="left", maintain_order="left")
        return every[other].fill_null([]).to_list()


def as_series(nodes: Iterable[int]) -> pl.Series:
    """Of whole numbers, even if there are none."""
    return pl.Series(list(nodes), dtype=pl.Int64)


def job_series(table: pl.LazyFrame, *, only_called: bool) -> pl.DataFrame:
    """The series that are runs of a job, each with that job's `name` and `environment`."""
    is_called = pl.col("depth") > 0
    return (
        table.filter(pl.col("is_job"), is_called | (not only_called))
        .select(*SERIES, "environment", name=pl.when(is_called).then("name").otherwise("job"))
        .unique(SERIES)
        .collect()
    )


def declared_edges(needs: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Edges by which each job of `needs` reads the RESULT of its upstream job."""
    upstream = [f"upstream_{name}" for name in JOB]
    result = {"dataset": pl.col("upstream_job"), "result": key_of(*upstream)}
    return pl.concat(
        series.join(
            needs.select(**{f"_{n}": name for n, name in enumerate(side)}, **result),
            left_on=[*JOB[:2], "name"],
            right_on=["_0", "_1", "_2"],
            nulls_equal=True,
        ).select(*SERIES, "dataset", "result", direction=pl.lit(direction))
        for direction, side in ((READ, JOB), (WRITE, upstream))
    )


def graph(edges: pl.DataFrame, series: pl.DataFrame) -> Graph:
    """From `History._edges` with any `declared_edges`, and the `job_series`."""
    if "result" not in edges:
        edges = edges.with_columns(result=pl.lit(None, pl.UInt64))
    edges = edges.with_columns(data=key_of("dataset", "result"))
    shown = edges.filter(direction=EXPOSURE).with_columns(key=key_of("exposure", pl.lit(EXPOSURE)))
    uses = _spread(edges.filter(_direction != EXPOSURE).with_columns(key=series_key))
    work = key_of("direction", "data").filter(pl.col("result").is_null()).sum()
    steps = (
        uses.group_by("key")
        .agg(pl.col(SERIES).first(), work=work)
        .with_columns(kind=pl.lit(STEP), name=pl.coalesce("job", "step"))
        .with_columns(work=key_of(*JOB[:2], _leaf, "item", "work"))
    )
    kind = pl.when(pl.col("result").is_null()).then(pl.lit(TABLE)).otherwise(pl.lit(RESULT))
    parts = [
        steps,
        edges.select(key="data", name="dataset", kind=kind).unique("key"),
        shown.select("key", name="exposure", kind=pl.lit(EXPOSURE)).unique("key"),
    ]
    nodes = (
        pl.concat(parts, how="diagonal")
        .sort("kind", "name", *SERIES)
        .with_columns(node=pl.int_range(pl.len()), top=job_key)
        .with_columns(worker=pl.when(pl.col("kind") == STEP).then(_node.min().over("work")))
        .drop("work")
    )
    links = pl.concat(
        [
            uses.filter(direction=WRITE).select(a="key", b="data"),
            uses.filter(direction=READ).select(a="data", b="key"),
            shown.select(a="data", b="key"),
        ]
    ).select(pl.all().replace_strict(nodes["key"], nodes["node"], return_dtype=pl.Int64))
    links = links.cast(pl.Int64)  # without rows, `replace_strict` keeps the old type
    return Graph(nodes, links.unique().sort("a", "b"), _memberships(nodes, series))


def _spread(uses: pl.DataFrame) -> pl.DataFrame:
    """What is said of a whole job counts only if it is said of none of its steps.

    Then any of the steps may depend on such an input, and such an output on any of theirs.
    """
    uses = uses.with_columns(top=job_key)
    use = ("top", "direction", "data")
    steps = uses.filter(~_is_whole_job)
    whole = uses.filter(_is_whole_job).join(steps, on=use, how="anti")

    def reading(inputs: pl.DataFrame, writers: pl.DataFrame) -> pl.DataFrame:
        return (
            writers.filter(direction=WRITE)
            .unique("key")
            .select(*SERIES, "key", "top")
            .join(inputs.filter(direction=READ).drop(*SERIES, "key"), on="top")
        )

    parts = [steps, whole, reading(whole, steps), reading(steps, whole)]
    return pl.concat(parts, how="diagonal").unique(["key", "direction", "data"])


def _memberships(nodes: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    steps = nodes.filter(kind=STEP).drop_nulls("job")
    called = series.drop_nulls("step").select(top=job_key, path="step", called="name").unique()
    inside = (
        steps.join(called, on="top")
        .filter((pl.col("step") + "/").str.starts_with(pl.col("path") + "/"))
        .select("node", *JOB[:2], job="called", called_by="job")
    )
    every = pl.concat([steps.select("node", *JOB), inside], how="diagonal")
    return every.unique(["node", "job"], keep="first", maintain_order=True).with_columns(of=job_key)


def upstream_jobs(graph: Graph) -> pl.DataFrame:
    """A row per top-level job and other job that writes a table that it reads."""
    feeds = graph.feeds.filter(graph.nodes["kind"].gather(graph.feeds["table"]) == TABLE)
    jobs = graph.nodes.select(JOB)
    upstream = jobs[feeds["writer"]].select(pl.all().name.prefix("upstream_"))
    return jobs[feeds["reader"]].hstack(upstream).filter(job_key != key_of(*upstream.columns))
