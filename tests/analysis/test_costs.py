import duckdb
import polars as pl
import pytest

import dilog
from dilog.settings import Settings
from tests.analysis.failing import DAY, at, run
from tests.service.server import answer, client_of
from tests.support import ROOT, cli, cli_json, history_of

CASES = ROOT / "tests" / "cases"
CHAIN = CASES / "chain.csv"
FIGURES = ("cost", "failed_cost", "retry_cost", "unpriced_runs")


def priced(rows, **prices):
    return history_of(rows, Settings({"prices": prices})).at("latest")


def billed(units, unit="DIUHours"):
    return {"billing_units": units, "billing_unit": unit}


def total(history, *columns):
    return history.costs(None).select(columns or FIGURES).row(0)


@pytest.mark.parametrize("by", ["job", "owner"])
def test_totals_equal_a_sum_in_sql(by, tmp_path):
    pl.read_csv(CHAIN).drop("cost_usd").write_csv(units := tmp_path / "units.csv")
    (tmp_path / "dilog.toml").write_text("[prices]\ncurrency = '$'\ndiu_hour = 0.25\nhour = 9")
    for file, amount in ((CHAIN, "cost_usd"), (units, "billing_units * 0.25")):
        expected = duckdb.sql(
            f"SELECT strftime(started_at, '%Y-%m'), {by}, sum({amount}), "
            f"coalesce(sum({amount}) FILTER (status = 'failed'), 0) FROM '{file}' GROUP BY ALL"
        ).fetchall()
        asked = (file, "--by", by, "--period", "month", "--now", "latest")
        rows = cli_json("cost", *asked)
        assert {(r["period"][:7], r[by]): (r["cost"], r["failed_cost"]) for r in rows} == {
            row[:2]: pytest.approx(row[2:]) for row in expected
        }
        assert {row["currency"] for row in rows} == {"USD"}
        assert sorted(r["cost"] for r in cli_json("consumption", *asked)) == sorted(
            r["cost"] for r in rows
        )


def test_parents_steps_and_called_jobs_count_once():
    rows = [
        run("m", "S", 0, 60, name="master", owner="ana"),
        run("c", "S", 1, 30, name="child", parent="m", is_job=True, cost=10.0, owner="bo"),
        run("x", "S", 2, 5, name="copy", parent="c", cost=4.0),
        run("y", "S", 8, 5, name="more", parent="c", **billed(100.0)),
        run("a1", "F", 32, 5, name="flow", parent="m", **billed(1.0)),
        run("a2", "S", 40, 5, name="flow", parent="m", attempt=2, **billed(2.0)),
    ]
    history = priced(rows, DIUHours=2, hour=1000)
    assert total(history) == (16, 0, 2, 0)
    assert history.costs("owner").select("owner", "cost").rows() == [("bo", 10), ("ana", 6)]
    assert total(history.filter(owner="bo"), "cost") == (10,)
    assert history.filter(job="child").costs().select("job", "cost").rows() == [("child", 10)]
    assert total(history.filter(job=["child", "master"]), "cost") == (16,)


def test_an_hour_has_its_systems_price_and_waste_counts_once():
    rows = [
        run("a", "F", 0, 60),
        run("a1", "F", 0, 15, name="copy", parent="a"),
        run("a2", "F", 15, 45, name="copy", parent="a", attempt=2),
        run("b", "F", 0, 30, system="odi"),
        run("c", "S", 40, 30, system="odi", rerun_of="b"),
    ]
    found = priced(rows, hour=4, odi={"hour": 10}).costs("system")
    assert found.select("system", *FIGURES[:3], "wasted_cost").rows() == [
        ("odi", 10, 0, 5, 5),
        ("test", 4, 3, 1, 4),
    ]


