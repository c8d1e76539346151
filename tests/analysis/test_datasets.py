"""What runs read and wrote, and which names are one dataset."""

import json
import uuid
from datetime import timedelta

import polars as pl
import pytest

import dilog
from dilog.model.datasets import listed
from dilog.settings import Settings
from tests.records import write
from tests.support import T0, cli, history_of


def run(job, day=0, status="succeeded", **facts):
    start = T0 + timedelta(days=day)
    times = {"started_at": start, "ended_at": start + timedelta(minutes=5)}
    return {"run_id": str(uuid.uuid4()), "name": job, "status": status, **times, **facts}


def edges(history, by="job"):
    found = history._edges().select(pl.coalesce("exposure", by), "direction", "dataset")
    return {" ".join(row) for row in found.rows()}


def settings(tmp_path, text):
    (tmp_path / "dilog.toml").write_text(text)
    return Settings.load(tmp_path / "dilog.toml")


def test_a_cell_may_list_names_in_any_usual_way():
    cells = {
        "a, b": ["a", "b"],
        "a;b | c": ["a", "b", "c"],
        '["dw.a", "dw.b"]': ["dw.a", "dw.b"],
        "['a']": ["a"],
        "[a, b]": ["a", "b"],
        "{a,b}": ["a", "b"],
        "[dbo].[Sales, EU], Order Lines": ["[dbo].[Sales, EU]", "Order Lines"],
        "jdbc:sqlserver://host;database=dw": ["jdbc:sqlserver://host;database=dw"],
        "N/A": [],
        "[]": [],
        "with x as (select extract(year from d), 'from y' from s.a) -- from z\n"
        "select 1 from x join [s].[b] on 1 join unnest(q)": ["[s].[b]", "s.a"],
    }
    found = pl.DataFrame({"cell": list(cells)}).select(listed(pl.col("cell")))["cell"]
    assert [sorted(names) for names in found] == [sorted(names) for names in cells.values()]


def test_a_name_joins_the_only_one_that_ends_in_it():
    history = history_of(
        [
            run("copy", system="adf", source="orders", target="[RAW].[Orders]"),
            run("model", system="x", source='"dw"."raw"."orders"', target="dw.mart.orders"),
            run("export", system="y", source="mart.orders, art.orders"),
            run("vague", system="z", source="orders"),
        ]
    )
    assert edges(history) == {
        *("copy read orders", "copy write dw.raw.orders"),
        *("model read dw.raw.orders", "model write dw.mart.orders"),
        *("export read dw.mart.orders", "export read art.orders", "vague read orders"),
    }


def test_what_one_step_copies_from_is_not_what_it_copies_to():
    history = history_of([run("copy", source="orders", target="stage.orders")])
    assert edges(history) == {"copy read orders", "copy write stage.orders"}


def test_dev_and_prod_are_never_one(tmp_path):
    rows = [
        run("load", system="adf", workspace="adf-prod", target="raw.a"),
        run("try", system="adf", workspace="adf-dev", target="raw.a"),
        run("model", system="x", workspace="shop/prod", source="dw.raw.a"),
        run("other", system="y", workspace="blue", source="raw.a"),
    ]
    found = dict(history_of(rows)._edges().select("job", "dataset").rows())
    assert found["load"] == found["model"]
    assert len({found["load"], found["try"], found["other"]}) == 3
    placed = settings(tmp_path, '[workspaces.blue]\nenvironment = "development"')
    found = dict(history_of(rows, placed)._edges().select("job", "dataset").rows())
    assert found["other"] == found["try"] != found["load"]
    # dbt's default target alone parts nothing.
    rows = [rows[0], rows[2] | {"workspace": "shop/dev"}]
    assert edges(history_of(rows)) == {"load write dw.raw.a", "model read dw.raw.a"}


