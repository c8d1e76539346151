"""The URL holds all that a visitor has chosen, so a pasted link shows a colleague the same view."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus

import streamlit as st

CARRIED = ("since", "until", "system", "workspace", "environment", "owner", "job", "tz", "now")
"""The parameters of the filter bar, which every link keeps."""

Row = Mapping[str, Any]
Value = str | int | Sequence[str] | None

UUID = re.compile(r"[0-9a-f-]{36}")

PAGE = "page-name"
"""The key under which the frame keeps the name of the page being drawn."""

FILTERS = "page-filters"
"""And the parameters of the filter bar that apply to that page."""


def param(name: str) -> str | None:
    """A parameter of the URL; None if it is absent or empty."""
    return st.query_params.get(name) or None


def params(name: str) -> list[str]:
    """Every value of a parameter that may be repeated."""
    return [value for value in st.query_params.get_all(name) if value]


def carried() -> dict[str, list[str]]:
    """The filters and time zone that the URL has."""
    return {name: values for name in CARRIED if (values := params(name))}


@lru_cache(maxsize=10_000)
def _pair(name: str, value: str | int) -> str:
    return f"{quote_plus(name)}={quote_plus(str(value))}"


class Links:
    """Builds links that keep the filters. One of these serves all rows of a table or chart."""

    def __init__(self) -> None:
        self._carried = carried()

    def page(self, page: str, /, **changes: Value) -> str:
        """A page. None drops a parameter."""
        query = "&".join(
            _pair(name, value)
            for name, values in {**self._carried, **changes}.items()
            for value in ([values] if isinstance(values, str | int) else values or ())
        )
        return f"./{'' if page == 'overview' else page}{'?' if query else ''}{query}"

    def job(self, row: Row, **changes: Value) -> str:
        """The job of a row with `job`, and if possible `system` and `workspace`."""
        place = {"tool": row.get("system"), "in": row.get("workspace")}
        return self.page("job", name=row["job"], **place, **changes)

    def run(self, row: Row, column: str = "run_id") -> str:
        """The run or step whose id is in `column`."""
        place = {"in": row.get("workspace"), "scope": row.get("scope") or None}
        if "scope" not in row and not UUID.fullmatch(row[column] or ""):
            place["of"] = row.get("job")  # Airflow gives all runs of one night the same id
        return self.page("run", id=row[column], **place)

    def subject(self, row: Row) -> str | None:
        """What a row is about: its own `link`, else its run, else its job."""
        if "link" in row:
            return str(row["link"]) if row["link"] else None
        if row.get("run_id"):
            return self.run(row)
        return self.job(row, step=row.get("step")) if row.get("job") else None


def url(page: str, /, **changes: Value) -> str:
    """A link to a page, such as `url("runs", status="failed")`."""
    return Links().page(page, **changes)


def job_url(row: Row, **changes: Value) -> str:
    """A link to the job of a row with `job`, `system` and `workspace`."""
    return Links().job(row, **changes)


def run_url(row: Row, column: str = "run_id") -> str:
    """A link to a run. The id of a step opens its run at that step."""
    return Links().run(row, column)


def here(**changes: Value) -> str:
    """This view with some parameters changed. None drops one."""
    current: dict[str, Value] = {name: params(name) for name in st.query_params}
    return url(st.session_state[PAGE], **{**current, **changes})
