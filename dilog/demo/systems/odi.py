"""A sample load plan of Oracle Data Integrator, exported with its times in UTC."""

from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Row, write_csv

SYSTEM = "odi"
WORKSPACE = Workspace("SAMPLE_PROD", "odi-sample", "prod")
_SCENARIOS = (
    Step(
        "LOAD_GL",
        "session",
        steps=(Step("Get period", "V", 2), Step("Load journals", "M", 9, 80, 180_000)),
    ),
    Step(
        "LOAD_ASSETS", "session", steps=(Step("Load assets", "M", 8, 15, 21_000, is_steady=True),)
    ),
)
JOBS = (
    Job(
        WORKSPACE, Step("LP_FINANCE", "load plan", steps=_SCENARIOS), Schedule((3,), 0, age_days=30)
    ),
)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """A file for each export query."""
    tables: dict[str, list[Row]] = {"plans": [], "plan_steps": [], "sessions": [], "steps": []}
    context = {"CONTEXT_CODE": WORKSPACE.id}
    for run in runs:
        plan = {"I_LP_INST": run.started_at.toordinal(), "NB_RUN": 1}
        tables["plans"].append({**plan, "LOAD_PLAN_NAME": run.job.name, **context, **_in_plan(run)})
        for place, session in enumerate(run.children, 1):
            key, name = {"SESS_NO": plan["I_LP_INST"] * 10 + place}, session.step.name
            design = {"I_LP_STEP": place, "LP_STEP_NAME": name.title(), "LP_STEP_TYPE": "RS"}
            tables["plan_steps"].append({**plan, **design, **key, **_in_plan(session)})
            names = {"SESS_NAME": f"{name}_{run.started_at:%Y%m%d}", "SCEN_NAME": name}
            tables["sessions"].append({**key, **names, **context, **_timed("SESS", session)})
            tables["steps"] += (
                {
                    **key,
                    "NNO": number,
                    "NB_RUN": 1,
                    "STEP_NAME": step.step.name,
                    "STEP_TYPE": step.step.kind,
                    **_timed("STEP", step),
                    "NB_INS": step.rows,
                }
                for number, step in enumerate(session.children)
            )
    for name, rows in tables.items():
        write_csv(folder / f"{name}.csv", rows)


def _timed(level: str, run: Run) -> Row:
    start, end = (time.replace(microsecond=0) for time in (run.started_at, run.ended_at))
    return {
        f"{level}_BEG": f"{start:%Y-%m-%d %H:%M:%S} UTC",
        f"{level}_END": f"{end:%Y-%m-%d %H:%M:%S} UTC",
        f"{level}_DUR": (end - start).seconds,
        f"{level}_STATUS": "D",
    }


def _in_plan(run: Run) -> Row:
    names = ("START_DATE", "END_DATE", "DURATION", "STATUS")
    return dict(zip(names, _timed("", run).values(), strict=True))
