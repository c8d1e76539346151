"""Every setting of dilog.toml, and what it may be. Lengths of time become seconds."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Self

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    StringConstraints,
    ValidationError,
    model_validator,
)

from dilog.analysis.findings.thresholds import KINDS, SEVERITIES
from dilog.model.errors import DilogError
from dilog.model.moments import CHOICES, span, zone
from dilog.settings.holidays import public_holidays

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_MUST_BE = {
    **dict.fromkeys(("string_type", "string_too_short"), "text, in quotes"),
    **dict.fromkeys(("dict_type", "model_type"), "a table"),
    "list_type": "a list",
    "bool_type": "true or false, without quotes",
}


def _plainly(parse: Callable[[Any], Any]) -> PlainValidator:
    """Lets pydantic say where one of dilog's own errors is."""

    def validate(value: Any) -> Any:
        try:
            return parse(value)
        except DilogError as error:
            raise ValueError(str(error)) from error

    return PlainValidator(validate)


def _one_of(choices: Sequence[str], what: str) -> AfterValidator:
    def validate(value: str) -> str:
        if value not in choices:
            raise ValueError(f"{value!r} is {what}. Choose from {', '.join(choices)}.")
        return value

    return AfterValidator(validate)


def _number(low: float, high: float) -> PlainValidator:
    def validate(value: Any) -> float:
        if type(value) not in (int, float) or not low <= value <= high:
            raise ValueError(f"it must be a number from {low:,} to {high:,}.")
        return float(value)

    return PlainValidator(validate)


def _seconds(value: Any) -> int:
    return round(span(str(value)).total_seconds())


def _cron(text: str) -> str:
    cron = _SHORTHANDS.get(text, text)
    try:
        if len(cron.split()) != 5:
            raise CronSimError("It needs five fields")
        CronSim(cron, datetime.now(UTC))
    except (CronSimError, ValueError) as error:
        raise ValueError(
            f'{cron!r} is not a cron schedule. {error}. Write it like "30 2 * * MON-FRI".'
        ) from error
    return cron


def _interval(value: Any) -> int:
    return 0 if value is False or value == "never" else _seconds(value)


def _time_of_day(value: Any) -> time:
    if isinstance(value, time):
        return value
    if found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", str(value)):
        return time(int(found[1]), int(found[2]))
    raise ValueError('it must be a time of day, like "08:00".')


def _deadline(value: Any) -> time | int:
    with suppress(ValueError):
        return _time_of_day(value)
    try:
        return _seconds(value)
    except DilogError as error:
        raise ValueError(
            f'{value!r} is neither a time of day ("06:30") nor a length of time ("2h").'
        ) from error


