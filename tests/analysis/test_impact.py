"""What is stale because of what, and which findings follow from which."""

import json
from datetime import timedelta

import pytest

import dilog
from dilog.history.lineage import impact_of
from dilog.model.errors import DilogError
from dilog.settings import Settings
from tests.service.server import answer, client_of
from tests.support import T0, cli, cli_json, history_of

DAYS = 12
LAST = DAYS - 1
CHAIN = {
    "stage": (0, "erp.orders", "stg.orders"),
    "fact": (1, "stg.orders", "dw.fact"),
    "mart": (2, "dw.fact", "mart.finance"),
}


def at(day, hour):
    return T0 + timedelta(days=day, hours=hour)


def run(name, day, hour, source=None, target=None, status="succeeded", minutes=20, **facts):
    start = at(day, hour)
    return {
        "run_id": f"{name}-{day}-{hour}",
        "name": name,
        "status": status,
        "started_at": start,
        "ended_at": start + timedelta(minutes=minutes),
        "source": source,
        "target": target,
        "error_message": f"{name} broke" if status == "failed" else None,
    } | facts


def chain(days=DAYS, **today):
    """Daily runs. On the last day a job's run has the given facts, or with None is absent."""
    rows = [run("beat", day, hour) for day in range(days) for hour in (4, 10, 16)]
    for name, (hour, source, target) in CHAIN.items():
        usual = {"hour": hour, "source": source, "target": target, "rows_written": 5000}
        rows += [run(name, day, **usual) for day in range(days - 1)]
        if (facts := today.get(name, {})) is not None:
            rows.append(run(name, days - 1, **(usual | facts)))
    return rows


def again(name, hour):
    return run(name, LAST, hour, *CHAIN[name][1:], rows_written=5000)


def asked(rows, hour=11, **settings):
    return history_of(rows, Settings(settings)).at(at(LAST, hour))


def states(history, what):
    return dict(history.impact(what).select("name", "state").rows())


def findings(history):
    return {(row["kind"], row["job"]): row for row in history.check().to_dicts()}


FAILED = {"status": "failed", "minutes": 1, "rows_written": None}
RAN = "ran on stale input"
ALL_STALE = {"stg.orders": "stale", "dw.fact": "stale", "mart.finance": "stale"}


def test_a_failure_makes_all_downstream_stale_whichever_way_it_is_asked():
    history = asked(chain(stage=FAILED))
    for what in ("stage", f"stage-{LAST}-0", "STG.ORDERS", "table:stg.orders"):
        assert states(history, what) == ALL_STALE | {"fact": RAN, "mart": RAN}
    assert history.impact("stage")["hops"].to_list() == [0, 1, 1, 2, 2]
    assert history.impact(f"fact-{LAST}-1")["is_stale"].all()
    assert impact_of(history, "stage").sentence == (
        "stage failed: 3 tables are stale; fact and mart have run on stale input."
    )
    assert impact_of(history, "stage-3-0").sentence == (
        "Nothing is stale because of stage. Trouble in it would reach 3 tables and 2 jobs."
    )
    earlier = history.at(at(LAST, 1.5))
    assert states(earlier, "stage") == ALL_STALE | {"fact": RAN, "mart": "not run since"}
    assert set(states(history.at(at(LAST, -1)), "stage").values()) == {"not affected"}
    assert history.lineage("fact").select("direction", "name", "state").rows()[1:4] == [
        ("upstream", "stg.orders", "stale"),
        ("upstream", "stage", "failed"),
        ("itself", "fact", RAN),
    ]
    (only,) = findings(history).values()
    assert only["sentence"].endswith("stage broke. 3 tables are stale.")
    assert "started when stage, which writes its input stg.orders" in only["also"][0]


def test_a_rerun_mends_only_what_has_run_again_after_it():
    rows = [*chain(stage=FAILED), again("stage", 6)]
    for what in ("stage", f"stage-{LAST}-0"):
        mended = {"stg.orders": "caught up", "fact": RAN, "mart": RAN}
        assert states(asked(rows), what) == ALL_STALE | mended
    assert findings(asked(rows))["dependency", "fact"]["sentence"].endswith("2 tables are stale.")

    out_of_order = asked([*rows, again("mart", 7), again("fact", 8)])
    assert out_of_order.impact("stage").filter("is_stale")["name"].to_list() == [
        "mart",
        "mart.finance",
    ]
    done = asked([*rows, again("fact", 7), again("mart", 8)])
    found = done.impact(f"stage-{LAST}-0")
    assert set(found["state"]) == {"caught up"}
    assert found.filter("ran_on_stale_input", kind="job").height == 2
    assert set(done.impact("stage")["state"]) == {"not affected"}
    assert not findings(done)


