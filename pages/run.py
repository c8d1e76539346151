"""One run. `id` in the URL is the run, or a step at which to open it."""

from dilog import ui
from dilog.history import lookups
from dilog.ui import (
    comparison_views,
    drift_views,
    forecast_views,
    lineage_views,
    run_views,
    step_views,
)

history = ui.history(filtered=False)
chosen = run_views.chosen_run(history)
history = history.filter(system=chosen["system"][0])
run = lookups.enclosing_job(history, chosen)
run_id = lookups.exact_id(history, run)
tree = history.run(run_id)
run_views.heading(history, run)
run_views.outcome(history, tree)
forecast_views.of_run(history, run)
if tree.height > 1:
    step_views.tree(tree, chosen["run_id"][0])
if is_whole := run["run_id"][0] == chosen["run_id"][0]:
    explained = history.explain(run_id, ui.timezone())
    drift_views.run_findings(explained)
    comparison_views.comparison(history, run_id, explained["before_run_id"][0])
    lineage_views.of_run(history, run, run_id)
run_views.details(chosen, run)
run_views.logs(history, chosen, is_whole=is_whole)
