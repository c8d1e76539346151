"""What a terminal shows: tables that fit, ids that can be typed, and colour only there."""

import csv
import os
import re
import struct
import subprocess
import sys

import click
import polars as pl
import pytest
from wcwidth import wcswidth

import dilog
from dilog.cli import GROUPS
from dilog.cli import dilog as commands
from dilog.history.lookups import with_typable_ids
from tests.support import ROOT, T0, cli, cli_json, history_of

DBT = ROOT / "tests" / "samples" / "dbt"
UUID = "0a1b2c3d-0000-4000-8000-{:012}".format
ERROR = "[bold]x[/] \x1b]0;title\x07 :smile: 表が存在しません " + "and so on " * 25 + "THE END"
JOB = "売上データの夜間集計_for_every_region_of_the_world"


@pytest.fixture
def log(tmp_path):
    with (tmp_path / "runs.csv").open("w", newline="", encoding="utf-8") as file:
        header = ["workspace", "job", "run_id", "status", "started_at", "duration_s"]
        csv.writer(file).writerows(
            [
                [*header, "rows_written", "error_message"],
                ["production", JOB, UUID(1), "succeeded", "2026-03-01T06:00Z", 60, 1234567, ""],
                ["production", JOB, UUID(2), "failed", "2026-03-02T06:00Z", 5, 0, ERROR],
            ]
        )
    return "runs.csv"


def widest(text):
    return max(map(wcswidth, text.splitlines()), default=0)


@pytest.mark.parametrize("width", [80, 100, 160])
def test_a_table_fits_and_keeps_its_error_whole_and_inert(log, width):
    text = cli("runs", log, env={"COLUMNS": str(width)}).stdout
    assert width - 25 < widest(text) <= width
    assert "[bold]x[/] \\x1b]0;title\\x07 :smile:" in text
    assert (len(re.findall(r"\bso\b", text)), "END" in text) == (25, True)
    heading, *rows = text.splitlines()
    states = [
        wcswidth(row.split(word)[0])
        for word in ("failed", "succeeded")
        for row in rows
        if word in row
    ]
    assert states == [heading.index("Status")] * 2


def test_the_least_useful_columns_go_first_and_are_named(log):
    result = cli("runs", log, env={"COLUMNS": "80"})
    assert re.split("  +", result.stdout.splitlines()[0]) == [
        *("Started (UTC)", "Job", "Status", "Duration", "Run id")
    ]
    assert "Not shown at this width: Workspace, Rows written." in result.stderr


def test_a_pipe_a_file_and_an_export_lose_nothing(log, tmp_path):
    narrow = {"COLUMNS": "80"}
    cli("runs", log, "-o", "runs.txt", env=narrow)
    for text in (
        cli("runs", log).stdout,
        (tmp_path / "runs.txt").read_text(encoding="utf-8"),
        cli("runs", log, "--format", "csv", env=narrow).stdout,
    ):
        assert any(
            all(part in line for part in (JOB, UUID(2), "production", "so on THE END"))
            for line in text.splitlines()
        )


def test_every_question_fits_80_columns_on_dbt_output():
    cli("load", DBT)
    run_id = cli_json("runs")[0]["run_id"]
    for name, command in commands.commands.items():
        options = {option.name: option for option in command.params}
        if "job" not in options or name == "report":
            continue
        needed = [run_id] if any(o.required for o in options.values()) else []
        flags = [o.opts for o in options.values() if o.name in ("each", "steps", "tables")]
        for flag in ([], *flags):
            result = cli(name, *needed, *flag, "--now", "latest", env={"COLUMNS": "80"})
            assert widest(result.stdout) <= 80, (name, flag)


def test_each_short_id_names_its_run_among_all_that_there_are():
    other = "ffff0000-0000-4000-8000-000000000000"
    daily = "scheduled__2026-03-01T00:00:00+00:00"
    runs = [
        *({"run_id": UUID(n), "name": "twin"} for n in (1, 2)),
        {"run_id": other, "name": "build"},
        *(
            {"run_id": f"{other}/model.shop.{name}", "parent_run_id": other, "name": name}
            for name in ("stg_orders", "stg_orders_v2")
        ),
        *({"run_id": id, "scope": job, "name": job} for id in ("7", daily) for job in "ab"),
    ]
    history = history_of([run | {"started_at": T0, "status": "failed"} for run in runs])
    rows = history.runs(steps=True)
    short = with_typable_ids(history, rows, short=True)["run_id"]
    assert {"ffff0000", "7@a", "7@b"} < set(short)
    assert short.str.len_chars().max() == 8
    for typed, row in zip(short, rows.select("scope", "run_id").rows(), strict=True):
        assert history.run(typed).select("scope", "run_id").row(0) == row
    # Alone, and without its scope, a row still gets the id that it has among the others.
    for number in range(rows.height):
        alone = rows[number].select("job", "run_id")
        assert with_typable_ids(history, alone, short=True)["run_id"][0] == short[number]
    with pytest.raises(dilog.DilogError, match=f"{UUID(1)}, {UUID(2)}"):
        history.run("0a1b2c3d")


