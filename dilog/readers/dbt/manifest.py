"""manifest.json: what each node reads and feeds, and whose it is. It proves no run."""

import polars as pl

from dilog.model.datasets import EXPOSURE, READ, WRITE
from dilog.readers.dbt import common
from dilog.readers.format import Context, Format, Parsed
from dilog.readers.values import filled, text_map, texts

_META, _TEXTS = pl.Struct(texts("owner")), pl.List(pl.String)
_OWNER = pl.Struct(texts("name", "email"))
_NODE = pl.Struct(
    {
        **texts("name", "label", "type", "url", "relation_name", "group", "attached_node"),
        **texts("database", "schema", "alias", "identifier"),
        "tags": _TEXTS,
        "meta": _META,
        "source_meta": _META,
        "owner": _OWNER,
        "config": pl.Struct({**texts("materialized", "group"), "meta": _META}),
        "depends_on": pl.Struct({"nodes": _TEXTS}),
    }
)
_SECTIONS = ("nodes", "sources", "exposures", "unit_tests", "metrics", "semantic_models", "groups")
_MOST_EPHEMERAL = 8

_node, _parent = pl.col("node"), pl.col("parent")
_is_written = _node.str.contains(r"^(?:model|seed|snapshot)\.")


def _read(records: pl.LazyFrame, _: Context) -> Parsed:
    kinds = records.select("row", kind=pl.lit("manifest"))
    records, rejected = common.artifacts(records, "nodes")
    nodes = _described(records).cache()
    told = ("row", "observed_at", "attributes")
    own = nodes.select(
        *told,
        run_id=pl.format("{}/{}", "run_id", _node),
        target=pl.when(_is_written).then("relation"),
        source=pl.when(_node.str.starts_with("source.")).then("relation").otherwise("reads"),
    )
    # The next command overwrites the manifest, so it also serves those shortly before it.
    designs = (
        nodes.select(*told, run_id=common.design_id(_node, pl.col("observed_at") - ago))
        for ago in (pl.duration(), pl.duration(weeks=1))
    )
    mentions = [
        some.with_columns(mention=True) for some in (own, *designs, *_graphs(records, nodes))
    ]
    return Parsed(mentions, kinds, problems=[rejected], idle=records.select("row"))


def _graphs(records: pl.LazyFrame, nodes: pl.LazyFrame) -> list[pl.LazyFrame]:
    """The whole project, for its own invocation and for those of the weeks around it."""
    is_exposure, is_source = _node.str.starts_with("exposure."), _node.str.starts_with("source.")
    name = common.node_columns(_node)["name"]
    reads = nodes.filter((pl.col("materialized") == "ephemeral").not_().fill_null(True)).select(
        "row",
        step=pl.when(is_exposure).then(pl.coalesce(filled(pl.col("label")), name)).otherwise(name),
        direction=pl.when(is_exposure).then(pl.lit(EXPOSURE)).otherwise(pl.lit(READ)),
        table=pl.when(is_source).then(pl.concat_list("relation")).otherwise("tables"),
    )
    writes = nodes.filter(_is_written).select(
        "row", step=name, direction=pl.lit(WRITE), table="relation"
    )
    edges = pl.concat([reads.explode("table", empty_as_null=True), writes]).drop_nulls().unique()
    graphs = edges.sort(pl.all()).group_by("row").agg(graph=pl.struct(pl.exclude("row")))
    projects = common.with_package(
        records.with_columns(folder="project_name"), pl.col("nodes").map.keys()
    )
    projects = (
        projects.select("row", "run_id", "observed_at", "package").join(graphs, on="row").cache()
    )
    at = pl.col("observed_at")
    ids = (common.design_id(pl.col("package"), at + pl.duration(weeks=n)) for n in (-1, 0, 1))
    return [
        projects.select("row", "observed_at", "graph", run_id=run_id).drop_nulls("run_id")
        for run_id in (pl.col("run_id"), *ids)
    ]


def _entries(records: pl.LazyFrame, *sections: str) -> pl.LazyFrame:
    return pl.concat(
        records.select("row", "run_id", "observed_at", entry=pl.col(section).map.entries())
        .explode("entry", empty_as_null=True)
        .drop_nulls("entry")
        .unnest("entry")
        .rename({"key": "node"})
        .unnest("value")
        for section in sections
    )


def _listed(values: pl.Expr) -> pl.Expr:
    return values.drop_nulls().unique().sort().str.join(", ")


