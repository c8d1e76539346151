"""How a table or a text log was read, in words."""

import json
from collections.abc import Mapping

import polars as pl

from dilog.wording.words import counted, label, listed

_READINGS_NAMED = 5
# In the order in which they are told. Other roles go by their column's label.
_MAIN_ROLES = {
    "started_at": "the start",
    "event_at": "the time of a start or an end",
    "ended_at": "the end",
    "job": "the job",
    "name": "the name",
    "step": "the step",
    "status": "the status",
    "succeeded": "success or failure",
    "has_failed": "a mark of failure",
    "exit_code": "the exit code",
    "duration_s": "the duration",
    "rows_read": "the rows read",
    "rows_written": "the rows written",
    "error_message": "the error",
}
_LINE_ROLES = {
    "opening_line": "the start of a run",
    "closing_line": "its end",
    "failing_line": "its failure",
}
_OUTCOME_ROLES = {"status", "succeeded", "exit_code"}
_OTHER_ROLES = {"other_cells": "an attribute", "id": "the run id", "run_day": "part of the run id"}


def role_in_words(role: str) -> str:
    """`the start`, for `started_at`."""
    return (_MAIN_ROLES | _LINE_ROLES | _OTHER_ROLES).get(role) or f"the {label(role).lower()}"


def headers_by_role(roles: str) -> dict[str, list[str]]:
    """The `roles` of a file's account."""
    return dict(json.loads(roles))


def reading(roles: Mapping[str, list[str]]) -> str:
    """`read 'ts' as the start and 'result' as the status`, and what was assumed."""
    if roles.keys() <= _LINE_ROLES.keys():
        lines = [f"`{roles[role][0]}` as {_LINE_ROLES[role]}" for role in roles]
        return f"read as a text log, with {listed(lines or ['a pause before each run'])}."
    parts = [
        f"{' + '.join(f'`{header}`' for header in roles[role])} as {words}"
        for role, words in _MAIN_ROLES.items()
        if role in roles
    ]
    if not roles.keys() & {"job", "name", "step", "item"}:
        parts.append("the file's name as the job")
    has_outcome = roles.keys() & _OUTCOME_ROLES
    assumed = "" if has_outcome else " With no status, a row that shows no error is a success."
    return f"read {listed(parts)}.{assumed}"


def shows_no_failure(roles: Mapping[str, list[str]]) -> bool:
    """Whether it is a table without a column for an outcome or an error."""
    telling = {*_OUTCOME_ROLES, *_LINE_ROLES, "has_failed", "error_message", "error_code"}
    return bool(roles) and not roles.keys() & telling


def readings_told(accounts: pl.DataFrame) -> list[str]:
    """A line for each way in which tables were read. `accounts` has the schema ACCOUNTS."""
    alike = accounts.drop_nulls("roles").group_by("roles", maintain_order=True)
    ways = alike.agg(pl.col("file").first(), more=pl.len() - 1)
    lines = [
        f"{file}{f' and {more:,} more' if more else ''}: {reading(headers_by_role(roles))}"
        for roles, file, more in ways.head(_READINGS_NAMED).rows()
    ]
    if (more := ways.height - _READINGS_NAMED) > 0:
        lines.append(f"... and {counted(more, 'more reading')}. `dilog inspect FILE` shows each.")
    return lines
