"""The peer that does all of dilog's work on OCI logs: DuckDB, with oci_whole.sql."""

import re
import sys
from itertools import chain
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from dilog.model.schema import TEXT_MAP
from dilog.model.secrets import SECRET_NAME
from dilog.model.secrets.rules import CLUES, FAMILIES
from dilog.model.secrets.syntax import MARKS

_RUN = "import duckdb, sys; duckdb.connect().execute(open(sys.argv[1]).read())"


def _quoted(pattern: str) -> str:
    return "$re$" + pattern.replace(r"(?-u:\b)", r"\b") + "$re$"


def masking_macros() -> str:
    """SQL that defines `is_secret` and `masked`, by dilog's own rules."""
    cleaned = "text"
    for rule in chain.from_iterable(FAMILIES.values()):
        replacement = re.sub(r"\$\{(\d)\}", r"\\\1", rule.replacement)
        cleaned = f"regexp_replace({cleaned}, {_quoted(rule.pattern)}, '{replacement}', 'g')"
    cleaned = f"regexp_replace({cleaned}, '[{MARKS}]', '', 'g')"
    return f"""
        create macro is_secret(key) as regexp_matches(key, {_quoted(SECRET_NAME)});
        create macro masked(text) as
            case when regexp_matches(text, {_quoted(CLUES)}) then {cleaned} else text end;"""


def script(logs: Path, out: Path, *, keep_lines: bool) -> str:
    """SQL that writes the top-level runs to `out`; with `keep_lines`, steps and lines too."""
    scan = f"""
        select filename as file, id[-8:] as record_id, time, data.logLevel as level,
            data.message as message, data.workspaceId as workspace
        from read_json('{logs}/**/*.log.gz', format = 'newline_delimited', columns = {{
            id: 'varchar', time: 'timestamp',
            data: 'struct(logLevel varchar, message varchar, workspaceId varchar)'}})"""
    store = f"""
        copy (select * replace (masked(message) as message) from ({scan}))
        to '{out}/lines.parquet' (compression zstd)"""
    return f"""
        set enable_progress_bar = false;
        set preserve_insertion_order = false;
        {masking_macros()}
        {store if keep_lines else ""};
        create view lines as {f"from '{out}/lines.parquet'" if keep_lines else scan};
        {Path(__file__).with_suffix(".sql").read_text()}
        copy (from runs where depth = 0 or {keep_lines} order by started_at desc)
        to '{out}/runs.parquet' (compression zstd)"""


def command(logs: Path, out: Path, *, keep_lines: bool) -> list:
    """A process that runs the script."""
    (out / "peer.sql").write_text(script(logs, out, keep_lines=keep_lines))
    return [sys.executable, "-c", _RUN, out / "peer.sql"]


def assert_same_runs(out: Path, ours: pl.DataFrame) -> None:
    """The peer's runs equal ours in every column that varies, but for the file they are from."""
    theirs = pl.read_parquet(out / "runs.parquet").drop("file")
    others = ours.drop(*theirs.columns, "file")
    assert [c.name for c in others if c.count() and c.n_unique() > 1] == []
    ours = ours.select(theirs.columns).with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))
    never_null = pl.col(TEXT_MAP).fill_null(pl.lit({}, TEXT_MAP))
    both = (
        runs.cast(ours.schema).with_columns(never_null).sort("run_id") for runs in (ours, theirs)
    )
    assert_frame_equal(*both, rel_tol=1e-9)
