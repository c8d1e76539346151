"""What became of the records of files, in words."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from dilog.wording.words import counted

_FILES_NAMED = 5
_OTHERS = {
    "repeated": "repeated others or added nothing",
    "rejected": "could not be read",
    "passed_over": "concerned something else",
}


def told(accounts: pl.DataFrame) -> list[str]:
    """A sentence for each of a few files, or one for many. `accounts` has the schema ACCOUNTS."""
    accounts = accounts.drop_nulls("used")
    if accounts.height <= _FILES_NAMED:
        return [of_file(account) for account in accounts.iter_rows(named=True)]
    # A run may lie in several files, so theirs cannot be added up.
    total = accounts.select(pl.col(pl.Int64)).sum().row(0, named=True)
    records, files = counted(total["records"], "record"), counted(accounts.height, "file")
    return [f"Of {records} in {files}, {total['used']:,} went into runs{_others(total)}."]


def of_file(account: Mapping[str, Any]) -> str:
    """A sentence for one row of the schema ACCOUNTS."""
    made = counted(account["runs"], "run")
    made += f" and {counted(account['steps'], 'step')}" if account["steps"] else ""
    records = counted(account["records"], "record")
    records = (
        records if account["used"] == account["records"] else f"{account['used']:,} of {records}"
    )
    is_beside = account["used"] and not (account["runs"] or account["steps"])
    result = "can only add to runs that other files hold" if is_beside else f"became {made}"
    return f"{account['file']}: {records} {result}{_others(account)}."


def _others(account: Mapping[str, Any]) -> str:
    return "".join(
        f"; {account[name]:,} {words}" for name, words in _OTHERS.items() if account[name]
    )
