"""What feeds what. `name` in the URL is `job:NAME` or `table:NAME`; `tool` and `in` place a job."""

from dilog import ui
from dilog.history.lineage import choices, has_lineage
from dilog.ui import lineage_views

history = ui.history()
ui.title("Lineage")
known = choices(history)
if not known:
    ui.empty(
        "No log says what a job reads or writes.",
        *("Give a table of runs the columns ", ui.code("source"), " and ", ui.code("target")),
        *(", or declare ", ui.code("reads"), " and ", ui.code("writes")),
        *(" under ", ui.code("[[expect]]"), " in dilog.toml."),
    )
asked = ui.param("name") or next(iter(known))
known.setdefault(asked, asked)
what = ui.select("Job or table", "name", known, asked, width=480) or asked
job = {"system": ui.param("tool"), "workspace": ui.param("in"), "job": what.removeprefix("job:")}
if has_lineage(history, job):
    history = lineage_views.at_place(history, job["system"], job["workspace"])
lineage_views.neighbourhood(history, what)