def _described(records: pl.LazyFrame) -> pl.LazyFrame:
    config, owner = pl.col("config").struct, pl.col("owner").struct
    person = pl.coalesce(filled(owner["name"]), owner["email"])
    # Old manifests have a `relation_name` only for the nodes that were compiled.
    is_table = _node.str.starts_with("source.") | (
        _is_written & (config["materialized"] != "ephemeral")
    )
    table = pl.coalesce("identifier", "alias")
    in_parts = pl.concat_str("database", "schema", separator=".", ignore_nulls=True) + "." + table
    groups = _entries(records, "groups").select("row", group="name", of_group=person)
    nodes = (
        _entries(records, *_SECTIONS[:-1])
        .with_columns(
            group=pl.coalesce("group", config["group"]),
            relation=common.relation(
                pl.coalesce("relation_name", pl.when(is_table).then(in_parts))
            ),
            materialized=config["materialized"],
        )
        .join(groups.unique(["row", "group"]), on=["row", "group"], how="left")
        .with_columns(
            owner=pl.coalesce(
                _names(config["meta"].struct["owner"]),
                *(_names(pl.col(meta).struct["owner"]) for meta in ("meta", "source_meta")),
                person,
                "of_group",
            )
        )
        .cache()
    )
    edges, nodes = _edges(nodes), _with_owners_of_tests(nodes)
    inputs = (
        edges.join(nodes.select("row", "relation", parent="node"), on=["row", "parent"], how="left")
        .group_by("row", "node")
        .agg(parents=_listed(_parent), reads=_listed(pl.col("relation")), tables="relation")
        .with_columns(filled(pl.col("reads")))
    )
    exposure = pl.struct("type", "owner", "url", name=pl.coalesce(filled(pl.col("label")), "name"))
    exposures = (
        nodes.filter(_node.str.starts_with("exposure."))
        .select("row", "node", exposure=exposure.struct.json_encode())
        .join(edges, on=["row", "node"])
        .group_by("row", node="parent")
        .agg(exposures="[" + _listed(pl.col("exposure")) + "]")
    )
    return (
        nodes.join(inputs, on=["row", "node"], how="left")
        .join(exposures, on=["row", "node"], how="left")
        .with_columns(
            attributes=text_map(
                **{name: pl.col(name) for name in ("node", "materialized", "relation", "reads")},
                **{name: pl.col(name) for name in ("owner", "exposures")},
                depends_on=pl.col("parents"),
                tags=filled(pl.col("tags").list.sort().list.join(", ")),
            )
        )
    )


def _with_owners_of_tests(nodes: pl.LazyFrame) -> pl.LazyFrame:
    """A test without an owner has that of the model it is declared on, else of all it reads."""
    tested = (
        nodes.filter(_node.str.contains(r"^(?:unit_)?test\."))
        .select("row", "node", "attached_node", parent=pl.col("depends_on").struct["nodes"])
        .explode("parent", empty_as_null=True)
        .filter((_parent == pl.col("attached_node")).fill_null(True))
        .join(nodes.select("row", "owner", parent="node"), on=["row", "parent"])
        .group_by("row", "node")
        .agg(of_tested=_listed(pl.col("owner")))
    )
    return nodes.join(tested, on=["row", "node"], how="left").with_columns(
        owner=pl.coalesce("owner", filled(pl.col("of_tested")))
    )


def _names(owner: pl.Expr) -> pl.Expr:
    """`meta.owner` is free: a name, a list of them, or an object with one."""
    return filled(
        pl.when(owner.str.starts_with("{"))
        .then(pl.coalesce(owner.str.json_path_match(f"$.{key}") for key in ("name", "email")))
        .when(owner.str.starts_with("["))
        .then(owner.str.replace_all(r'[\[\]"]', "").str.replace_all(", ?", ", "))
        .otherwise(owner)
    )


def _edges(nodes: pl.LazyFrame) -> pl.LazyFrame:
    """Each `node` and `parent`. Its parents stand for an ephemeral model or a metric."""
    direct = (
        nodes.select("row", "node", "materialized", parent=pl.col("depends_on").struct["nodes"])
        .explode("parent", empty_as_null=True)
        .drop_nulls("parent")
        .cache()
    )
    never_runs = (pl.col("materialized") == "ephemeral") | _node.str.contains(
        "^(?:metric|semantic)"
    )
    behind = direct.filter(never_runs).select("row", parent="node", further="parent")
    edges = direct.drop("materialized")
    for _ in range(_MOST_EPHEMERAL):
        joined = edges.join(behind, on=["row", "parent"], how="left")
        edges = joined.select("row", "node", parent=pl.coalesce("further", "parent")).unique()
    return edges.cache()


FORMAT = Format(
    name="dbt-manifest",
    title="dbt manifests",
    system="dbt",
    version=2,
    recognises=common.has_schema("manifest"),
    fields={"metadata": common.METADATA, **dict.fromkeys(_SECTIONS, pl.Map(pl.String, _NODE))},
    read=_read,
    exactness=1,
)
