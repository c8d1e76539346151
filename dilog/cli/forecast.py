"""The command for when runs will end."""

from dilog.cli.query import Query, query
from dilog.cli.terminal import warn
from dilog.wording.forecasts import outgrowing, outlook
from dilog.wording.words import counted

_COLUMNS = ["workspace", "job", "run_id", "state", "expected_end", "earliest_end", "latest_end"]
_MOST_TOLD = 10


@query(needs_all=True)
def forecast(asked: Query) -> None:
    """List when each running or next-due run will end, and whether it will miss its deadline."""
    history = asked.history
    rows = history.forecast()
    asked.show(
        rows,
        [*_COLUMNS, "deadline", "at_risk"],
        empty="Nothing is running or due.",
        keep=["latest_end", "deadline", "at_risk"],
    )
    if asked.format == "table":
        for row in rows.head(_MOST_TOLD).to_dicts():
            if row["at_risk"] or row["run_id"]:
                words = outlook(row, history.now, asked.timezone)
                warn(f"{row['job']}: {words}. Based on {row['basis']}.")
        for row in rows.drop_nulls("outgrows_at").head(_MOST_TOLD).to_dicts():
            warn(f"{row['job']}: {outgrowing(row, asked.timezone)}.")
    if quiet := history.activity().filter("is_quiet").height:
        warn(
            f"No next run is forecast for {counted(quiet, 'workspace')} whose logs have stopped. "
            "For an old export, add --now latest."
        )


COMMANDS = [forecast]