def test_a_rerun_in_time_harms_nothing():
    history = asked([*chain(stage=FAILED), again("stage", 0.25)], hour=0.75)
    assert not history.impact(f"stage-{LAST}-0")["is_stale"].any()


def test_an_overdue_job_takes_in_those_that_wait_for_it(tmp_path):
    expect = [{"job": "mart", "deadline": "09:00"}]
    history = asked(chain(stage=None, fact=None, mart=None), expect=expect)
    assert states(history, "stage")["mart"] == "not run since"
    (only,) = findings(history).values()
    assert (only["kind"], only["job"], only["jobs"]) == ("overdue", "stage", [*sorted(CHAIN)])
    history.store = tmp_path
    assert history.retire(only["finding_id"])["job"].to_list() == ["stage"]
    assert list(findings(history)) == [("overdue", "fact")]


def test_a_job_whose_input_was_rebuilt_is_overdue_by_itself():
    assert set(findings(asked(chain(stage=FAILED, mart=None)))) == {
        ("failing", "stage"),
        ("overdue", "mart"),
    }


def test_a_failure_downstream_is_never_taken_in(tmp_path):
    history = asked(chain(stage=FAILED, mart=FAILED))
    history.store = tmp_path
    history.ack(findings(history)["failing", "stage"]["finding_id"], "7d")
    assert list(findings(history)) == [("failing", "mart")]
    assert states(history, "stage")["mart"] == "failed"


def test_a_deadline_missed_downstream_ends_an_acknowledgement(tmp_path):
    rows, expect = chain(stage=FAILED, fact=None, mart=None), [{"job": "mart", "deadline": "09:00"}]
    early, late = (asked(rows, hour, expect=expect) for hour in (4.5, 11))
    early.store = late.store = tmp_path
    early.ack(early.check()["finding_id"].item(), "7d")
    assert early.check().is_empty()
    assert list(findings(late)) == [("failing", "stage")]
    ignoring = asked(rows, expect=expect, check={"ignore": ["failing"]})
    assert list(findings(ignoring)) == [("overdue", "fact")]


def test_an_empty_load_explains_the_empty_ones_after_it():
    history = asked(chain(stage={"rows_written": 0}, fact={"rows_written": 0}))
    assert states(history, f"stage-{LAST}-0") == ALL_STALE | {"fact": RAN, "mart": RAN}
    (only,) = findings(history).values()
    assert (only["kind"], only["jobs"]) == ("empty load", ["fact", "stage"])


@pytest.mark.parametrize("late", [{"hour": 1.5}, {"minutes": 90}])
def test_a_reader_that_did_not_wait_for_a_late_writer_is_stale(late):
    history = asked(chain(stage=late))
    assert states(history, "stage")["dw.fact"] == "stale"
    assert "stg.orders, was late" in findings(history)["dependency", "fact"]["sentence"]


def test_inputs_that_are_usually_old_or_being_written_are_no_unmet_dependency():
    days = range(-30, DAYS)
    rows = [
        *(run("weekly", day, 0, None, "rates") for day in days if day % 7 == 0),
        *(run("daily", day, 1, "rates, events, slow", "report") for day in days),
        *(run("overlapping", day, 0.5, None, "slow", minutes=60) for day in days),
        *(
            run("hourly", day, hour, None, "events", "succeeded" if hour or day < 0 else "failed")
            for day in days
            for hour in range(24)
        ),
    ]
    assert asked(rows).breaches().is_empty()


def pipeline(day, broken=None):
    """A lookup, two copies and a called job, one after the other, up to the one that fails."""
    root = run("nightly", day, 0, status="failed" if broken else "succeeded", minutes=40)
    steps = [("look", None, None), ("a", "log", "a"), ("child", None, None), ("b", "b.in", "log")]
    rows = [root]
    for number, (name, source, target) in enumerate(steps):
        status = "failed" if name == broken else "succeeded"
        facts = {"parent_run_id": root["run_id"], "is_job": name == "child", "minutes": 5}
        rows.append(run(name, day, number / 10, source, target, status, **facts))
        if name == "child":
            facts = {"parent_run_id": rows[-1]["run_id"], "minutes": 4}
            rows.append(run("copy", day, number / 10, "c.in", "c", status, **facts))
        if name == broken:
            break
    return rows


