"""One run. `id` in the URL is the run, or a step at which to open it."""

from dilog import ui
from dilog.model.errors import DilogError
from dilog.ui import drift_views, run_views, step_views

history, asked = ui.history(filtered=False), ui.param("id") or ""
try:
    tree = history.family(asked, ui.param("in"), ui.param("scope"))
except DilogError as error:
    ui.empty(
        str(error) if asked else "No run is chosen.", ui.link("Search the runs", ui.url("runs"))
    )

run = tree.head(1)
step = tree.slice(1).filter(run_id=asked)
run_views.heading(history, run)
run_views.outcome(tree)
if tree.height > 1:
    step_views.tree(tree, asked)
if step.is_empty():
    own = history.filter(system=run["system"][0], workspace=run["workspace"][0])
    drift_views.run_findings(own, run["run_id"][0])
run_views.details(step if step.height else run, run["error_message"][0])
run_views.logs(history, step if step.height else run)
