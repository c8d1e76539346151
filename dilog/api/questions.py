"""The routes that answer questions."""

from dataclasses import replace
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Body, Depends, Query, Request

from dilog.api import documents, shapes
from dilog.api.asking import FACETS, SORTS, meant_by, place_of
from dilog.api.documents import Document
from dilog.api.shapes import Paging, Place, Scope, Search
from dilog.history import Page, page_of
from dilog.history.executions import Executions, NoMatchError
from dilog.model.errors import UnknownNameError

router = APIRouter(tags=["questions"])
_SAMPLE = {
    "query": {"text": "*", "dateRange": {"start": "30d"}},
    "facets": {"status": ["failed"]},
    "pagination": {"index": 0, "pageSize": 10},
}


def _current(request: Request) -> Executions:
    return Executions.of(request.app.state.cache.views().get())


class PagingInPlace(Paging, Place):
    """The parameters of one execution's logs."""


Current = Annotated[Executions, Depends(_current)]
Asked = Annotated[Search, Body(default_factory=Search, examples=[_SAMPLE])]


def answers(shape: type[shapes.Shape]) -> dict[str, Any]:
    """Options for a route. A field that is left out of an answer stays out."""
    return {"response_model": shape, "response_model_exclude_unset": True}


@router.get("/check", **answers(shapes.Verdict))
def check(executions: Current, place: Annotated[Scope, Query()]) -> Document:
    """Whether all is well by the clock: trouble, fine, or cannot tell, and why."""
    filters = replace(place_of(place), owner=(place.owner,) if place.owner else ())
    history = executions.history.with_filters(executions.known(filters))
    try:
        verdict = history.verdict()
    except UnknownNameError as error:
        raise NoMatchError("workspace" if place.workspace else "system", str(error)) from error
    frames = ("findings", "doubts", "acknowledged")
    rows = {name: documents.rows(getattr(verdict, name)) for name in frames}
    return {"state": verdict.state, "sentence": str(verdict), **rows}


@router.get("/executions", **answers(shapes.Executions))
def list_executions(executions: Current, paging: Annotated[Paging, Query()]) -> Document:
    """All executions, newest first."""
    page = _exactly(_search(executions, Search(pagination=paging))[0], paging)
    return _paged(described(executions, page.rows), page)


@router.post("/executions/search", **answers(shapes.Found))
def search_executions(executions: Current, asked: Asked) -> Document:
    """The matching executions. A facet's counts ignore that facet's own selection."""
    page, facets = _search(executions, asked)
    page = _exactly(page, asked.pagination)
    return _paged(described(executions, page.rows), page) | {"facets": facets}


@router.post("/executions/failures", **answers(shapes.Rows))
def failures(executions: Current, asked: Asked) -> Document:
    """Each failure in the matching executions, newest first, with its cause and outcome."""
    return paged_rows(executions.failures(meant_by(asked)), asked.pagination)


@router.post("/executions/timeliness", **answers(shapes.Rows))
def timeliness(executions: Current, asked: Asked) -> Document:
    """Each matching workflow's schedule and whether it keeps it, the worst first."""
    return paged_rows(executions.timeliness(meant_by(asked)), asked.pagination)


@router.post("/executions/completeness", **answers(shapes.Rows))
def completeness(executions: Current, asked: Asked) -> Document:
    """Each asset that the matching workflows load: totals, shares and the last load's verdict."""
    return paged_rows(executions.completeness(meant_by(asked)), asked.pagination)


@router.post("/executions/summary", **answers(shapes.Summary))
def summary(executions: Current, asked: Asked) -> Document:
    """Totals over the matching executions."""
    return {"results": documents.rows(executions.summary(meant_by(asked)))[0]}


@router.post("/executions/metrics", **answers(shapes.Metrics))
def metrics(executions: Current, asked: Asked) -> Document:
    """How many executions match, and how many of their workflows are failing or have recovered."""
    return {"results": executions.metrics(meant_by(asked)), "facets": _search(executions, asked)[1]}


@router.get("/executions/{execution_id:path}", **answers(shapes.Execution))
def get_execution(
    executions: Current, execution_id: str, place: Annotated[Place, Query()]
) -> Document:
    """One execution."""
    return described(executions, executions.execution(execution_id, place_of(place)))[0]


@router.get("/execution-logs", **answers(shapes.Logs))
def list_logs(executions: Current, paging: Annotated[Paging, Query()]) -> Document:
    """All log lines, newest first."""
    page = _exactly(executions.logs(paging.index + 1, paging.page_size), paging)
    return _paged(documents.logs(page.rows), page)


@router.get("/execution-logs/{execution_id:path}", **answers(shapes.Logs))
def get_logs(
    executions: Current, execution_id: str, asked: Annotated[PagingInPlace, Query()]
) -> Document:
    """The log lines of one execution and its steps, oldest first."""
    page = _page(executions.logs_of(execution_id, place_of(asked)), asked)
    return _paged(documents.logs(page.rows), page)


def described(executions: Executions, runs: pl.DataFrame) -> list[Document]:
    """The documents of some rows of the run table."""
    return documents.executions(runs, executions.leaf_steps(runs))


def _search(executions: Executions, asked: Search) -> tuple[Page, dict[str, list[Document]]]:
    """A page of rows, and the facets."""
    chosen, meant = asked.facets.model_dump(by_alias=True), meant_by(asked)
    names = [n for n in FACETS if n not in ("system", "workspace") or chosen[n] is not None]
    sort = ("" if asked.sort_by.asc else "-") + SORTS[asked.sort_by.field]
    found = executions.search(
        meant,
        facets=[FACETS[name] for name in names],
        sort=None if sort == "-place" else sort,
        page=asked.pagination.index + 1,
        size=asked.pagination.page_size,
    )

    def choices(column: str) -> list[Document]:
        return [
            {
                "value": documents.status_word(value) if column == "status" else value,
                "count": count,
                "selected": value in getattr(meant.filters, column),
            }
            for value, count in found.facets[column].rows()
        ]

    return found.page, {name: choices(FACETS[name]) for name in names}


def paged_rows(rows: pl.DataFrame, paging: Paging) -> Document:
    """The page that was asked for of any result."""
    page = _page(rows, paging)
    return _paged(documents.rows(page.rows), page)


def _page(rows: pl.DataFrame, paging: Paging) -> Page:
    return _exactly(page_of(rows, None, paging.index + 1, paging.page_size), paging)


def _exactly(page: Page, paging: Paging) -> Page:
    """Past the end a person gets the last page. A program would loop, so it gets an empty one."""
    asked = paging.index + 1
    return page if page.number == asked else replace(page, rows=page.rows.clear(), number=asked)


def _paged(results: list[Document], page: Page) -> Document:
    pagination = {
        "index": page.number - 1,
        "page": page.number,
        "pageSize": page.size,
        "total": page.total,
    }
    inexact = {} if page.is_counted else {"isTotalExact": False}
    return {"results": results, "pagination": pagination | inexact}
