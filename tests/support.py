"""Tools for tests of any part."""

import json
import os
import socket
import time
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from dilog.cli import dilog
from dilog.history import History
from dilog.history.base import Tables
from dilog.model.rollup import run_table
from dilog.model.schema import FILES, LINES, OBSERVATIONS, PROBLEMS, complete
from dilog.model.status import is_finished

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT.parent / "shared" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public samples are not here")

T0 = datetime(2026, 3, 2, 2, 0, tzinfo=UTC)


def missing(what):
    """Skip a test for want of a program, except in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for_port(port, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


def cli(*arguments, **options):
    """Run a command in this process. The result has `exit_code`, `stdout` and `stderr`."""
    return CliRunner().invoke(dilog, [str(a) for a in arguments], catch_exceptions=False, **options)


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--format", "json").stdout)


def observations(rows):
    """Observations from dicts or a frame. Only `run_id` is required."""
    if not isinstance(rows, pl.DataFrame):
        names = {name for row in rows for name in row}
        rows = pl.DataFrame(rows, schema={name: OBSERVATIONS[name] for name in names})
    return (
        complete(rows.lazy(), OBSERVATIONS)
        .with_columns(
            pl.col("system").fill_null("test"),
            pl.col("scope").fill_null(""),
            pl.col("final").fill_null(is_finished).fill_null(False),
            pl.col("exactness").fill_null(2),
            pl.col("mention").fill_null(False),
            observed_at=pl.coalesce("observed_at", "ended_at", "started_at"),
        )
        .collect()
    )


def history_of(rows, settings=None):
    """A History of these observations, through the real fold and roll-up."""
    empty = (pl.LazyFrame(schema=schema) for schema in (LINES, PROBLEMS, FILES))
    return History(Tables(run_table(observations(rows)).lazy(), *empty), settings)


def assert_same_history(actual, expected):
    """The same runs and log lines, whichever files they came from."""
    for question in (lambda h: h.runs(steps=True), lambda h: h.logs()):
        tables = (question(history).drop("file") for history in (actual, expected))
        assert_frame_equal(*tables, check_exact=True)
