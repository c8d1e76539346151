import pytest

import dilog
from dilog.settings import Settings

JOBS = ("stage_a", "stage_b", "report", "a[1]", "a1", "what?", "whats", "all*", "allow")


@pytest.fixture
def log(tmp_path):
    rows = [
        f"{job},{number},{'failed' if job == 'stage_b' else 'succeeded'},2026-03-01T06:00Z,60"
        for number, job in enumerate(JOBS)
    ]
    path = tmp_path / "runs.csv"
    path.write_text("\n".join(["job,run_id,status,started_at,duration_s", *rows]))
    return path


def test_a_pattern_stands_for_the_jobs_that_it_fits_and_a_real_name_for_itself(log):
    history = dilog.scan(log).at("latest")
    for typed, meant in {
        "stage_*": {"stage_a", "stage_b"},
        "stage_[b-z]": {"stage_b"},
        "?1": {"a1"},
        "a[1]": {"a[1]"},
        "what?": {"what?"},
        "all*": {"all*"},
        "*": set(JOBS),
        "tage*": set(),
    }.items():
        assert set(history.filter(job=typed).runs()["job"]) == meant
    assert history.filter(job="stage_*").verdict().state == "trouble"
    assert history.filter(job="rep*").verdict().state == "fine"
    with pytest.raises(dilog.DilogError, match="no job named 'load_"):
        history.filter(job="load_*").verdict()


def test_a_pattern_covers_an_expected_job_that_never_ran(log):
    settings = Settings({"expect": [{"job": "report_eu", "cron": "0 6 * * *"}]})
    history = dilog.scan(log, settings=settings).at("latest").filter(job="report*")
    assert history.check()["kind"].to_list() == ["never seen"]
