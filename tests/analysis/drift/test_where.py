import numpy as np
import polars as pl
import pytest

from dilog import DilogError, charts
from tests.analysis.drift.drifting import (
    DAY,
    ROWS,
    job,
    nightly,
    noise,
    pipeline,
    seconds_for,
    step_at,
)
from tests.support import T0, history_of


@pytest.fixture(scope="module")
def history():
    return nightly()


def test_one_slowdown_has_one_lead_that_names_its_step(history):
    slower = history.drift().filter(verdict="slower")
    assert set(slower["step"]) == {None, "copy", "audit"}
    assert slower.filter("is_lead").select("step", "main_step").rows() == [(None, "copy")]


def test_added_time_goes_to_the_phase_that_held_the_run_up(history):
    split = history.drift_split("nightly")
    assert split.select("step", "phase").row(0) == ("copy", "queue")
    assert split["added_s"][0] == pytest.approx(100)
    assert "audit" not in split["step"]
    assert split["after_s"].sum() == pytest.approx(356, rel=0.02)


def test_the_split_is_at_equal_volume():
    rows, volume = [], ROWS * step_at(80, 3)
    for run, copy in enumerate(seconds_for(volume)):
        merge = 900.0 if run >= 80 else 300.0
        steps = [("copy", 0, copy, {"rows_read": int(volume[run])}), ("merge", copy, merge, {})]
        rows += pipeline(run, steps)
    split = history_of(rows).drift_split("nightly")
    assert split["step"][0] == "merge"
    assert split["share_rate"][0] > 0.95


def test_retries_and_their_waits_are_a_phase():
    rows = []
    for run, luck in enumerate(noise(0.02, n=50)):
        retried = [
            ("copy", 0, 20.0, {"status": "failed"}),
            ("copy", 80, 100 * luck, {"attempt": 2}),
        ]
        rows += pipeline(run, retried if run >= 30 else [("copy", 0, 100 * luck, {})])
    top = history_of(rows).drift_split("nightly").row(0, named=True)
    assert (top["phase"], top["added_s"]) == ("retries and their waits", pytest.approx(80))


def test_settings_that_changed_are_shown_and_those_that_always_vary_are_not(history):
    assert history.drift_changes("nightly").drop("item").rows() == [
        (None, "parameter TRACE", "(not set)", "on"),
        ("copy", "runtime", "cloud", "own"),
    ]


def test_a_stable_series_has_nothing_to_split(history):
    stable = {"job": "nightly", "step": "publish"}
    assert history.drift_split(stable).is_empty()
    assert history.drift_changes(stable).is_empty()
    with pytest.raises(DilogError, match="No job or step is called 'nope'"):
        history.drift_split("nope")


def test_jobs_that_slow_together_are_named():
    onsets = {"a": 70, "b": 70, "c": 71, "d": 70, "e": 30, "f": 100}
    rows = [
        row
        for seed, (name, run) in enumerate(onsets.items())
        for row in job(300 * noise(seed=seed) * step_at(run), name)
    ]
    history = history_of(rows)
    (episode,) = history.filter(job="a").slowed_together().to_dicts()
    assert (episode["since"], sorted(episode["names"])) == (T0 + 70 * DAY, list("abcd"))
    assert history.drift().sort("job")["slowed_with"].to_list() == [3, 3, 3, 3, None, None]
    assert history.filter(job="e").slowed_together().is_empty()


def test_the_band_holds_about_19_runs_in_20():
    runs = history_of(job(seconds_for(ROWS) * step_at(80), rows_read=ROWS)).drift_runs("load")
    inside = runs["duration_s"].is_between(runs["expected_low_s"], runs["expected_high_s"])
    assert 0.92 < inside.mean() < 0.99
    assert runs["period"].to_list() == ["before"] * 80 + ["after"] * 40


def test_a_run_is_judged_by_earlier_runs_only(history):
    first_slow = history.explain("n-0040")
    assert first_slow["expected_s"][0] == pytest.approx(256, rel=0.02)
    assert first_slow["earlier_runs"][0] == 40
    assert first_slow["sentence"][0].startswith("Unusually slow")
    assert "copy took 1m" in first_slow["sentence"][0]
    assert first_slow.equals(history.at(T0 + 40.5 * DAY).explain("n-0040"))
    assert history.explain("n-0059")["unusual"][0] is None


