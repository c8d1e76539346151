"""From the Monitoring Engine's requests to dilog's filters and columns."""

from typing import Any

import polars as pl

from dilog.api.shapes import DateRange, DurationRange, Place, Query, Search
from dilog.history import Filters
from dilog.history.executions import Asked

FACETS = {
    "status": "status",
    "workflowType": "kind",
    "failedBlockId": "failed_step",
    "system": "system",
    "workspace": "workspace",
}
SORTS = {
    "created_at": "place",
    "finished_at": "ended_at",
    "duration": "duration_s",
    "status": "status",
    "execution_id": "run_id",
    "workflow_id": "job",
    "workflow_type": "kind",
}


def meant_by(asked: Search) -> Asked:
    """Which executions a search is about."""
    query, chosen = asked.query, asked.facets.model_dump(by_alias=True)
    dates, lengths = query.date_range or DateRange(), query.duration_range or DurationRange()
    values: dict[str, Any] = {column: tuple(chosen[name] or ()) for name, column in FACETS.items()}
    values["status"] = tuple(word.replace("completed", "succeeded") for word in values["status"])
    filters = Filters(
        since=dates.start,
        until=dates.end,
        job=(query.workflow_id,) if query.workflow_id else (),
        owner=(query.owner,) if query.owner else (),
        search=(query.text or "").replace("*", " ").strip() or None,
        min_duration_s=lengths.min,
        max_duration_s=lengths.max,
        **values,
    )
    return Asked(filters, _further_tests(query))


def _further_tests(query: Query) -> list[pl.Expr]:
    """What the shared filters cannot say: users, organisations and assets."""
    owners = {"userId": query.user_id, "organisationId": query.organisation_id}
    tests = [pl.col(name) == value for name, value in owners.items() if value]
    for column, ids in (("source", query.input_asset_ids), ("target", query.output_asset_ids)):
        if ids:
            names = [*ids, *(f"asset {name}" for name in ids)]
            listed = pl.format(", {}, ", column)
            tests.append(listed.str.contains_any([f", {name}, " for name in names]))
    return tests


def place_of(place: Place) -> Filters:
    """A system and workspace, as far as they are given."""
    chosen: dict[str, Any] = {n: (v,) for n in ("system", "workspace") if (v := getattr(place, n))}
    return Filters(**chosen)
