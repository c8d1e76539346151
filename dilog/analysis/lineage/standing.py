"""The rows of `impact` and `lineage`: how each table, job and exposure stands."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from dilog.analysis.lineage.graph import STEP, TABLE, Graph, Hops, as_series
from dilog.analysis.lineage.staleness import Spells, as_frame
from dilog.analysis.lineage.step_runs import (
    EMPTY,
    FAILED,
    NEVER,
    StepRuns,
    instant,
    own_rows,
    place,
)
from dilog.analysis.lineage.subjects import JOB_KIND
from dilog.analysis.runs.keys import among, job_key
from dilog.model.datasets import EXPOSURE
from dilog.model.schema import JOB, SERIES

STALE, RAN_ON_STALE, WAITING, CAUGHT_UP = (
    "stale",
    "ran on stale input",
    "not run since",
    "caught up",
)
NOT_AFFECTED, IN_DOUBT, FRESH, CANNOT_TELL = "not affected", "in doubt", "fresh", "cannot tell"
COLUMNS = (
    *("kind", "name", "hops", "state", "is_stale", "ran_on_stale_input", "stale_since"),
    *(
        "caught_up_at",
        "cause",
        "caused_by",
        "is_origin",
        "fed_by",
        "last_run_at",
        "run_id",
        *SERIES,
    ),
)
_node, _kind, _until, _since = (pl.col(name) for name in ("node", "kind", "until", "since"))
_is_stale, _has_run = pl.col("is_stale"), pl.col("ran_on_stale_input")


@dataclass(frozen=True)
class Standing:
    """The `spells` that came of some `origins`. Nothing is known of the `quiet` jobs."""

    graph: Graph
    runs: StepRuns
    origins: pl.DataFrame
    spells: Spells
    quiet: pl.Series
    causes: pl.Series
    """The nodes that were looked at for lapses."""

    def rows(
        self, reach: Hops, well: str, *, without_jobs_of: Collection[int] = ()
    ) -> pl.DataFrame:
        """A row per table, exposure and job of these nodes. One without a spell is `well`.

        A step and the table beyond it are one hop. Upstream, links and hops are negative.
        """
        graph, links = self.graph, as_series(reach.values())
        unsure = self._unsure()
        nodes = self._with_spells(graph.of(reach)).with_columns(
            hops=(links.abs() + 1) // 2 * links.sign(), is_unsure=among(_node, unsure)
        )
        data = nodes.filter(_kind.is_in([TABLE, EXPOSURE]))
        writes = graph.links.filter(among(pl.col("b"), data["node"])).select(node="a", table="b")
        steps = nodes.filter(kind=STEP).drop_nulls("job")
        wanted = pl.concat([writes["node"], steps["node"]])
        facts = self._of_steps(graph.steps.filter(among(_node, wanted)))
        own = graph.jobs.filter(among(_node, as_series(without_jobs_of)))
        inputs, placed = self._inputs(nodes), steps.select("node", "hops", "is_unsure")
        rows = pl.concat(
            [
                self._data(data, writes, facts, inputs),
                self._jobs(placed.join(facts, on="node"), own["of"], inputs),
            ],
            how="diagonal",
        )
        is_unknown = pl.col("is_unknown") | pl.col("is_unsure") | among(job_key, self.quiet)
        if well == FRESH:
            is_unknown |= (_kind == TABLE) & pl.col("job").is_null()
        unknown = rows.filter(is_unknown, _until.is_null(), kind=TABLE)["name"]
        is_fed_so = pl.col("fed_by").list.eval(pl.element().is_in(unknown.implode())).list.any()
        is_unknown |= (_kind == EXPOSURE) & is_fed_so
        order = _kind.replace_strict({JOB_KIND: 0, TABLE: 1, EXPOSURE: 2})
        return (
            rows.with_columns(
                state=pl.coalesce(
                    "state",
                    pl.when(_until < NEVER).then(pl.lit(CAUGHT_UP)),
                    pl.when(is_unknown).then(pl.lit(CANNOT_TELL)).otherwise(pl.lit(well)),
                ),
                stale_since=instant("since"),
                caught_up_at=instant("until"),
                last_run_at=instant("t"),
                fed_by=pl.col("fed_by").fill_null([]),
            )
            .with_columns(pl.col("is_origin", "ran_on_stale_input").fill_null(False))
            .sort("hops", order * (1 - 2 * (pl.col("hops") < 0)), "name", *JOB)
            .select(COLUMNS)
        )

    def _unsure(self) -> pl.Series:
        """All that follows from a step whose last run has no known outcome."""
        steps = self.graph.steps.filter(among(_node, self.causes))
        seeds = steps["node"].filter(self.runs.last_of(steps)["is_unknown"])
        return as_series(self.graph.reach(seeds))

    def _with_spells(self, nodes: pl.DataFrame) -> pl.DataFrame:
        spells = as_frame({n: self.spells[n] for n in nodes["node"] if n in self.spells})
        by = self.graph.nodes[self.origins["node"]]
        origins = self.origins.select(
            "seed",
            pl.col("cause").cast(pl.String),
            caused_by=by.select(pl.concat_str("job", "step", separator="/", ignore_nulls=True))[
                "job"
            ],
            origin=pl.int_range(pl.len()),
        )
        return nodes.join(
            spells.join(origins, on="origin"), on="node", how="left", maintain_order="left"
        ).with_columns(
            is_stale=_until.eq_missing(NEVER), is_origin=_node.eq_missing(pl.col("seed"))
        )

    def _of_steps(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Add each step's spell, its last run, and whether it has run on stale input."""
        steps, runs = self._with_spells(steps), self.runs
        passed = runs.of_steps.select("place", "worker", "end").filter(
            runs.of_steps.select(pl.col("is_good") | (pl.col("fault") == EMPTY)).to_series()
        )
        places = steps.select(place(_since.fill_null(NEVER))).to_series()
        first = own_rows(
            passed, passed["place"].search_sorted(places).cast(pl.Int64), steps["worker"]
        )
        last = runs.last_of(steps)
        return steps.with_columns(
            last["t"],
            last["is_unknown"],
            runs.ids.gather(last["row"]),
            ran_on_stale_input=(pl.lit(first["end"]) < _until).fill_null(False)
            & ~pl.col("is_origin"),
            has_failed=pl.lit(last["fault"].eq_missing(FAILED)) & _is_stale,
        )

    def _inputs(self, nodes: pl.DataFrame) -> pl.DataFrame:
        """The `input` of each step and exposure, by name, as far as it is among the nodes."""
        names = nodes.filter(_kind != STEP).select(a="node", input="name")
        return self.graph.links.join(names, on="a").select("input", node="b")

    def _data(
        self, data: pl.DataFrame, writes: pl.DataFrame, facts: pl.DataFrame, inputs: pl.DataFrame
    ) -> pl.DataFrame:
        """A table is told with the step that made it stale, or else that ran last."""
        writers = (
            writes.join(facts, on="node")
            .sort("is_stale", "is_origin", "t", "node")
            .group_by(node="table")
            .agg(
                pl.col(*SERIES, "t", "run_id", "is_unknown").last(),
                _has_run.any(),
                by_origin=pl.col("is_origin").any(),
            )
        )
        fed = pl.concat([inputs, writes.join(inputs, on="node").select("input", node="table")])
        return (
            data.drop(SERIES)
            .join(writers, on="node", how="left")
            .join(fed.group_by("node").agg(_fed_by), on="node", how="left")
            .with_columns(
                pl.col("is_origin") | pl.col("by_origin"),
                state=pl.when(_is_stale).then(pl.lit(STALE)),
            )
        )

    def _jobs(self, steps: pl.DataFrame, omitted: pl.Series, inputs: pl.DataFrame) -> pl.DataFrame:
        """A job stands as the worst of its steps."""
        members = self.graph.jobs.filter(~among(pl.col("of"), omitted)).drop("called_by")
        steps = steps.drop(JOB).join(members, on="node")
        fed = steps.select("node", "of").join(inputs, on="node").group_by("of").agg(_fed_by)
        is_origin = pl.col("is_origin") & _is_stale
        state = (
            pl.when(is_origin).then("cause")
            .when("has_failed").then(pl.lit(FAILED))
            .when(_is_stale, _has_run).then(pl.lit(RAN_ON_STALE))
            .when(_is_stale).then(pl.lit(WAITING))
        )  # fmt: skip
        told = (
            *JOB,
            "state",
            "is_stale",
            "until",
            "cause",
            "caused_by",
            "is_origin",
            "t",
            "run_id",
        )
        return (
            steps.with_columns(state=state)
            .sort("is_stale", is_origin, "has_failed", _has_run, "until", "t", "node")
            .group_by("of")
            .agg(
                pl.col(told).last(),
                pl.col("hops").sort_by(pl.col("hops").abs(), "hops").first(),
                _since.min(),
                pl.col("is_unknown", "is_unsure").any(),
                _has_run.any(),
                pl.when(pl.len() == 1).then(pl.col("step", "item").first()),
            )
            .join(fed, on="of", how="left")
            .with_columns(kind=pl.lit(JOB_KIND), name="job")
        )


_fed_by = pl.col("input").unique().sort().alias("fed_by")
