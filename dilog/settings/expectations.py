"""What dilog.toml declares: `[[expect]]` for jobs and tables, `[check]` and `[drift]`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import polars as pl

from dilog.analysis.drift.ranking import MIN_CHANGE_PCT
from dilog.analysis.findings.thresholds import Thresholds
from dilog.analysis.timeliness.declared import DECLARED
from dilog.model.moments import zone
from dilog.model.owners import SEPARATOR
from dilog.model.schema import JOB
from dilog.settings import Settings
from dilog.settings.holidays import public_holidays

_DATASETS = {"reads", "writes"}
_PLACE = ("system", "workspace", "environment")


def thresholds(settings: Settings) -> Thresholds:
    """The `[check]` section."""
    return Thresholds(**settings.checked.get("check", {}))


def min_change_pct(settings: Settings) -> float:
    """The one setting of the `[drift]` section."""
    return float(settings.checked.get("drift", {}).get("min_change_pct", MIN_CHANGE_PCT))


class Expectations:
    """The `[[expect]]` entries. Where several match, each key of a later one stands."""

    def __init__(self, settings: Settings, now: datetime) -> None:
        self._years = range(now.year - 2, now.year + 2)
        self._timezone = settings.display_timezone
        self._entries: list[dict[str, Any]] = settings.checked.get("expect", [])

    def of_jobs(self, jobs: pl.DataFrame) -> pl.DataFrame:
        """The columns of DECLARED for each of `jobs`, in their order."""
        entries: list[dict[str, Any]] = []
        matched: list[tuple[int, ...]] = [()] * jobs.height
        for number, (entry, rows) in enumerate(self._matches("job", jobs)):
            entries.append(entry)
            for row in rows:
                matched[row] += (number,)
        places = {numbers: place for place, numbers in enumerate(dict.fromkeys([(), *matched]))}
        merged = ({k: v for n in numbers for k, v in entries[n].items()} for numbers in places)
        distinct = pl.DataFrame(list(map(self._as_columns, merged)), DECLARED)
        return distinct[[places[numbers] for numbers in matched]]

    def with_datasets(self, jobs: pl.DataFrame) -> pl.DataFrame:
        """Add what each of `jobs` `reads` and `writes`."""
        names: dict[str, list[Any]] = {key: [None] * jobs.height for key in _DATASETS}
        for entry, rows in self._matches("job", jobs):
            for key, row in product(_DATASETS & entry.keys(), rows):
                names[key][row] = entry[key]
        return jobs.hstack(pl.DataFrame(names, dict.fromkeys(names, pl.List(pl.String))))

    @property
    def has_datasets(self) -> bool:
        """Whether any job is said to read or write one."""
        return any(_DATASETS & entry.keys() for entry in self._entries)

    def of_tables(self, tables: pl.DataFrame) -> pl.Series:
        """`max_age_s` for each row of `tables`."""
        return self._of_each_table(tables, "max_age").alias("max_age_s")

    def targets_of_tables(self, tables: pl.DataFrame) -> pl.Series:
        """`target_rate` for each row of `tables`."""
        return self._of_each_table(tables, "target").alias("target_rate")

    def _of_each_table(self, tables: pl.DataFrame, key: str) -> pl.Series:
        values: list[float | None] = [None] * tables.height
        for entry, rows in self._matches("table", tables):
            for row in rows if key in entry else ():
                values[row] = entry[key]
        return pl.Series(values, dtype=pl.Float64)

    def unmatched(self, subject: str, known: pl.DataFrame) -> pl.DataFrame:
        """The entries for a `job` or `table` that the history does not have: perhaps misspelt."""
        entries = [
            entry | {"owner": SEPARATOR.join(entry.get("owner", [])) or None}
            for entry, rows in self._matches(subject, known)
            if not rows and not entry.get("retired") and not entry.get("irregular")
            if subject == "job" or "max_age" in entry
        ]
        names = (*JOB[:2], "environment", subject, "owner")
        return pl.DataFrame(entries, dict.fromkeys(names, pl.String)).unique(maintain_order=True)

    @property
    def has_tables(self) -> bool:
        """Whether any table has a declared age."""
        return any("max_age" in entry for entry in self._entries)

    def has_owners(self, subject: str) -> bool:
        """Whether any `job`, or any `table`, has a declared owner."""
        return any({subject, "owner"} <= entry.keys() for entry in self._entries)

    def owners(self, subject: str, known: pl.DataFrame) -> pl.Series:
        """The declared owners of each job or table."""
        owners: list[str | None] = [None] * known.height
        for entry, rows in self._matches(subject, known):
            for row in rows if "owner" in entry else ():
                owners[row] = SEPARATOR.join(entry["owner"]) or None
        return pl.Series("owner", owners, pl.String)

    def _matches(
        self, subject: str, known: pl.DataFrame
    ) -> Iterator[tuple[dict[str, Any], list[int]]]:
        entries = [entry for entry in self._entries if subject in entry]
        rows = known.select(subject, *_PLACE).to_dicts() if entries else []
        by_name: dict[str, list[int]] = defaultdict(list)
        for n, row in enumerate(rows):
            # Tasks that share a name are told apart as `name [key]`.
            name = row[subject].lower()
            for spelling in {name, re.sub(r" \[\S{1,8}\]$", "", name)}:
                by_name[spelling].append(n)
        for entry in entries:
            wanted = entry[subject].lower()
            # Only `*` is special. A regular expression could take for ever over many of them.
            pattern = re.sub(r"[?[]", r"[\g<0>]", wanted)
            names = [n for n in by_name if fnmatchcase(n, pattern)] if "*" in wanted else [wanted]
            place = [key for key in _PLACE if key in entry]
            numbers = (n for name in names for n in by_name.get(name, []))
            yield entry, [n for n in numbers if all(rows[n][key] == entry[key] for key in place)]

    def _as_columns(self, entry: dict[str, Any]) -> dict[str, Any]:
        timezone, deadline = entry.get("timezone", self._timezone), entry.get("deadline")
        days = {
            day
            for each in entry.get("holidays", [])
            for day in (public_holidays(each, self._years) if isinstance(each, str) else [each])
        }
        midnights = (datetime.combine(day, time(), zone(timezone)) for day in days)
        return entry | {
            "timezone": timezone,
            "target_rate": entry.get("target"),
            "deadline_time": deadline if isinstance(deadline, time) else None,
            "deadline_after": deadline if isinstance(deadline, int) else None,
            "holidays": [
                {"start": int(day.timestamp()), "end": int((day + timedelta(1)).timestamp())}
                for day in midnights
            ],
            "irregular": entry.get("irregular", False),
            "retired": entry.get("retired", False),
        }
