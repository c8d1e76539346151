import random

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from dilog.model.rollup import run_table
from tests.records import at
from tests.support import observations


def folded(*rows):
    return run_table(observations([{"run_id": "r"} | row for row in rows])).row(0, named=True)


def test_a_final_record_beats_a_later_unfinished_one():
    run = folded(
        {"status": "failed", "observed_at": at(1), "started_at": at(0)},
        {"status": "running", "observed_at": at(9), "started_at": at(5), "trigger": "nightly"},
    )
    assert (run["status"], run["started_at"], run["trigger"]) == ("failed", at(0), "nightly")


def test_the_more_exact_format_beats_a_later_record():
    run = folded(
        {"duration_s": 61.5, "exactness": 3, "observed_at": at(1)},
        {"duration_s": 62.0, "exactness": 1, "observed_at": at(9)},
    )
    assert run["duration_s"] == 61.5


def test_the_later_record_wins_and_then_the_greater_value():
    rows = [{"rows_read": n, "observed_at": at(t)} for n, t in ((99, 1), (9, 2), (10, 2))]
    assert folded(*rows)["rows_read"] == 10


def test_the_tools_word_stays_with_the_status_that_won():
    run = folded(
        {"status": "succeeded", "source_status": "SUCCESS", "observed_at": at(1)},
        {"status": "failed", "source_status": "ERROR", "observed_at": at(1)},
    )
    assert (run["status"], run["source_status"]) == ("failed", "ERROR")


def test_maps_merge_by_key():
    run = folded(
        {"parameters": {"b": "old", "c": "kept", "d": "known"}, "observed_at": at(1)},
        {"parameters": {"b": "new", "a": "added", "d": None}, "observed_at": at(2)},
    )
    assert run["parameters"] == {"a": "added", "b": "new", "c": "kept", "d": "known"}


def test_equal_ids_in_different_scopes_are_different_runs():
    rows = [{"run_id": "7", "scope": scope, "status": "succeeded"} for scope in ("dev", "prod")]
    assert run_table(observations(rows)).height == 2


ids = st.sampled_from("abcde")
any_observation = st.fixed_dictionaries(
    {"run_id": ids, "observed_at": st.integers(0, 2).map(at)},
    optional={
        "parent_run_id": ids,
        "called_by": ids,
        "name": st.sampled_from(["x", "y"]),
        "status": st.sampled_from(["running", "succeeded", "failed", "cancelled"]),
        "attempt": st.integers(1, 2),
        "duration_s": st.sampled_from([0.1, 0.2, 0.7]),
        "rows_read": st.integers(0, 3),
        "error_hint": st.sampled_from(["no", "nope"]),
        "parameters": st.dictionaries(st.sampled_from("kl"), st.sampled_from("12")),
        **dict.fromkeys(("mention", "is_container", "steps_decide"), st.booleans()),
    },
)


@given(st.lists(any_observation, min_size=1, max_size=14), st.integers())
def test_order_and_repetition_change_nothing(rows, seed):
    mixed = rows + rows[: len(rows) // 2]
    random.Random(seed).shuffle(mixed)
    expected, actual = run_table(observations(rows)), run_table(observations(mixed))
    assert_frame_equal(actual, expected, check_exact=True)
    assert (
        actual.select((pl.col("run_id") == pl.col("root_run_id")) == (pl.col("depth") == 0))
        .to_series()
        .all()
    )