def test_a_large_run_is_expected_to_be_long():
    rows = np.append(ROWS, 40_000)
    run = history_of(job(seconds_for(rows), rows_read=rows)).explain("load-0120").row(0, named=True)
    assert run["expected_s"] == pytest.approx(900, rel=0.08)
    assert run["unusual"] is None


def test_a_quick_failure_is_not_unusually_fast():
    history = history_of(job([100.0] * 20 + [2.0], status=["succeeded"] * 20 + ["failed"]))
    assert history.explain("load-0020")["unusual"][0] is None


def test_a_quick_partial_rerun_is_called_neither_fast_nor_usual():
    history = history_of(job([100.0] * 20 + [2.0], is_partial=[False] * 20 + [True]))
    run = history.explain("load-0020").row(0, named=True)
    assert run["unusual"] is None
    assert run["sentence"].startswith("It ended after 2s")


def test_a_step_that_was_rerun_in_part_is_not_drawn_as_usual():
    rows = [row for run in range(20) for row in pipeline(run, [("call", 0, 100.0, {})])]
    rows += pipeline(20, [("call", 0, 2.0, {"is_partial": True})])
    chart = charts.run_against_usual(history_of(rows).explain("n-0020"))
    (steps,) = chart.to_dict()["datasets"].values()
    assert [step["verdict"] for step in steps] == ["partial rerun"]


def test_few_earlier_runs_give_a_median_or_nothing(history):
    assert history.explain("n-0005")["expected_s"][0] == pytest.approx(256, rel=0.03)
    assert "too soon" in history.explain("n-0000")["sentence"][0]


def test_the_chain_leaves_out_what_ran_alongside(history):
    chain = history.explain("n-0050").filter("on_chain")
    assert chain["step"].to_list() == [None, "copy", "publish"]


def test_the_chain_looks_through_a_loop_whose_steps_do_not_point_to_it():
    steps = [("each", 0, 31.0, {"is_container": True}), ("a", 0, 10.0, {}), ("b", 10, 20.0, {})]
    instant = [("set", 31, 0.0, {}), ("get", 31, 0.0, {})]
    chain = history_of(pipeline(0, steps + instant)).explain("n-0000").filter("on_chain")
    assert set(chain["step"]) == {None, "a", "b", "set", "get"}


def test_two_runs_are_compared_step_by_step(history):
    compared = history.compare("n-0040")
    assert compared["other_run_id"][0] == "n-0039"
    assert compared["step"].to_list() == [None, "copy", "audit", "publish"]
    assert compared["differences"][1] == "runtime: own against cloud"
    assert history.compare("n-0003", "n-0050")["difference_s"][1] == pytest.approx(-100, abs=15)
    with pytest.raises(DilogError, match="No run of this job succeeded before"):
        history.compare("n-0000")


def test_a_comparison_names_ids_and_dates_last():
    rows = [
        row | {"parameters": {"day": f"2026-03-0{n + 1}", "mode": mode}}
        for n, mode in enumerate(("full", "delta"))
        for row in pipeline(n, [("a", 0, 5.0, {})])
    ]
    differences = history_of(rows).compare("n-0001")["differences"][0].split("; ")
    assert [("mode" in d, "day" in d) for d in differences] == [(True, False), (False, True)]


def test_a_step_that_only_one_run_has_counts_in_full():
    rows = pipeline(0, [("a", 0, 5.0, {})]) + pipeline(1, [("a", 0, 5.0, {}), ("b", 5, 9.0, {})])
    added = history_of(rows).compare("n-0001").filter(step="b")
    assert added.select("difference_s", "differences").row(0) == (9, "only in this run")


def test_charts_are_valid_and_a_long_history_is_thinned(history):
    long = history_of(job(300 * noise(n=9000) * step_at(6001, n=9000), rows_read=5)).drift_runs(
        "load"
    )
    for chart in (
        charts.drift(long, "Asia/Tokyo"),
        charts.drift_by_volume(long),
        charts.drift_by_step(history.drift_split("nightly")),
        charts.run_against_usual(history.explain("n-0040")),
    ):
        assert all(0 < len(rows) < 4000 for rows in chart.to_dict()["datasets"].values())
    assert long.filter(pl.col("period") == "after").height == 2999
