"""The routes for what feeds what, and what is stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Query

from dilog.api import shapes
from dilog.api.asking import place_of
from dilog.api.documents import Document
from dilog.api.promises import Narrowed
from dilog.api.questions import Current, answers, paged_rows
from dilog.history.executions import NoMatchError, SeveralMatchesError
from dilog.history.lineage import impact_of
from dilog.model.errors import AmbiguousNameError, UnknownNameError

router = APIRouter(tags=["questions"])


class Named(shapes.Paging, shapes.Place):
    """A job or table; for an impact, also a run's id."""

    name: shapes.Text


class Impact(shapes.Rows):
    """A page of `dilog impact`, and what all its rows come to."""

    sentence: str


@router.get("/impact", **answers(Impact))
def impact(executions: Current, asked: Annotated[Named, Query()]) -> Document:
    """The tables, jobs and exposures downstream, and which of them are stale."""
    with _of_one_name():
        found = impact_of(executions.history.with_filters(place_of(asked)), asked.name)
    return paged_rows(found.rows, asked) | {"sentence": found.sentence}


@router.get("/lineage", **answers(shapes.Rows))
def lineage(executions: Current, asked: Annotated[Named, Query()]) -> Document:
    """What feeds a job or table and what it feeds, and how each stands."""
    with _of_one_name():
        rows = executions.history.with_filters(place_of(asked)).lineage(asked.name)
    return paged_rows(rows, asked)


@router.get("/datasets", **answers(shapes.Rows))
def datasets(executions: Current, asked: Annotated[Narrowed, Query()]) -> Document:
    """The tables and files that each run or step read and wrote, newest first."""
    return paged_rows(asked.of(executions).datasets().reverse(), asked)


@router.get("/freshness", **answers(shapes.Rows))
def freshness(executions: Current, asked: Annotated[Narrowed, Query()]) -> Document:
    """Each table's last load and verdict, stale ones first."""
    return paged_rows(asked.of(executions).freshness(), asked)


@contextmanager
def _of_one_name() -> Iterator[None]:
    try:
        yield
    except UnknownNameError as error:
        raise NoMatchError("name", str(error)) from error
    except AmbiguousNameError as error:
        raise SeveralMatchesError("name", str(error)) from error
