"""The two questions: what lies downstream of a run, job or table, and what lies around one."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from dilog.analysis.lineage import lapses
from dilog.analysis.lineage.graph import STEP, Graph, Hops, as_series
from dilog.analysis.lineage.staleness import Spells, done_before, staleness
from dilog.analysis.lineage.standing import FRESH, IN_DOUBT, NOT_AFFECTED, Standing
from dilog.analysis.lineage.step_runs import FAILED, NEVER, SKIPPED, StepRuns
from dilog.analysis.lineage.subjects import Subject
from dilog.analysis.runs.keys import among, job_key, root_key, series_key
from dilog.model.schema import complete
from dilog.model.status import is_failed, is_finished

UPSTREAM, ITSELF, DOWNSTREAM = "upstream", "itself", "downstream"
_node, _seed = pl.col("node"), pl.col("seed")


@dataclass(frozen=True)
class Record:
    """What is known of some steps' past."""

    graph: Graph
    runs: StepRuns
    lapses: pl.DataFrame
    present: pl.DataFrame
    """The last of the `lapses.spells` of each step."""

    quiet: pl.Series
    """The keys of the jobs that have ended, or whose logs have stopped."""

    def standing(self, origins: pl.DataFrame, spells: Spells, causes: pl.Series) -> Standing:
        """For making rows."""
        return Standing(self.graph, self.runs, origins, spells, self.quiet, causes)

    def at_present(self, causes: Iterable[int], within: set[int]) -> Standing:
        """What the lapses of these nodes have left stale. One that is long mended is left out."""
        causes = as_series(causes)
        origins = self.present.filter(among(_seed, causes) | among(_node, causes))
        spells = staleness(self.graph, self.runs, origins, within)
        lasting = {spell.origin for spell in spells.values() if spell.until == NEVER}
        spells = {node: spell for node, spell in spells.items() if spell.origin in lasting}
        return self.standing(origins, spells, causes)


def of_run(record: Record, tree: pl.DataFrame) -> pl.DataFrame:
    """The impact of a run or step, which is the first row of `tree`, with its steps."""
    graph = record.graph
    own = graph.steps.filter(among(pl.col("key"), tree.select(series_key)["key"]))["node"]
    origins = lapses.spells(_lapses_of(record, tree, own))
    if origins.height:
        spared = set().union(*done_before(record.runs, origins).values())
        reach = _from_origins(graph, origins, spared)
        spells = staleness(graph, record.runs, origins, {*reach, *origins["seed"]})
        standing = record.standing(origins, spells, own)
        found = standing.rows(reach, NOT_AFFECTED, without_jobs_of=origins["node"])
        has_mattered = (found["is_stale"] | found["ran_on_stale_input"]).any()
        if has_mattered or not origins["is_slight"].all():
            return found
    failed = tree.filter(is_failed, kind="test").select(series_key)["key"]
    tests = graph.steps.filter(among(pl.col("key"), failed))["node"]
    tested = {table for test in tests for table in graph.up[test]}
    reach = graph.reach(tested or _outputs(graph, () if has_failed(tree) else own))
    well = IN_DOUBT if tested else NOT_AFFECTED
    return record.standing(origins, {}, own).rows(reach, well, without_jobs_of=own)


def has_failed(runs: pl.DataFrame) -> bool:
    """Whether the first of these runs failed, or a step of it did."""
    is_bad = pl.col("status").is_in(["failed", "cancelled"]) | (pl.col("steps_failed") > 0)
    return bool(runs.head(1).select((is_bad & is_finished).any()).item())


def last_writers(record: Record, tree: pl.DataFrame) -> list[int]:
    """The steps of a run that write, and have not run since."""
    steps = record.graph.steps.filter(
        "writes", among(pl.col("key"), tree.select(series_key)["key"])
    )
    is_last = record.runs.last_of(steps)["root"] == tree.select(root_key).item(0, 0)
    return steps["node"].filter(is_last).to_list()


