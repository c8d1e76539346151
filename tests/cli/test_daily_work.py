"""The questions of a morning after a failure, and what each command says to them."""

from pathlib import Path

import pytest

import dilog
from dilog.history.lookups import with_typable_ids
from tests.fronts import CASES
from tests.service.server import answer, client_of
from tests.support import T0, cli, cli_json, history_of

CHAIN = (CASES / "chain.csv", "--now", "latest")


def test_every_answer_names_the_same_stale_tables():
    Path("dilog.toml").write_text('[[expect]]\ntable = "mart.finance"\nmax_age = "26h"')
    stale = {row["table"]: row["owner"] for row in cli_json("stale", *CHAIN)}
    assert stale == {"stg.orders": "ana", "dw.fact_sales": "ana", "mart.finance": "cy"}
    impact = cli_json("impact", "245", *CHAIN)
    assert {row["name"] for row in impact if row["kind"] == "table"} == set(stale)
    assert "No table is known to be stale." in cli("stale", *CHAIN, "--owner", "bo").stderr


def test_a_failure_leads_to_its_run_with_its_owner_and_cost():
    assert "The run: dilog show 245" in cli("check", *CHAIN).stdout
    fields = cli("show", "245", *CHAIN).stdout.split()
    assert [fields[fields.index(name) + 1] for name in ("Owner", "Cost")] == ["ana", "0.03"]


def test_a_comparison_shows_the_rows_that_the_log_has():
    assert "92,546" in cli("explain", "247", *CHAIN, "--against", "3").stdout


def test_python_takes_an_id_as_a_number_and_refuses_an_unknown_form():
    history = dilog.scan(CHAIN[0]).at("latest")
    assert history.run(245)["job"].item() == "stage_orders"
    assert history.compare(247, 3)["other_run_id"].item() == "3"
    assert history.impact(245)["is_stale"].sum() == 5
    with pytest.raises(dilog.DilogError, match="not 'pdf'"):
        history.report("pdf")


def test_costs_have_a_total_in_their_currency_and_months_no_time_of_day():
    result = cli("cost", *CHAIN, "--period", "month", "--until", "2026-11", env={"COLUMNS": "80"})
    assert result.stdout.splitlines()[-1].split()[:2] == ["2026-11", "180.40"]
    assert "In all 180.40 USD, of which 0.00 USD was wasted." in result.stderr


def test_an_empty_answer_says_that_the_logs_end_before_the_period():
    said = cli("failures", CHAIN[0], "--now", "2027-02-01", "--since", "7d").stderr
    assert "The newest record is from 2027-01-01 05:56 UTC" in said


@pytest.mark.parametrize(
    ("command", "name", "words"),
    [
        ("report", "week.pdf", "does not write .pdf files"),
        ("runs", "runs.XLSX", "does not write .xlsx files"),
        ("runs", "gone/runs.csv", "runs.csv: No such file or directory."),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_in_plain_words(command, name, words):
    result = cli(command, *CHAIN, "--output", name)
    assert (result.exit_code, words in result.stderr, Path(name).exists()) == (2, True, False)


def test_a_pipe_gets_a_whole_ocid_and_a_terminal_its_end():
    ocid = "ocid1.disworkspace.oc1.uk.aaaapubxttie"
    Path("t.csv").write_text(f"run_id,job,status,workspace\n1,a,failed,{ocid}\n")
    assert ocid in cli("runs", "t.csv").stdout
    assert "…pubxttie" in cli("runs", "t.csv", env={"COLUMNS": "80"}).stdout


def test_a_short_id_is_the_same_in_any_version_and_company():
    ids = ["scheduled__2026-03-01T00:00:00+00:00", "売上" * 200]
    for some in (ids, ids[:1]):
        history = history_of([{"run_id": id, "scope": "s", "started_at": T0} for id in some])
        short = with_typable_ids(history, history.runs().sort("run_id"), short=True)["run_id"]
        assert short.to_list() == ["xckmm4bp", "xoc37d66"][: len(some)]


def test_the_api_lists_datasets_and_freshness():
    Path("t.csv").write_text(
        "run_id,job,status,started_at,source,target\n"
        "1,a,succeeded,2026-03-01T02:00Z,raw,stg\n2,b,failed,2026-03-01T03:00Z,stg,dw\n"
    )
    cli("load", "t.csv")
    with client_of() as client:
        uses = answer(client.get("/datasets?job=b"))["results"]
        tables = answer(client.get("/freshness?job=b"))["results"]
    assert {(use["direction"], use["dataset"]) for use in uses} == {
        ("read", "stg"),
        ("write", "dw"),
    }
    assert [(table["table"], table["verdict"]) for table in tables] == [("dw", "never loaded")]


@pytest.mark.parametrize("command", ["cost", "consumption"])
def test_a_narrow_table_keeps_what_it_was_asked_to_total_by(command):
    text = cli(command, *CHAIN, "--by", "job", "--by", "owner", env={"COLUMNS": "80"}).stdout
    assert next(line for line in text.splitlines() if "stage_orders" in line).split()[1] == "ana"