def test_the_settings_declare_datasets_and_join_names(tmp_path):
    declared = settings(
        tmp_path,
        '[datasets]\n"dw.orders" = ["asset 7", "OrdersSink"]\n'
        '[[expect]]\njob = "export_*"\nreads = "orders"\nwrites = ["bi.sales"]',
    )
    rows = [run("a", target="asset 7"), run("b", source="orderssink"), run("export_1")]
    history = history_of(rows, declared)
    assert edges(history) == {
        *("a write dw.orders", "b read dw.orders"),
        *("export_1 read dw.orders", "export_1 write bi.sales"),
    }
    assert set(history.freshness()["dataset"]) == {"dw.orders", "bi.sales"}


def test_a_failure_that_names_nothing_stands_for_what_its_job_always_writes():
    rows = [run("load", day, target=f"dw.a, dw.part{day % 2}") for day in range(4)]
    history = history_of([*rows, run("load", 4, "failed")]).at("latest")
    failed = history.datasets().filter(status="failed")
    assert failed.select("direction", "dataset", "is_assumed").rows() == [("write", "dw.a", True)]
    assert history.freshness().filter(table="dw.a")["reason"].item() == "its last write failed"
    assert edges(history) == {"load write dw.a", "load write dw.part0", "load write dw.part1"}


def test_a_table_that_a_job_has_left_is_no_edge_and_makes_no_name_ambiguous():
    rows = [run("load", day, target="old.a" if day < 3 else "new.a") for day in range(6)]
    history = history_of([*rows, run("use", system="x", source="a")])
    assert edges(history) == {"load write new.a", "use read new.a"}
    assert set(history.datasets()["dataset"]) == {"old.a", "new.a"}


