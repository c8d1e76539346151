"""What `check` and the report say of durations, and what accepting does."""

import numpy as np
import pytest

import dilog
from tests.analysis.drift.drifting import (
    DAY,
    ROWS,
    RUN,
    N,
    job,
    noise,
    pipeline,
    seconds_for,
    step_at,
)
from tests.support import ROOT, T0, cli, history_of

CASES = ROOT / "tests" / "cases"
USUAL = seconds_for(ROWS)


def case(name):
    return dilog.scan(CASES / name).at("latest")


def latest(seconds, **columns):
    return history_of(job(seconds, **columns)).at("latest")


def slowdowns(history):
    return history.check().filter(kind="slower")


def ending_in(*factors):
    return np.append(np.ones(N - len(factors)), factors)


def test_six_runs_at_ten_times_are_told_on_every_front():
    history, words = case("last_6_runs_10x.csv"), "10 times the 5m 01s expected for their rows"
    (severity, sentence), *others = history.check().select("severity", "sentence").rows()
    assert (severity, others) == ("warning", [])
    assert "the last 6 runs" in sentence
    assert words in sentence
    assert history.drift().select("verdict", "slow_runs").rows() == [("slow_lately", 6)]
    assert history.drift_runs("load_sales")["expected_s"].max() < 320
    assert history.drift_split("load_sales")["added_s"][0] == pytest.approx(2700, rel=0.05)
    for command in ("check", "drift", "report"):
        output = cli(command, CASES / "last_6_runs_10x.csv", "--now", "latest").output
        assert words in " ".join(output.split())


def test_slow_runs_on_top_of_a_slowdown_are_said():
    (sentence,) = slowdowns(case("worse.csv.gz"))["sentence"]
    assert "the last 2 runs" in sentence
    assert "7.4 times" in sentence
    assert "already 33% slower" in sentence


@pytest.mark.parametrize(
    ("factors", "slow_runs"),
    [((2.5,), None), ((6,), 1), ((1.6, 1.6), None), ((3, 3), 2), ((1.8,) * 3, 3), ((9, 1), None)],
)
def test_one_modest_spike_is_quiet_but_not_a_large_one_or_several(factors, slow_runs):
    history = latest(USUAL * ending_in(*factors), rows_read=ROWS)
    assert history.drift()["slow_runs"][0] == slow_runs
    assert slowdowns(history).height == bool(slow_runs)


def test_a_slowdown_is_one_episode_from_its_first_run_on():
    history = history_of(job(USUAL * step_at(100, 6), rows_read=ROWS))
    for run in (100, 106, 107, 108, 119):
        found = slowdowns(history.at(T0 + (run + 0.5) * DAY))
        assert found.select("severity", "episode").rows() == [("warning", T0 + 100 * DAY)]


@pytest.mark.parametrize(
    ("seconds", "rows"),
    [
        (300 * noise() * ending_in(10), 1e4 * noise(0.02, seed=3) * ending_in(10)),  # a backfill
        (300 * noise(), 1e4 * noise(0.02, seed=3) * ending_in(0, 0, 0)),  # empty, and no longer
        (USUAL * np.where(np.isin(RUN, (11, 50, 73, N - 1)), 6, 1), ROWS),  # it does so at times
        (0.5 * noise() * ending_in(25), ROWS),  # some seconds
    ],
)
def test_what_volume_or_habit_explains_is_not_sudden_slowness(seconds, rows):
    assert slowdowns(latest(seconds, rows_read=rows)).is_empty()


def test_a_young_job_needs_no_model_to_be_far_too_slow():
    history = latest(np.append(300 * noise(n=9), 3000))
    assert "rule out a change in the data" in slowdowns(history)["sentence"][0]
    assert history.drift_runs("load").height == 10