def _target(value: Any) -> float:
    """A share from `0.99`, `99` or `"99%"`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(%?)", str(value))
    if not found or not 0 < float(found[1]) <= 100:
        raise ValueError('it must be the share of turns to keep, like "99%" or 0.99.')
    number = float(found[1])
    return round(number / 100, 10) if found[2] or number > 1 else number


def _prices(section: Any, within: str = "") -> dict[str, Any]:
    if not isinstance(section, dict):
        raise ValueError('it must be a table, like [prices] with currency = "EUR" and hour = 0.5.')
    for key, value in section.items():
        if key == "currency":
            if within or not (isinstance(value, str) and value.strip()):
                raise ValueError('there is one currency, under [prices], like currency = "EUR".')
        elif isinstance(value, dict) and not within:
            _prices(value, f"{key}.")
        elif type(value) not in (int, float) or not 0 <= value <= 10**12:
            raise ValueError(f"{within}{key} must be a price from 0 up, without quotes.")
    return section


def _holiday(value: Any) -> date | str:
    if isinstance(value, str) and re.match(r"[A-Za-z]{2,3}(-|$)", value):
        public_holidays(value, range(0))
        return value
    try:
        if (day := date.fromisoformat(str(value))) < date.max:
            return day
    except ValueError:
        pass
    raise ValueError('it must be a country, like "DE" or "US-CA", or a list of dates and such.')


def _mapping(value: Any) -> Any:
    from dilog.readers.tables.mapping_keys import check_mapping  # brings in all the readers

    check_mapping(value)
    return value


def _address(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://.")
    return text.rstrip("/")


_OR_ONE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[list[Text], _OR_ONE]
Seconds = Annotated[Any, _plainly(_seconds)]
Share = Annotated[float, _number(0, 1)]
Zone = Annotated[str, _plainly(lambda name: zone(str(name).strip()).key)]
Kind = Annotated[str, _one_of(KINDS, "no kind of finding")]
Severity = Annotated[str, _one_of(SEVERITIES, "not a severity")]


class Section(BaseModel):
    """A table of dilog.toml. What it leaves out is left out of `validated` too."""

    model_config = ConfigDict(strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                known = ", ".join(cls.model_fields)
                raise ValueError(f"{key!r} is not a setting. Choose from {known}.")
        return given


class _Reading(Section):
    timezone: Zone | None = None
    day_order: Annotated[str, _one_of(CHOICES["day_order"], "not a day_order")] | None = None
    decimal: Annotated[str, _one_of(CHOICES["decimal"], "not a decimal")] | None = None
    mappings: list[Annotated[Any, _plainly(_mapping)]] | None = None


class _Source(_Reading):
    path: Text
    duration_unit: Annotated[str, _one_of(CHOICES["duration_unit"], "not a unit")] | None = None
    time_format: str | None = None
    repository: str | None = None
    dated_folders: bool | None = None
    storage_options: dict[str, Any] | None = None


class _Workspace(Section):
    name: str | None = None
    environment: str | None = None


class _Job(Section):
    name: Text


class _Expect(Section):
    job: Text | None = None
    table: Text | None = None
    system: Text | None = None
    workspace: Text | None = None
    environment: Text | None = None
    max_age: Seconds = None
    cron: Annotated[list[Annotated[Text, AfterValidator(_cron)]], _OR_ONE] | None = None
    timezone: Zone | None = None
    grace: Seconds = None
    deadline: Annotated[Any, PlainValidator(_deadline)] = None
    max_duration: Seconds = None
    needs: Texts | None = None
    reads: Texts | None = None
    writes: Texts | None = None
    owner: Texts | None = None
    min_rows: Annotated[float, _number(0, 10**15)] | None = None
    target: Annotated[Any, PlainValidator(_target)] = None
    holidays: Annotated[list[Annotated[Any, _plainly(_holiday)]], _OR_ONE] | None = None
    irregular: bool | None = None
    retired: bool | None = None

    @model_validator(mode="after")
    def _is_about_a_job_or_a_table(self) -> Self:
        of_tables = {"table", "system", "workspace", "environment", "max_age", "owner", "target"}
        if self.table is None and self.job is None:
            raise ValueError('it needs a job or a table, like job = "load_sales".')
        if self.table is not None and self.max_age is None and not self.owner:
            raise ValueError('it needs the table\'s max_age, like max_age = "26h".')
        wrong = self.model_fields_set - of_tables if self.table else {"max_age"}
        if wrong := wrong & self.model_fields_set:
            raise ValueError(f"{min(wrong)} is no setting of a {'table' if self.table else 'job'}.")
        return self


class _Drift(Section):
    min_change_pct: Annotated[float, _number(1, 10**6)] | None = None


class _Check(Section):
    fail_on: Severity | None = None
    recent: Seconds = None
    recent_drift: Seconds = None
    log_delay: Seconds = None
    retire_after: Seconds = None
    slower_pct: Annotated[float, _number(0, 10**6)] | None = None
    low_volume: Share | None = None
    max_rejected: Share | None = None
    ignore: Annotated[list[Kind], _OR_ONE] | None = None
    environments: Texts | None = None


class _Alerts(Section):
    urls: Texts | None = None
    dashboard: Annotated[Text, AfterValidator(_address)] | None = None
    severity: Severity | None = None
    recoveries: bool | None = None
    owners: dict[Text, Texts] | None = None
    repeat: Annotated[Any, _plainly(_interval)] = None
    digest: Annotated[Any, PlainValidator(_time_of_day)] = None


_ALL_OR_NONE = BeforeValidator(lambda value: ["*"] * value if isinstance(value, bool) else value)
Visitors = Annotated[Texts, _ALL_OR_NONE]


class _Dashboard(Section):
    allow: list[str] | None = None
    may_decide: Visitors | None = None
    may_remove: Visitors | None = None


_OR_PATH = BeforeValidator(lambda value: {"path": value} if isinstance(value, str) else value)


class _File(_Reading):
    store: str | None = None
    display_timezone: Zone | None = None
    item_parameters: list[str] | None = None
    sources: list[Annotated[_Source, _OR_PATH]] | None = None
    workspaces: dict[str, _Workspace] | None = None
    jobs: dict[str, _Job] | None = None
    datasets: dict[str, Texts] | None = None
    expect: list[_Expect] | None = None
    prices: Annotated[Any, PlainValidator(_prices)] = None
    drift: _Drift | None = None
    check: _Check | None = None
    alerts: _Alerts | None = None
    dashboard: _Dashboard | None = None


def validated(values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as dilog uses them. An error names the place, but no value that is secret."""
    try:
        return _File.model_validate(dict(values)).model_dump(exclude_unset=True, exclude_none=True)
    except ValidationError as errors:
        error = errors.errors()[0]
    place = _place(error["loc"])
    if error["type"] == "missing":
        raise DilogError(f"{_place(error['loc'][:-1])} needs a {error['loc'][-1]}.")
    if error["type"] in _MUST_BE:
        raise DilogError(f"{place} must be {_MUST_BE[error['type']]}.")
    reason = error["msg"].removeprefix("Value error, ")
    raise DilogError(f"{place}: {reason}" if place else reason)


def _place(path: Sequence[str | int]) -> str:
    """`[check], fail_on` or `[[expect]] number 2, cron`."""
    if len(path) < 2:
        return "".join(map(str, path))
    section = f"[[{path[0]}]] number {path[1] + 1}" if isinstance(path[1], int) else f"[{path[0]}]"
    return ", ".join([section, *(key for key in path[1:] if isinstance(key, str))])