def event(job, kind, minute, inputs=(), outputs=()):
    return {
        "eventType": kind,
        "eventTime": (T0 + timedelta(minutes=minute)).isoformat(),
        "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, job))},
        "job": {"namespace": "etl", "name": job},
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def test_events_add_up_across_loads_with_their_links_and_without_passwords(tmp_path):
    def table(name, host="etl:hunter2x9@prod:5432"):
        return {"namespace": f"postgres://{host}", "name": name}

    folder = {"namespace": "s3a://lake", "name": "/warehouse/sales"}
    link = {"identifiers": [{"namespace": "hive://meta", "name": "mart.sales", "type": "TABLE"}]}
    linked = folder | {"facets": {"symlinks": link}}
    first = [
        event("spark", "START", 0, [table("a, b")], [folder]),
        event("load", "COMPLETE", 0, outputs=[table("c", "prod"), table("c", "dev")]),
        event("scan", "COMPLETE", 9, [folder | {"namespace": "s3://lake"}]),
    ]
    store = dilog.Store(tmp_path / "store")
    store.load(write(tmp_path / "1.jsonl", first))
    store.load(write(tmp_path / "2.jsonl", [event("spark", "COMPLETE", 5, [table("c")], [linked])]))
    history = store.history()
    assert edges(history) == {
        *("spark read a, b", "spark read c (postgres://prod)", "spark write mart.sales"),
        *("load write c (postgres://prod)", "load write c (postgres://dev)"),
        "scan read mart.sales",
    }
    assert history.datasets().filter(job="spark").height == 3
    for part in (tmp_path / "store").rglob("*.parquet"):
        assert "hunter2x9" not in str(pl.read_parquet(part).to_dicts())
    assert "mart.sales" in cli("datasets", "--store", tmp_path / "store", "--format", "csv").stdout


def copy(name, given, **fields):
    names = {"activityRunId": name, "activityName": name, "pipelineRunId": "p", "pipelineName": "p"}
    state = {"activityType": "Copy", "status": "Succeeded", "activityRunStart": T0.isoformat()}
    return {**names, **state, "input": given, **fields}


def test_a_copy_names_its_tables_in_a_query_a_script_a_reference_or_its_properties(tmp_path):
    generic = {"referenceName": "AnyTable", "parameters": {"SchemaName": "s", "TableName": "c"}}
    lakehouse = {"datasetSettings": {"typeProperties": {"schema": "dbo", "table": "d"}}}
    script = {"preCopyScript": "TRUNCATE TABLE [stg].[b]"}
    copies = [
        copy("1", {"source": {"sqlReaderQuery": "SELECT * FROM erp.a"}, "sink": script}),
        copy("2", {"inputs": [generic], "outputs": [{"referenceName": "Sink"}]}),
        copy("3", {"sink": lakehouse, "inputs": [generic | {"parameters": {"n": "1"}}]}),
        copy("4", {"sink": script}, userProperties={"Destination": "e"}),
        copy("5", {"source": "odd", "inputs": 3}),
    ]
    history = dilog.scan(write(tmp_path / "runs.jsonl", copies))
    assert history.problems().is_empty()
    assert edges(history, "step") == {
        *("1 read erp.a", "1 write stg.b", "2 read s.c", "2 write Sink"),
        *("3 write dbo.d", "4 write e"),
    }


def test_parameters_tell_where_they_say_which_way():
    entity = '{"key":"dataref:c1/ERP/TABLE_ENTITY:ORDERS"}'
    rows = [
        run("a", parameters={"SOURCE": entity, "P_TGT_SCHEMA": "DW", "P_TGT_TABLE": "F"}),
        run("b", parameters={"TABLE_NAME": "x", "SOURCE": "crm", "TARGET_SCHEMA": "DW"}),
    ]
    assert edges(history_of(rows)) == {"a read ERP.ORDERS", "a write DW.F"}


def artifact(kind, invocation, day, **content):
    at = (T0 + timedelta(days=day)).isoformat()
    version = f"https://schemas.getdbt.com/dbt/{kind}/v6.json"
    metadata = {"dbt_schema_version": version, "generated_at": at, "invocation_id": invocation}
    return {"metadata": metadata, **content}


def manifest(invocation, day, schema):
    def node(name, *parents, kind="table"):
        relation = f'"{schema}"."{name}"' if kind == "table" else None
        depends_on = {"nodes": list(parents)}
        config = {"materialized": kind}
        return {"name": name, "relation_name": relation, "config": config, "depends_on": depends_on}

    nodes = {
        "model.shop.a": node("a", "source.shop.erp.raw"),
        "model.shop.thin": node("thin", "model.shop.a", kind="ephemeral"),
        "model.shop.b": node("b", "model.shop.thin"),
        "test.shop.unique_a": node("unique_a", "model.shop.a", kind="test"),
    }
    return artifact(
        *("manifest", invocation, day),
        nodes=nodes,
        sources={"source.shop.erp.raw": {"name": "raw", "schema": "erp", "identifier": "raw"}},
        metrics={"metric.shop.m": {"name": "m", "depends_on": {"nodes": ["model.shop.b"]}}},
        exposures={
            "exposure.shop.cfo": {"name": "cfo", "depends_on": {"nodes": ["metric.shop.m"]}}
        },
    )


@pytest.mark.parametrize(
    ("invocation", "day", "schema", "is_first"),
    [("i", 0, "dw", True), ("parse", 8, "dw", False), ("parse", -1, "dev", True)],
)
def test_a_manifest_tells_of_nodes_that_did_not_run(tmp_path, invocation, day, schema, is_first):
    results = [
        {"unique_id": "model.shop.a", "status": "error", "relation_name": "dw.a"},
        {"unique_id": "test.shop.unique_a", "status": "skipped", "relation_name": "audit.u"},
    ]
    files = [manifest(invocation, day, schema), artifact("run-results", "i", 0, results=results)]
    store = dilog.Store(tmp_path / "store")
    for number, content in enumerate(files if is_first else files[::-1]):
        (tmp_path / f"{number}.json").write_text(json.dumps(content))
        store.load(tmp_path / f"{number}.json")
    history = store.history()
    assert edges(history, "step") == {
        *("a read erp.raw", "a write dw.a", "unique_a read dw.a"),
        *("b read dw.a", f"b write {schema}.b", f"cfo exposure {schema}.b"),
    }
    assert history.datasets().select("step", "direction", "dataset").sort(pl.all()).rows() == [
        ("a", "read", "erp.raw"),
        ("a", "write", "dw.a"),
        ("unique_a", "read", "dw.a"),
    ]
