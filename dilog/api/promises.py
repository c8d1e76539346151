"""The routes for forecasts, service levels and money."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query

from dilog.api import shapes
from dilog.api.documents import Document
from dilog.api.questions import Current, answers, paged_rows
from dilog.history import Filters, History
from dilog.history.executions import Executions

router = APIRouter(tags=["questions"])

Group = Literal[
    "job", "owner", "application", "workspace", "environment", "system", "trigger", "all"
]


class Narrowed(shapes.Paging, shapes.Place, shapes.DateRange):
    """A period from `start` to `end`, and whose rows to give."""

    job: shapes.Text | None = None
    owner: shapes.Text | None = None

    def of(self, executions: Executions) -> History:
        """The history with these filters."""
        owned = Filters(self.start, self.end, owner=(self.owner,) if self.owner else ())
        history = executions.history.with_filters(executions.known(owned))
        return history.filter(job=self.job, system=self.system, workspace=self.workspace)


class Grouped(Narrowed):
    """What to total by."""

    by: Group = "job"
    period: Literal["hour", "day", "week", "month", "year"] | None = None


@router.get("/forecast", **answers(shapes.Rows))
def forecast(executions: Current, asked: Annotated[Narrowed, Query()]) -> Document:
    """When each running or next-due run will end, those at risk of their deadline first."""
    return paged_rows(asked.of(executions).forecast(), asked)


@router.get("/sla", **answers(shapes.Rows))
def sla(executions: Current, asked: Annotated[Narrowed, Query()]) -> Document:
    """Each job or table with a promise: its target, attainment and breaches."""
    return paged_rows(asked.of(executions).sla(), asked)


@router.get("/breaches", **answers(shapes.Rows))
def breaches(executions: Current, asked: Annotated[Narrowed, Query()]) -> Document:
    """Each broken promise with its cause, newest first."""
    return paged_rows(asked.of(executions).breaches(), asked)


@router.get("/costs", **answers(shapes.Rows))
def costs(executions: Current, asked: Annotated[Grouped, Query()]) -> Document:
    """What the runs cost and wasted, against the period before. Empty without a price."""
    by = None if asked.by == "all" else asked.by
    return paged_rows(asked.of(executions).costs(by, period=asked.period), asked)