def _lapses_of(record: Record, tree: pl.DataFrame, own: pl.Series) -> pl.DataFrame:
    """Its own. A step that writes nothing has those of the steps that its failure held up."""
    graph, first = record.graph, tree.head(1)
    top, root = first.select(top=job_key, root=root_key).row(0)
    steps = graph.steps.filter(top=top)
    is_of_run = (pl.col("root") == root) | (pl.col("run_id") == first["root_run_id"][0])
    of_run = record.lapses.filter(
        is_of_run,
        among(_node, steps["node"]),
        among(_node, steps.filter("writes")["node"]) | (_seed != _node),
        ~pl.col("is_slight") | (pl.col("until") < NEVER),
    )
    status, found = first["status"][0], of_run.filter(among(_node, own))
    if status == "skipped" and not of_run.height:
        skipped = record.runs.of_steps.filter("is_skipped", among(_node, own), root=root)
        skipped = skipped.filter(among(_node, steps.filter("writes")["node"]))
        skipped = skipped.with_columns(
            seed="node",
            cause=pl.lit(SKIPPED),
            since="t",
            until=record.runs.good_after(skipped, "t")["end"].fill_null(NEVER),
            is_own=True,
            is_slight=False,
        )
        return complete(skipped.lazy(), lapses.LAPSES).collect()
    if first["depth"][0] == 0:
        return of_run
    if found.height or status not in ("failed", "cancelled"):
        return found
    held_up = of_run.filter(~pl.col("is_own") | among(_node, _whole_jobs(graph)))
    # Where the step's inputs are known, as a test's are, it holds up only what follows from them.
    inputs = [table for step in own for table in graph.up[step]]
    if inputs and first["kind"][0] == "test":
        return held_up.filter(among(_node, as_series(graph.reach(inputs))))
    return held_up


def of_subject(record: Record, subject: Subject, causes: Hops, reach: Hops) -> pl.DataFrame:
    """The impact of a job or table as things are. Of a job in trouble, only that of the trouble."""
    graph = record.graph
    standing = record.at_present(causes, {*causes, *reach})
    writers = [step for table in subject.data for step in graph.up[table]]
    origins = standing.origins.with_row_index("origin").filter(
        among(pl.col("origin"), as_series({spell.origin for spell in standing.spells.values()}))
    )
    troubled = origins.filter(among(_node, as_series(subject.steps)))
    fed = [step for step in subject.steps if step in standing.spells and graph.down[step]]
    fed += troubled.filter(_seed != _node)["seed"].to_list()
    if fed and not subject.data:
        spared = set().union(*done_before(record.runs, troubled).values()) - {*fed}
        reach = _from_origins(graph, troubled, spared)
        reach = (
            graph.reach(_outputs(graph, (s for s in fed if s not in reach)), without=spared) | reach
        )
    checks = graph.steps.filter(~pl.col("writes"), system="dbt")["node"]
    failed = troubled.filter(among(_node, checks), cause=FAILED)["node"]
    tested = set() if fed else {table for test in failed for table in graph.up[test]}
    reach, well = (graph.reach(tested), IN_DOUBT) if tested else (reach, NOT_AFFECTED)
    return standing.rows(reach, well, without_jobs_of=[*subject.steps, *writers])


def around(record: Record, subject: Subject, causes: Hops) -> pl.DataFrame:
    """A row per thing that feeds the subject, is it, or is fed by it, with its `direction`."""
    graph = record.graph
    below, above = downstream(graph, subject), graph.reach(subject.nodes, upwards=True)
    below |= dict.fromkeys(subject.steps, 0)
    # In a cycle everything is on both sides, and is told on the nearer.
    above = {node: n for node, n in above.items() if node not in below or n < below[node]}
    standing, hops = record.at_present(causes, set(causes)), pl.col("hops")
    rows = standing.rows(below | {node: -links for node, links in above.items()}, FRESH)
    direction = (
        pl.when(hops < 0).then(pl.lit(UPSTREAM))
        .when(hops > 0).then(pl.lit(DOWNSTREAM))
        .otherwise(pl.lit(ITSELF))
    )  # fmt: skip
    return rows.select(direction.alias("direction"), pl.all()).with_columns(hops.abs())


def all_stale(record: Record) -> pl.DataFrame:
    """A row per table, job and exposure that is stale, whatever the cause."""
    nodes = range(record.graph.nodes.height)
    standing = record.at_present(nodes, set(nodes))
    stale = {node: 0 for node, spell in standing.spells.items() if spell.until == NEVER}
    return standing.rows(stale, FRESH)


def downstream(graph: Graph, subject: Subject) -> Hops:
    """What a job writes, or a table itself, and all that follows from that."""
    return graph.reach([*_outputs(graph, subject.steps), *subject.data])


def _from_origins(graph: Graph, origins: pl.DataFrame, spared: set[int]) -> Hops:
    """Hops count from the steps that went wrong, rather than from those that they held up."""
    reach = Hops()
    for is_own in (True, False):
        seeds = origins.filter(is_own=is_own)["seed"]
        following = (seed for seed in seeds if seed not in reach)
        reach = graph.reach(_outputs(graph, following), without=spared) | reach
    return reach


def _outputs(graph: Graph, nodes: Iterable[int]) -> set[int]:
    """What these steps write. A table stands for itself."""
    return {out for n in nodes for out in (graph.down[n] if graph.kinds[n] == STEP else [n])}


def _whole_jobs(graph: Graph) -> pl.Series:
    return graph.steps.filter(pl.col("step").is_null())["node"]
