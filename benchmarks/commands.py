"""Each question as a command and as a Python call, on the demo's store and on a million runs."""

import shutil
import sys
from pathlib import Path

from benchmarks.harness import DILOG, Timing, print_table, scratch, time_process, time_statement
from benchmarks.servers import large_store
from dilog import Store, demo

QUESTIONS = {
    "runs": "history.runs()",
    "runs --search ORA-00942": "history.filter(search='ORA-00942').runs()",
    "runs --job *1": "history.filter(job='*1').runs()",
    "runs --limit 10000": None,
    "runs --format csv": None,
    "show RUN": "history.run(RUN)",
    "logs --since 1h": "history.filter(since='1h').logs()",
    "explain RUN": "history.explain(RUN)",
    "impact RUN": "history.impact(RUN)",
    "lineage JOB": "history.lineage(JOB)",
    "stale": "history.freshness()",
    **{
        name: f"history.{name}()"
        for name in (
            *("jobs", "summary", "problems", "drift", "failures", "outcomes", "bursts", "trouble"),
            *("timeliness", "completeness", "consumption", "concurrency", "datasets"),
            *("check", "report"),
        )
    },
}
# These are asked with a deadline for every job, and a price.
OF_PROMISES = {
    "forecast": "history.forecast()",
    "sla": "history.sla()",
    "cost": "history.costs()",
}
PROMISES = '[[expect]]\njob = "*"\ndeadline = "2h"\n\n[prices]\nhour = 0.25\n'
UPKEEP = {
    "store status": "store.status()",
    "store verify": "store.verify()",
    "store undo --yes": "store.undo()",
    "store purge --before 1d --yes": "store.purge('1d')",
}
_SETUP = (
    "import dilog; RUN, JOB = {run!r}, {job!r}; "
    "store = dilog.Store({path!r}, settings=dilog.Settings.load({settings!r}))"
)


def timed(store: Store, command: str, call: str | None, repeats: int) -> list[Timing | str]:
    """Each in a new process, on a copy of the store if it may change."""
    run, job = store.history().runs(lazy=True).select("run_id", "job").first().collect().row(0)
    path = store.path
    words = [{"RUN": run, "JOB": job}.get(word, word) for word in command.split()]
    settings = scratch("settings") / "dilog.toml"
    settings.write_text(PROMISES if command in OF_PROMISES else "")
    if command not in UPKEEP:
        words, before = [*words, "--now", "latest", "--settings", settings], None
    else:
        path = scratch("copy")

        def before() -> None:
            shutil.copytree(store.path, scratch("copy"), dirs_exist_ok=True)

    options = {"repeats": repeats, "before": before}
    setup = _SETUP.format(path=str(path), run=run, job=job, settings=str(settings))
    statement = call and call.replace("history", "store.history().at('latest')")
    return [
        time_process([*DILOG, *words, "--store", path], **options),
        time_statement(setup, statement, **options) if statement else "",
    ]


def main() -> None:
    folder: Path = scratch("commands")
    small, large = Store(folder / "store"), Store(large_store())
    small.load(demo.write(folder / "logs"))
    rows = [
        [f"`dilog {command}`", *timed(small, command, call, 3), *timed(large, command, call, 1)]
        for command, call in (QUESTIONS | OF_PROMISES | UPKEEP).items()
        if not sys.argv[1:] or command.split()[0] in sys.argv[1:]
    ]
    sizes = [f"{(s := store.status()).runs + s.steps:,}" for store in (small, large)]
    headings = [f"{how}, {size} runs and steps" for size in sizes for how in ("Command", "Python")]
    print_table(["", *headings], rows)
    others = {
        "python -c 'import polars'": [sys.executable, "-c", "import polars"],
        "dilog --help": [*DILOG, "--help"],
        "dilog demo DIR": [*DILOG, "demo", scratch("demo")],
        "dilog load DIR": [*DILOG, "load", folder / "logs", "--store", scratch("demo")],
    }
    timings = [time_process(each, before=lambda: scratch("demo")) for each in others.values()]
    print_table([f"`{name}`" for name in others], [timings])


if __name__ == "__main__":
    main()
