"""The command for what was read and written."""

from dilog.cli.query import Query, query


@query(needs_all=True)
def datasets(asked: Query) -> None:
    """List the tables and files that each run or step read and wrote, newest first."""
    columns = ["dataset", "direction", "job", "step", "status", "run_id"]
    asked.show(asked.history.datasets().reverse(), columns, empty="No run names a dataset.")


COMMANDS = (datasets,)
