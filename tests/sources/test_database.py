"""Databases as a SOURCE: SQLite, and a real PostgreSQL on loopback."""

import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

import dilog
from dilog.sources.listing import list_files
from tests.support import cli, free_port, missing

PASSWORD = "s3cr3t-pw"
TABLE = """CREATE TABLE job_log (run_id BIGINT, job VARCHAR(40), status CHAR(10),
started_at TIMESTAMP, ended_at TIMESTAMP, duration_s NUMERIC(10, 3), rows_read NUMERIC(18, 3))"""
DONE = """INSERT INTO job_log
VALUES ({0}, 'a', 'ok', '2026-03-{0} 02:00', '2026-03-{0} 02:01', 61.125, 1000)"""


@pytest.fixture(scope="module")
def postgres():
    places = os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])
    if not (control := shutil.which("pg_ctl", path=places)):
        missing("PostgreSQL")
    user = "postgres" if getattr(os, "geteuid", lambda: 1)() == 0 else None  # it refuses root
    with tempfile.TemporaryDirectory() as folder:
        port, data, secret = free_port(), f"{folder}/data", Path(folder, "password")
        secret.write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [control, "-D", data, "-s", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, timeout=120)

        run("init", "-o", f"-U me -A scram-sha-256 --pwfile={secret} --no-sync -E UTF8 --locale=C")
        run("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        yield f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("stop", "-m", "immediate")


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else "sqlite:///a b.db"
    execute(url, "DROP TABLE IF EXISTS job_log", TABLE, DONE.format(11), DONE.format(12))
    return url


def ids(history):
    return sorted(history.runs()["run_id"])


def test_a_table_is_read_like_its_export(url):
    history = dilog.scan(f"{url}?table=job_log")
    run = history.runs().select("run_id", "status", "duration_s", "rows_read").row(0)
    assert (run, history.problems().height) == (("12", "succeeded", 61.125, 1000), 0)


@pytest.mark.parametrize("resume", ["", "&resume=run_id"])
def test_a_query_is_taken_as_it_is_typed(url, resume):
    query = "SELECT * FROM job_log WHERE run_id + 1 = 13 AND job NOT LIKE '%x :y%';"
    assert ids(dilog.scan(f"{url}?query={query}{resume}")) == ["12"]


def test_only_rows_from_the_resume_value_on_are_fetched_and_those_without_one(url):
    source = f"{url}?table=job_log&resume=ENDED_AT"
    [first] = list_files(source, None, {})
    running = "INSERT INTO job_log (run_id, job, status) VALUES (9, 'a', 'running')"
    execute(url, DONE.format(10), DONE.format(13), running)
    [more] = list_files(source, None, {}, resume=first.version)
    assert ids(dilog.scan(dilog.Upload("rows", more.open().read()))) == ["12", "13", "9"]
    assert "2026-03-13" in more.version


@pytest.mark.parametrize(("resume", "records"), [("", 5), ("&resume=run_id", 4)])
def test_a_store_follows_a_table_and_keeps_what_is_purged_from_it(url, resume, records):
    source, store = f"{url}?table=job_log{resume}", dilog.Store()
    store.load(source)
    execute(url, DONE.format(13), DONE.format(10), "DELETE FROM job_log WHERE run_id = 11")
    store.load(source)
    assert ids(store.history()) == ["10", "11", "12", "13"][bool(resume) :]
    assert store.history().files()["records"].sum() == records


def test_a_query_cannot_write(url):
    for query in ("DELETE FROM job_log", "WITH x AS (SELECT 1) DELETE FROM job_log RETURNING *"):
        with pytest.raises(dilog.DilogError):
            dilog.scan(f"{url}?query={query}")
    assert ids(dilog.scan(f"{url}?table=job_log")) == ["11", "12"]


def test_a_select_that_would_write_is_refused_by_the_server(postgres):
    execute(postgres, "CREATE SEQUENCE IF NOT EXISTS counter")
    with pytest.raises(dilog.DilogError, match="read-only transaction"):
        dilog.scan(f"{postgres}?query=SELECT nextval('counter')")


def test_postgres_types_keep_their_meaning(postgres):
    query = (
        "SELECT gen_random_uuid() AS run_id, 'a' AS job, TRUE AS success, INTERVAL '1 day 5 s' AS"
        " duration, TIMESTAMPTZ '2026-03-13 04:00+02' AS start, '{\"a\": 1}'::jsonb AS parameters"
    )
    run = dilog.scan(f"{postgres}?query={query}", timezone="Asia/Tokyo").runs().row(0, named=True)
    assert (run["status"], run["duration_s"], run["started_at"].hour) == ("succeeded", 86405, 2)
    assert run["parameters"] == {"a": "1"}


def test_a_password_is_never_stored_or_shown_and_a_refresh_takes_it_from_outside(
    postgres, monkeypatch
):
    execute(postgres, "DROP TABLE IF EXISTS job_log", TABLE, DONE.format(11))
    said = [cli("load", f"{postgres}?table={name}").output for name in ("job_log", "absent")]
    said += [cli("store", "status").output, cli("runs", "--format", "csv").output]
    assert "does not exist" in said[1]
    assert PASSWORD not in "".join(said)
    stored = [file.read_bytes() for file in Path(".dilog").rglob("*") if file.is_file()]
    assert not any(PASSWORD.encode() in content for content in stored)
    execute(postgres, DONE.format(12))
    monkeypatch.setenv("DILOG_DATABASE_PASSWORD", PASSWORD)
    cli("load")
    assert ids(dilog.Store().history()) == ["11", "12"]


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("sqlite:///runs.db", r"\?table=NAME"),
        ("sqlite:///absent.db?table=job_log", "no such database file"),
        ("sqlite:///runs.db?table=job_log&resume=id", "no column 'id' to resume from"),
        ("sqlite:///runs.db?query=odi-sesions", "odi-sessions"),
    ],
)
def test_a_wrong_source_is_explained(source, advice):
    execute("sqlite:///runs.db", TABLE)
    with pytest.raises(dilog.DilogError, match=advice):
        dilog.scan(source)
    assert not Path("absent.db").exists()
