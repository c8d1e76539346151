"""Overview."""

from dilog import ui

ui.title("Overview")
ui.table(
    ui.history().runs(),
    ["started_at", "job", "status", "duration_s", "run_id", "error_message"],
    download="runs",
)