def test_a_run_without_a_price_is_unpriced_and_no_price_shows_no_money():
    rows = [
        run("a", "S", 0, **billed(2.0)),
        run("b", "S", 0, name="flow", **billed(8.0, "coreHour")),
        run("c", "S", 0, name="abroad", cost=5.0, cost_unit="USD"),
    ]
    history = priced(rows, currency="EUR", DIUHours=1)
    assert history.costs().select("job", "cost", "unpriced_runs").rows() == [
        ("load", 2, 0),
        ("abroad", None, 1),
        ("flow", None, 1),
    ]
    assert "none for USD and coreHour" in history._unpriced(2)
    assert total(priced(rows, currency="EUR", USD=0.9), "cost", "unpriced_runs") == (4.5, 2)
    assert "No system is called adf. Choose from test." in priced(rows, adf={"hour": 1})._unpriced(
        3
    )
    assert priced(rows[:2]).costs().is_empty()
    assert "cost" not in priced(rows[:2]).consumption()
    assert "Add [prices]" in cli("cost", CASES / "twins.csv").stderr


def test_a_slowdown_wastes_only_what_it_added():
    def days(name, cost):
        minutes = [(60 if day < 30 else 90) + day % 3 - 1 for day in range(45)]
        return [
            run(f"{name}{day}", "S", day * DAY, length, name=name, cost=cost(length))
            for day, length in enumerate(minutes)
        ]

    history = priced([*days("by_time", lambda m: m / 60), *days("flat", lambda m: 1.0)])
    assert dict(history.costs().select("job", "slowdown_cost").rows()) == {
        "by_time": pytest.approx(15 * 0.5, rel=0.05),
        "flat": 0,
    }


def test_a_month_is_set_against_the_month_before():
    rows = [run(f"r{day}", "S", day * DAY, cost=1.0) for day in range(-1, 91)]
    history = priced([*rows, run("once", "S", 40 * DAY, name="gone", cost=7.0)])
    may = history.at(at(100 * DAY)).filter(since="2026-05", until="2026-05").costs()
    assert may.select("job", "cost", "cost_before").rows() == [("load", 31, 30), ("gone", 0, 7)]
    months = history.costs(None, period="month").select("cost", "cost_before")
    assert months.rows() == [(31, None), (37, 31), (31, 37)]
    so_far = history.at("2026-05-05T12:00").costs(None, period="month")
    assert so_far.select("cost", "cost_before", "change_pct").row(-1) == (5, 5, 0)
    assert total(history.filter(since="80d"), "cost_before") == (None,)


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("Cost (€)", "1,25", (1.25, "EUR")),
        ("total_cost", "$1,200.50", (1200.5, "USD")),
        ("CREDITS_USED", "0.5", (0.5, "credits")),
        ("cost", "3", (3, None)),
    ],
)
def test_a_cost_column_is_read_with_its_currency(header, cell, expected, tmp_path):
    (tmp_path / "r.csv").write_text(
        f'run_id,job,status,started_at,{header}\n1,a,ok,2026-03-01 02:00,"{cell}"\n', "utf-8"
    )
    assert total(dilog.scan(tmp_path / "r.csv"), "cost", "currency") == expected


@pytest.mark.parametrize("prices", [{"hour": "2"}, {"adf": {"hour": -1}}, {"currency": 3}], ids=str)
def test_a_wrong_price_is_named(prices):
    with pytest.raises(dilog.DilogError, match=r"prices: .*(hour|currency)"):
        Settings({"prices": prices})


def test_the_api_answers_as_the_commands_do(tmp_path):
    (tmp_path / "dilog.toml").write_text('[[expect]]\njob = "finance_mart"\ndeadline = "05:50"\n')
    cli("load", CHAIN)
    api, period = client_of(), "start=2026-11-01&end=2026-11-02"
    (row,) = answer(api.get(f"/costs?by=owner&owner=cy&{period}"))["results"]
    assert (row["owner"], row["runs"], row["currency"]) == ("cy", 2, "USD")
    (row,) = answer(api.get(f"/sla?{period}"))["results"]
    assert (row["workflowId"], row["target"]) == ("finance_mart", "by 05:50 UTC")
    assert answer(api.get("/breaches?job=stage_customers"))["results"] == []
