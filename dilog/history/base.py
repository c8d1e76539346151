"""What every question about a history starts from: the run table, the time now and the filters."""

import copy
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any, Self, TypeVar

import polars as pl

from dilog.analysis.runs import current_status
from dilog.analysis.runs.job_patterns import has_wildcard, names_in, resolved
from dilog.analysis.runs.ownership import present_owners, with_owners_of_jobs, with_owners_of_tables
from dilog.analysis.runs.repairs import with_repairs
from dilog.analysis.runs.search import EXACT, Filters, find_run
from dilog.history.decisions import Decisions, in_force
from dilog.model.errors import DilogError, UnknownNameError, no_such
from dilog.model.items import with_items
from dilog.model.moments import Moment, moment, seconds
from dilog.model.owners import each_owner, plain_name, plain_names
from dilog.model.schema import ACCOUNTS, FILES, LINES, PROBLEMS, RUNS, maps_never_null
from dilog.model.shared_ids import lines_renamed
from dilog.model.status import Status
from dilog.settings import Settings
from dilog.settings.expectations import Expectations
from dilog.wording.display import workspace_text

T = TypeVar("T")
Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Tables:
    """What was read or stored, in the schemas RUNS, LINES, PROBLEMS, FILES and ACCOUNTS.

    A problem may also say `at` what time it arose.
    """

    runs: pl.LazyFrame
    lines: pl.LazyFrame
    problems: pl.LazyFrame
    files: pl.LazyFrame
    accounts: pl.LazyFrame = field(default_factory=lambda: pl.LazyFrame(schema=ACCOUNTS))

    @classmethod
    def empty(cls) -> Self:
        """Those of a history without a run."""
        return cls(*(pl.LazyFrame(schema=schema) for schema in (RUNS, LINES, PROBLEMS, FILES)))


@dataclass
class _Memory:
    """Results over the whole history, which its filtered views share."""

    results: dict[Hashable, Any] = field(default_factory=dict)
    locks: dict[Hashable, RLock] = field(default_factory=dict)