def test_only_the_steps_that_failed_or_never_ran_count():
    def tables(broken, what):
        rows = [row for day in range(LAST) for row in pipeline(day)] + pipeline(LAST, broken)
        found = asked(rows).impact(what)
        return sorted(found.filter("is_stale", kind="table")["name"])

    assert tables("b", "nightly") == tables("b", f"nightly-{LAST}-0") == ["log"]
    assert tables("look", f"look-{LAST}-0.0") == ["a", "c", "log"]
    assert tables("child", "nightly") == ["c", "log"]
    assert tables("child", "child") == ["c"]


def test_a_job_that_loads_another_table_in_each_run_keeps_them_apart():
    rows = [
        run("load", day, hour, f"erp.{name}", f"stg.{name}")
        | ({"status": "failed"} if (day, name) == (LAST, "a") else {})
        for day in range(DAYS)
        for hour, name in enumerate("ab")
    ]
    history = asked(rows)
    assert states(history, "load") == states(history, f"load-{LAST}-0") == {"stg.a": "stale"}
    assert set(states(history, "erp.b")) == {"erp.b", "load", "stg.b"}


def test_a_step_that_a_successful_run_left_out_is_stale():
    rows = [row for day in range(DAYS) for row in pipeline(day)][:-1]
    rows = [row for row in rows if row["name"] != "a"]
    assert impact_of(asked(rows), "nightly").sentence == "nightly/b was left out: log is stale."


def test_a_model_that_dbt_reused_is_not_stale():
    facts = {"system": "dbt", "parent_run_id": "build-11-0", "status": "skipped"}
    rows = [
        run("build", LAST, 0, system="dbt"),
        run("kept", LAST, 0, None, "kept", source_status="reused", **facts),
        run("held", LAST, 0, None, "held", source_status="skipped", **facts),
    ]
    assert states(asked(rows), "build") == {"held": "stale"}


def test_cycles_and_self_loops_end():
    rows = [
        row
        for day in range(DAYS)
        for row in (
            run("one", day, 0, "t1, t2", "t1", "failed" if day == LAST else "succeeded"),
            run("two", day, 1, "t1", "t2"),
        )
    ]
    assert states(asked(rows), "one") == {"t1": "stale", "two": RAN, "t2": "stale"}
    assert sorted(asked(rows).lineage("t1")["name"]) == ["one", "t1", "t2", "two"]
    mended = asked([*rows, run("one", LAST, 3, "t1, t2", "t1"), run("two", LAST, 4, "t1", "t2")])
    assert not mended.impact("one")["is_stale"].any()


def test_declared_needs_lead_downstream_too():
    rows = [*chain(stage=FAILED), *(run("mail", day, 3) for day in range(DAYS))]
    history = asked(rows, expect=[{"job": "mail", "needs": ["mart"]}])
    assert states(history, "stage")["mail"] == RAN
    assert history._upstream_jobs().select("job", "upstream_job").rows() == [
        ("fact", "stage"),
        ("mail", "mart"),
        ("mart", "fact"),
    ]


def test_names_that_mean_two_things_or_nothing():
    history = asked([*chain(), run("dw.fact", 1, 5, None, "other")])
    assert set(states(history, "dw.fact")) == {"other", "dw.fact", "mart", "mart.finance"}
    assert set(states(history, "job:dw.fact")) == {"other"}
    assert set(states(history, "finance")) == {"mart.finance"}
    assert "The logs do not say what beat writes" in impact_of(history, "beat").sentence
    with pytest.raises(DilogError, match=r"More than one table .* erp.orders, stg.orders"):
        history.impact("orders")
    with pytest.raises(DilogError, match=r"no job or table named 'stages'. The nearest is 'stage'"):
        history.lineage("stages")


def test_there_is_no_all_clear_over_old_logs_unknown_statuses_or_a_failure():
    unknown = asked(chain(stage={"status": "unknown"}))
    assert impact_of(unknown, "stage").sentence.startswith("Cannot tell")
    rows = [*pipeline(LAST), run("mail", LAST, 0.5, status="failed", parent_run_id="nightly-11-0")]
    for what in ("nightly", "nightly-11-0"):
        assert impact_of(asked(rows), what).sentence.startswith("nightly failed")
    assert asked(rows).impact("nightly-11-0").is_empty()
    assert impact_of(asked(chain(), hour=500), "stage").sentence.startswith("Cannot tell")