def test_a_workspace_can_be_typed_as_a_table_shows_it():
    places = ("ocid1.disworkspace.oc1.uk.aaaapubxttie", "ocid1.disworkspace.oc1.uk.aaaavkwxjr4h")
    history = history_of([{"run_id": p[-1], "workspace": p, "started_at": T0} for p in places])
    for typed in ("…pubxttie", "pubxttie", places[0]):
        assert history.filter(workspace=typed).runs()["workspace"].to_list() == [places[0]]


def in_a_terminal(*arguments, **environment):
    pty, fcntl, termios = map(pytest.importorskip, ("pty", "fcntl", "termios"))
    screen, keyboard = pty.openpty()
    fcntl.ioctl(keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 90, 0, 0))
    environment = {**os.environ, "TERM": "xterm", **environment}
    command = [sys.executable, "-m", "dilog", *arguments]
    with subprocess.Popen(command, stdout=keyboard, stderr=keyboard, env=environment):
        os.close(keyboard)
        shown = b""
        with open(screen, "rb", buffering=0) as output, pytest.raises(OSError, match="Input/"):
            while part := output.read(4096):
                shown += part
    return shown.decode()


def test_a_real_terminal_gets_its_width_colour_and_ids_that_other_commands_take(log):
    coloured, plain = in_a_terminal("runs", log), in_a_terminal("runs", log, NO_COLOR="1")
    assert click.style("failed", fg="red") in coloured
    assert click.unstyle(coloured) == plain
    assert "\x1b" not in plain + cli("runs", log).output
    assert 80 < widest(plain) <= 90
    failed, earlier = re.findall(r"\bx\w{7}\b", plain)
    assert cli_json("show", failed, log)[0]["run_id"] == UUID(2)
    assert cli_json("explain", failed, log, "--against", earlier)[0]["other_run_id"] == UUID(1)
    assert cli("logs", log, "--run", failed).exit_code == 0
    cause = cli("failures", log, env={"COLUMNS": "200"}).stdout.splitlines()[1].split()[0]
    assert (len(cause), len(cli_json("failures", log, "--cause", cause))) == (8, 1)


def test_the_help_groups_every_command_and_cuts_no_summary(monkeypatch):
    grouped = [name for names in GROUPS.values() for name in names]
    assert sorted(commands.commands) == sorted(set(grouped) & set(commands.commands))
    assert len(grouped) == len(set(grouped))
    monkeypatch.setitem(commands.commands, "new", click.Command("new", help="Do a thing."))
    text = " ".join(cli("--help").stdout.split())
    assert "Other commands: new Do a thing." in text
    for name, command in commands.commands.items():
        assert f"{name} {' '.join(command.help.split()).split('. ')[0]}" in text


def test_the_help_imports_no_heavy_library():
    program = "import sys, dilog.cli; sys.exit(any(n in sys.modules for n in ('rich', 'polars')))"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_drift_counts_what_it_cannot_judge_and_lists_it_when_asked(log):
    text = cli("drift", log).stdout
    assert "Too few runs to judge: 1 job or step" in text
    assert JOB not in text
    assert JOB in cli("drift", log, "--verdict", "too_few_runs").stdout


def test_a_pattern_that_fits_no_job_is_no_all_clear(log):
    assert cli("trouble", log, "--job", "load_*").stderr.endswith("No job matches 'load_*'.\n")
    assert cli("check", log, "--job", "load_*").exit_code == 2
    assert cli("check", log, "--job", "売上*", "--now", "latest").exit_code == 1


def test_a_load_says_what_it_read_and_what_the_store_holds(log, tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\nnails,3\n")
    result = cli("load", tmp_path)
    assert "Load 1: read 2 new files. Skipped: 1 file." in result.stdout
    assert "The store now has 2 runs." in result.stdout
    assert "prices.csv" in result.stderr
    assert str(tmp_path) not in result.output
    assert cli("load").stdout == "Nothing new. Unchanged: 2 files.\n"


def test_frames_without_any_parameters_can_be_reversed(log):
    cli("load", log)
    for history in (dilog.scan(log), dilog.Store().history()):
        frames = [
            history.runs(),
            history.table,
            history.search().page.rows,
            history.find_runs("0a"),
        ]
        for frame in frames:
            rows = frame.lazy().collect()
            assert rows.reverse()["run_id"].to_list() == rows["run_id"].to_list()[::-1]
        assert history.runs().schema["outputs"] == pl.Map
    assert cli_json("runs")[0]["parameters"] is None