@pytest.mark.parametrize("accepted_at", [80, 83, 95])
def test_an_accepted_level_is_usual_and_a_further_slowdown_returns(accepted_at):
    history = history_of(job(USUAL * step_at(80, 6) * step_at(110, 2), rows_read=ROWS))
    then = history.at(T0 + (accepted_at + 0.5) * DAY)
    then.accept(slowdowns(then)["finding_id"][0])
    assert slowdowns(then).is_empty()
    for run in (accepted_at + 1, 109):
        assert history.at(T0 + (run + 0.5) * DAY).drift()["verdict"][0] == "stable"
    again = history.at("latest").drift().row(0, named=True)
    assert (again["verdict"], again["since"]) == ("slower", T0 + 110 * DAY)
    assert again["change_pct"] == pytest.approx(100, abs=10)


def test_accepted_growth_is_told_no_more():
    rows = ROWS * step_at(70, 3)
    history = latest(seconds_for(rows), rows_read=rows)
    history.accept(history.check().filter(kind="more data")["finding_id"][0])
    assert history.check().is_empty()


@pytest.mark.parametrize(
    ("name", "job_name"), [("chain.csv", "finance_mart"), ("growth.csv", "noisy_rows")]
)
def test_small_scatter_cannot_show_that_volume_costs_nothing(name, job_name):
    history = case(name).filter(job=job_name)
    assert history.drift().select("verdict", "caveat").rows() == [
        ("more_data", "cost of volume unknown")
    ]
    own = history.check().filter(job=job_name)
    assert own.select("kind", "severity").rows() == [("more data", "info")]
    assert "cannot be told apart" in own["sentence"].item()


@pytest.mark.parametrize(("factor", "verdict"), [(1, "more_data"), (step_at(90), "slower")])
def test_miscounted_growth_does_not_hide_a_step(factor, verdict):
    rows = 1e4 * (1 + RUN / N)
    history = latest(rows / 50 * noise(0.03) * factor, rows_read=rows * noise(0.1, seed=5))
    assert history.drift()["verdict"][0] == verdict


def test_less_volume_in_the_same_time_is_no_slowdown_where_its_cost_is_unknown():
    history = latest(np.full(N, 300), rows_read=1000 * step_at(110, 0.2))
    assert history.drift()["verdict"][0] == "stable"


def test_a_step_without_volume_takes_that_of_its_run():
    history = case("steps.csv.gz")
    assert set(history.filter(job="clicks").drift()["verdict"]) == {"more_data"}
    assert set(slowdowns(history)["job"]) == {"hourly", "both", "creeping", "orders", "masked"}


def test_one_run_of_such_a_step_is_explained_by_that_volume():
    volumes = np.append(ROWS[:40], 40_000)
    rows = [
        row
        for run, (volume, seconds) in enumerate(zip(volumes, seconds_for(volumes), strict=True))
        for row in pipeline(run, [("load", 0, seconds, {})], rows_read=int(volume))
    ]
    step = history_of(rows).explain("n-0040").row(1, named=True)
    assert (step["unusual"], step["measure"]) == (None, "rows_read")


def test_the_slow_days_of_each_month_are_learnt():
    history = case("close_week_novol.csv")
    for day in ("2026-09-20", "2026-10-04", "latest"):
        assert history.at(day).drift()["verdict"].to_list() == ["stable"]
    assert history.check().is_empty()


def test_a_change_of_under_a_second_is_stable():
    found = latest(0.004 * noise() * step_at(40, 25)).drift()
    assert found.select("verdict", "sentence").rows() == [("stable", "Stable: under a second.")]


def test_a_log_without_durations_says_so(tmp_path):
    lines = (f"{n},load,succeeded,{T0 + n * DAY}" for n in range(30))
    (tmp_path / "runs.csv").write_text("\n".join(["run_id,job,status,started_at", *lines]))
    assert "No durations are recorded." in cli("drift", "runs.csv").output


def test_a_caveat_reaches_every_front(tmp_path):
    lines = (
        f"{n},load,succeeded,{T0 + n * DAY},{s}" for n, s in enumerate(USUAL * step_at(100, 2))
    )
    (tmp_path / "runs.csv").write_text(
        "\n".join(["run_id,job,status,started_at,duration_s", *lines])
    )
    for command in ("check", "drift", "report"):
        output = " ".join(cli(command, "runs.csv", "--now", "latest").output.split())
        assert "too little volume to rule out a change in the data" in output