def test_impact_crosses_from_a_table_of_runs_to_openlineage(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "runs.csv").write_text(
        "job,status,started_at,ended_at,target\n"
        "copy,failed,2026-03-02 01:00:00,2026-03-02 01:01:00,raw.orders\n"
    )
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2026-03-02T02:00:00Z",
        "run": {"runId": "3f5e83fa-3480-44ff-99c5-ff943904e5e8"},
        "job": {"namespace": "spark", "name": "clean"},
        "inputs": [{"namespace": "postgres://db", "name": "shop.raw.orders"}],
        "outputs": [{"namespace": "postgres://db", "name": "shop.dw.orders"}],
        "producer": "https://example.com",
    }
    (logs / "events.jsonl").write_text(json.dumps(event))
    found = cli_json("impact", "copy", logs, "--now", "latest")
    assert [(row["name"], row["state"]) for row in found] == [
        ("shop.raw.orders", "stale"),
        ("clean", RAN),
        ("shop.dw.orders", "stale"),
    ]
    assert "copy failed: 2 tables are stale" in cli("impact", "copy", logs).stdout
    assert "upstream" in cli("lineage", "dw.orders", logs).stdout
    assert cli("impact", "nope", logs).exit_code == 2

    dilog.Store().load(logs)
    api = client_of()
    found = answer(api.get("/impact", params={"name": "copy"}))
    assert found["sentence"].startswith("copy failed")
    assert [row["isStale"] for row in found["results"]] == [True] * 3
    assert answer(api.get("/lineage?name=clean"))["results"][0]["direction"] == "upstream"
    codes = [api.get(f"/impact?name={name}").status_code for name in ("nope", "orders")]
    assert codes == [404, 409]


@pytest.mark.parametrize(
    ("today", "reruns", "behind", "table"),
    [
        (FAILED, ["stage", "fact"], "mart", "dw.fact"),
        ({"rows_written": 0}, ["stage"], "fact", "stg.orders"),
    ],
)
def test_a_repair_that_stops_halfway_is_no_all_clear(today, reruns, behind, table):
    rows = chain(stage=today) + [again(name, 5 + n) for n, name in enumerate(reruns)]
    history = asked(rows)
    assert states(history, "stage")["mart.finance"] == "stale"
    (found,) = history.check().filter(severity="warning").to_dicts()
    assert (found["kind"], found["job"]) == ("dependency", behind)
    assert f"its input {table} was stale" in found["sentence"]
    assert asked([*rows, again("fact", 8), again("mart", 9)]).verdict().state == "fine"


def test_nothing_is_known_downstream_of_a_run_with_no_known_outcome():
    history = asked(chain(stage={"status": "unknown"}))
    for what in ("stage", f"stage-{LAST}-0", "mart.finance"):
        assert set(states(history, what).values()) == {"cannot tell"}


@pytest.mark.parametrize(("rewritten", "state"), [(True, "caught up"), (False, "stale")])
def test_an_old_failure_by_hand_ends_only_when_another_job_writes_its_table(rewritten, state):
    rows = [run("beat", day, 4) for day in range(DAYS)]
    rows += [
        run("backfill", 1, 0, None, "dw.t", "failed"),
        run("seed", 2 * rewritten, 0, None, "dw.t"),
    ]
    history = asked(rows)
    assert states(history, "backfill-1-0") == {"dw.t": state}
    for what in ("backfill", "dw.t"):
        assert history.impact(what)["is_stale"].item() == (not rewritten)


def test_a_job_downstream_with_no_owner_has_those_of_its_steps():
    rows = [row for row in chain(stage=FAILED) if row["name"] == "stage"]
    for day in range(DAYS):
        rows.append(root := run("build", day, 1))
        for name, owner in (("a", "ana"), ("b", "bo")):
            rows.append(
                run(name, day, 1, "stg.orders", name, parent_run_id=root["run_id"], owner=owner)
            )
    owners = dict(asked(rows).impact("stage").select("name", "owner").rows())
    assert [owners[name] for name in ("build", "a", "b")] == ["ana, bo", "ana", "bo"]