class HistoryBase:
    """Immutable: `filter`, `at` and `in_memory` return a new view."""

    store: Path | None = None
    """The folder that keeps decisions. Without it, the store that the settings name."""

    def __init__(self, tables: Tables, settings: Settings | None = None) -> None:
        self.tables = tables
        self.settings = settings or Settings()
        self.filters = Filters()
        self.now = datetime.now(UTC)
        self._is_past = False
        self._told_zone: str | None = None
        self._in_memory = False
        self._quicker_table: pl.LazyFrame | None = None
        self._memory = _Memory()

    def at(self, now: Moment) -> Self:
        """The history as it stood at a time; with `"latest"` at its newest record, or `"now"`.

        Relative dates and lateness count from there. Without this, they count from the clock.
        """
        view = self._fresh()
        view._is_past = now not in ("latest", "now")
        if view._is_past:
            view.now = moment(now, self.now, self.settings.display_timezone)
        else:
            newest = view.newest_record_at() if now == "latest" else None
            view.now = newest or datetime.now(UTC)
        return view

    def newest_record_at(self) -> datetime | None:
        """When anything was last heard. A date over a day ahead of the clock is taken as wrong."""
        return self._once(
            "newest", lambda: _newest(self.table if self._is_past else self.tables.runs)
        )

    def in_memory(self) -> Self:
        """A view that keeps its run table in memory, for asking many questions of a store."""
        view = self._fresh()
        view._in_memory = True
        return view

    def filter(
        self,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        search: str | None = None,
        min_duration: float | str | None = None,
        max_duration: float | str | None = None,
        **names: Names,
    ) -> Self:
        """Choose which rows the answers show. Analyses still read the whole history.

        `since` and `until` take `"7d"`, `"yesterday"`, `"last month"`, `"2026-03"`, a date or a
        time; a period in `until` is included. `job` may be a pattern: `"stage_*"`. Every word
        of `search` must occur, as plain text. `job`, `owner`, `status`, `system`, `workspace`,
        `environment`, `application`, `kind`, `item` and `trigger` take a name or several. A filter
        that is given again replaces the earlier one.
        """
        if unknown := set(names) - {"job", "owner", *EXACT}:
            raise DilogError(
                f"{min(unknown)!r} is not a filter. Choose from job, owner, {', '.join(EXACT)}."
            )
        changes: dict[str, Any] = {
            name: (value,) if isinstance(value, str) else tuple(value)
            for name, value in names.items()
            if value is not None
        }
        if wrong := set(changes.get("status", ())) - set(Status):
            raise DilogError(f"{min(wrong)!r} is not a status. Choose from {', '.join(Status)}.")
        if any(map(has_wildcard, changes.get("job", ()))):
            changes["job"] = tuple(resolved(name, *self._job_names()) for name in changes["job"])
        if "workspace" in changes:
            changes["workspace"] = tuple(map(self._whole_workspace, changes["workspace"]))
        for name, time in (("since", since), ("until", until)):
            if time is not None:
                changes[name] = moment(
                    time, self.now, self.settings.display_timezone, end=name == "until"
                )
        for name, length in (("min_duration_s", min_duration), ("max_duration_s", max_duration)):
            if length is not None:
                changes[name] = seconds(length) if isinstance(length, str) else length
        if search is not None:
            changes["search"] = search
        view = self.with_filters(replace(self.filters, **changes))
        view._require_known_owners()
        return view

    def with_filters(self, filters: Filters) -> Self:
        """A view with exactly these filters; `Filters()` for none."""
        view = copy.copy(self)
        view.filters = replace(filters, owners=view._owners if filters.owner else None)
        return view

    def _told_in(self, timezone: str) -> Self:
        """A view whose findings and breaches give their times in a zone. They stay the same."""
        view = copy.copy(self)
        view._told_zone = timezone
        return view

    @property
    def _zone_of_words(self) -> str:
        return self._told_zone or self.settings.display_timezone

    @property
    def table(self) -> pl.LazyFrame:
        """Every run and step up to `now`, oldest first, whatever the filters."""
        if self._quicker_table is not None:
            return self._quicker_table
        return self._once("table", self._table)

    def _with_columns_in_memory(self, names: Sequence[str]) -> Self:
        """A view for analyses that would each read these columns from the store again."""
        table, view = self.table, copy.copy(self)
        halves = [table.select(names).collect().lazy(), table.drop(names)]
        view._quicker_table = pl.concat(halves, how="horizontal").select(
            table.collect_schema().names()
        )
        return view

    @property
    def lines(self) -> pl.LazyFrame:
        """Every stored log line, repeats included, under the id that its run has in `table`."""
        return self._once("lines", lambda: lines_renamed(self.tables.lines, self.tables.runs))

    @property
    def folder(self) -> Path:
        """Where decisions, acknowledgements and alerts are kept."""
        return self.settings.store_path(self.store)

    def accepted(self) -> pl.DataFrame:
        """A row per series that somebody has retired or accepted as normal, oldest first.

        The series is `system`, `workspace`, `job`, `step` and `item`, as its finding named them;
        join with `nulls_equal`. Filters do not apply. `kind` is one of two things:

        - `"retired"`: from `since` on, the job (or only its `item`) is not expected to run. Once
          it runs again, the row is gone.
        - The kind of a finding, such as `"low volume"` or `"slower"`: what the series has done
          from `since`, the start of that trouble, is usual. It was judged up to `decided_at`.
        """
        return self._once("accepted", lambda: in_force(self._decided(), self.table))

    def _heed_decisions(self) -> None:
        """Analyse anew, in every view of this history, if anybody has decided something since."""
        if not self._decided().equals(Decisions(self.folder).read()):
            results = self._memory.results
            self._memory.results = {"table": results["table"]} if "table" in results else {}

    def _accepted_as(self, *kinds: str) -> pl.DataFrame:
        """The rows of `accepted` of these kinds whose trouble had begun by now."""
        return self.accepted().filter(pl.col("kind").is_in(kinds), pl.col("since") <= self.now)

    def _whole_workspace(self, name: str) -> str:
        """The OCID that a table shows as `…pubxttie`, which may be typed without the dots."""
        if not re.fullmatch(r"…?[a-z0-9]{8}", name):
            return name
        named = self.table.select(pl.col("workspace").drop_nulls().unique())
        known = self._once("workspaces", named.collect)
        meant = known.filter(workspace_text(pl.col("workspace")) == "…" + name.lstrip("…"))
        return meant.item() if meant.height == 1 and name not in known["workspace"] else name

    def _job_names(self) -> tuple[set[str], set[str], set[str]]:
        """The names of all jobs and all steps, at any time, and of the jobs in `[[expect]]`."""
        jobs, steps = self._once(
            "job names", lambda: names_in((self.at("now") if self._is_past else self).table)
        )
        expected = self.settings.checked.get("expect", [])
        return jobs, steps, {each["job"] for each in expected if "job" in each}

    def _decided(self) -> pl.DataFrame:
        return self._once("decided", Decisions(self.folder).read)

    def _table(self) -> pl.LazyFrame:
        runs = with_repairs(current_status.with_airflow_as_its_events(self.tables.runs))
        if parameters := self.settings.item_parameters:
            runs = with_items(runs.collect(), parameters).lazy()
        if self._is_past:
            runs = current_status.as_of(runs, self.now)
        runs = current_status.with_workspace_names(runs, self.settings.workspaces)
        runs = current_status.with_job_names(runs, self.settings.job_names)
        runs = current_status.with_standing(current_status.with_distinct_jobs(runs), self.now)
        declared = Expectations(self.settings, self.now)
        if declared.has_owners("job"):
            runs = with_owners_of_jobs(runs, declared.owners)
        if declared.has_owners("table"):
            runs = with_owners_of_tables(runs, declared.owners)
        runs = runs.with_columns(maps_never_null)
        return runs.collect().lazy() if self._in_memory else runs

    def _owners(self) -> pl.DataFrame:
        """The present `owner` of each series, whatever the filters."""
        return self._once("owners", lambda: present_owners(self.table))

    def _owner_names(self) -> list[str]:
        """Everybody whom the settings or the logs have ever named, each in one spelling."""

        def find() -> list[str]:
            logged = self.tables.runs.select(each_owner(pl.col("owner").unique())).collect()
            entries = self.settings.checked.get("expect", [])
            names = [*sorted(logged["owner"]), *(n for e in entries for n in e.get("owner", []))]
            return sorted({plain_name(name): name for name in names}.values(), key=plain_name)

        return self._once("owner names", find)

    def _require_known_owners(self) -> None:
        """A misspelt owner would have no failures."""
        for name in self.filters.owner:
            known = self._owner_names()
            if not name or not plain_names(name) <= {
                n for each in known for n in plain_names(each)
            }:
                raise UnknownNameError(no_such("owner", name, known))

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a result that does not depend on the filters, once for all views."""
        with self._memory.locks.setdefault(key, RLock()):
            results = self._memory.results  # a decision may replace them meanwhile
            if key not in results:
                results[key] = compute()
            result: T = results[key]
        return result

    def _shown(self, rows: pl.DataFrame, time: pl.Expr | None = None) -> pl.DataFrame:
        """The rows of an analysis that the filters let through."""
        return self.filters.apply(rows.lazy(), time).collect()

    def _tree(self, run_id: str) -> pl.DataFrame:
        """One run and its steps. Of the filters, only those that tell equal ids apart apply."""
        table, own = self.table, self.filters

        def find(run_id: str, place: Filters, job: Filters) -> pl.DataFrame:
            return find_run(place.apply(table), run_id, job)

        recent = self._once("trees", lambda: lru_cache(4)(find))  # a page asks five times
        place = Filters(system=own.system, workspace=own.workspace)
        return recent(run_id, place, Filters(job=own.job)).clone()

    def _fresh(self) -> Self:
        view = self.with_filters(self.filters)
        view._memory, view._quicker_table = _Memory(), None
        return view


def _newest(runs: pl.LazyFrame) -> datetime | None:
    time = pl.max_horizontal("last_seen_at", "ended_at", "started_at")
    is_credible = time <= datetime.now(UTC) + timedelta(days=1)
    newest = runs.select(pl.coalesce(pl.when(is_credible).then(time).max(), time.max()))
    found: datetime | None = newest.collect().item()
    return found
