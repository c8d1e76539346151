"""The bodies of questions and answers. Names are camelCase on the wire, except those of logs."""

from datetime import MAXYEAR, UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator
from pydantic.alias_generators import to_camel, to_snake

from dilog.model.errors import DilogError
from dilog.model.moments import moment


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _moment(text: object, *, end: bool) -> datetime:
    try:
        return moment(str(text)[:100], datetime.now(UTC), end=end)
    except DilogError as error:
        raise ValueError(str(error)) from error


def _start(text: object) -> datetime:
    return _moment(text, end=False)


def _end(text: object) -> datetime:
    """The first instant after a time or a day."""
    after = _moment(text, end=True)
    is_time = len(str(text).strip()) > len("2026-03-01") and after.year < MAXYEAR
    return after + timedelta(microseconds=int(is_time))


Text = Annotated[str, Field(max_length=1000)]
Id = Annotated[Text, BeforeValidator(_as_text, json_schema_input_type=Text | int)]
Ids = Annotated[list[Id], Field(max_length=100)]
Names = Annotated[list[Text], Field(max_length=1000)]
Seconds = Annotated[float, Field(allow_inf_nan=False)]
StatusWord = Literal[
    "queued", "running", "completed", "failed", "cancelled", "skipped", "unknown", "succeeded"
]
SortField = Literal[
    "created_at",
    "finished_at",
    "duration",
    "status",
    "execution_id",
    "workflow_id",
    "workflow_type",
]


class Shape(BaseModel):
    """A misspelt field is an error, since a filter that is ignored gives a wrong answer."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid")


class DateRange(Shape):
    """When an execution was created: an ISO time (UTC if it names no zone), a date, or `7d`."""

    start: Annotated[datetime, PlainValidator(_start, json_schema_input_type=str)] | None = None
    end: Annotated[datetime, PlainValidator(_end, json_schema_input_type=str)] | None = None


class DurationRange(Shape):
    """In seconds, both included."""

    min: Seconds | None = None
    max: Seconds | None = None


class Query(Shape):
    """What executions must match. Null and empty fields match all."""

    text: Annotated[str, Field(max_length=200)] | None = None
    workflow_id: Id | None = None
    owner: Text | None = None
    user_id: Id | None = None
    organisation_id: Id | None = None
    input_asset_ids: Ids | None = None
    output_asset_ids: Ids | None = None
    date_range: DateRange | None = None
    duration_range: DurationRange | None = None


class Facets(Shape):
    """The chosen values. `system` and `workspace` are counted only if they are named."""

    status: list[StatusWord] | None = None
    workflow_type: Names | None = None
    failed_block_id: Names | None = None
    system: Names | None = None
    workspace: Names | None = None


class SortBy(Shape):
    """The order of a search. The field may also be in camelCase."""

    field: Annotated[
        SortField, BeforeValidator(lambda name: to_snake(name) if isinstance(name, str) else name)
    ] = "created_at"
    asc: bool = False


class Paging(Shape):
    """`index` is the number of the page, from 0."""

    index: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    page_size: Annotated[int, Field(ge=1, le=1000)] = 100


class Search(Shape):
    """The body of every question."""

    query: Query = Query()
    facets: Facets = Facets()
    sort_by: SortBy = SortBy()
    pagination: Paging = Paging()


class Place(Shape):
    """Needed only where one id is in several systems or workspaces."""

    system: Text | None = None
    workspace: Text | None = None


class Scope(Place):
    """What to check; by default everything."""

    owner: Text | None = None


class Execution(Shape):
    """A run. Times are UTC. `system` and `workspace` come only with the runs of other tools."""

    execution_id: str
    workflow_id: str | None
    workflow_type: str | None
    job_id: str | None
    input_asset_ids: list[int | str | None]
    output_asset_ids: list[int | str | None]
    user_id: int | str | None
    organisation_id: int | str | None
    status: StatusWord
    duration: float | None
    created_at: str | None
    finished_at: str | None
    stats: list[dict[str, Any]]
    errors: list[dict[str, Any]]
    failed_task_id: str | None
    failed_block_id: str | None
    metrics: list[dict[str, Any]]
    next_schedule: str | None = None
    system: str | None = None
    workspace: str | None = None


class Log(BaseModel):
    """A log line."""

    execution_id: str | None
    context: str | None
    level: str | None
    message: str | None
    timestamp: str | None


class Pagination(Shape):
    """`page` counts from 1. With `isTotalExact` false, there are at least `total`."""

    index: int
    page: int
    page_size: int
    total: int
    is_total_exact: bool = True


class Choice(Shape):
    """How many executions a facet's value would leave."""

    value: str
    count: int
    selected: bool


class Executions(Shape):
    """A page of executions."""

    results: list[Execution]
    pagination: Pagination


class Found(Shape):
    """A page of executions, and the facets of all that match."""

    results: list[Execution]
    facets: dict[str, list[Choice]]
    pagination: Pagination


class Logs(Shape):
    """A page of log lines."""

    results: list[Log]
    pagination: Pagination


class Rows(Shape):
    """A page of an analysis: the columns of the command of the same name, in camelCase."""

    results: list[dict[str, Any]]
    pagination: Pagination


class Summary(Shape):
    """The totals of `dilog summary`, in camelCase."""

    results: dict[str, Any]


class Verdict(Shape):
    """What `dilog check` says. The rows have its columns, in camelCase."""

    state: Literal["trouble", "cannot tell", "fine"]
    sentence: str
    findings: list[dict[str, Any]]
    doubts: list[dict[str, Any]]
    acknowledged: list[dict[str, Any]]


class Figures(Shape):
    """Of the matching executions, and of their workflows."""

    total_executions: int
    successful_executions: int
    failed_executions: int
    avg_execution_time: float | None
    active_pipelines: int
    failed_pipelines: int
    resolved_pipelines: int


class Metrics(Shape):
    """Overall figures, with the facets of a search."""

    results: Figures
    facets: dict[str, list[Choice]]
