"""Works out a table of runs from its headers and first rows. The result is a mapping."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise
from typing import Any

from dilog.model.status import Status
from dilog.readers.tables import roles, run_logs, run_table
from dilog.readers.tables.evidence import NO_HEADER, Evidence, Holds, evidence_of
from dilog.readers.tables.headers import placed
from dilog.readers.tables.outcomes import VERDICTS
from dilog.readers.tables.table import Kind
from dilog.wording.words import listed

_CLOSE, _AT_ONCE, _LONGEST_RUN = 0.5, timedelta(minutes=1), timedelta(days=7)
_MOST_NEEDED = 8
_NO_JSON = (Kind.TIME, Kind.COUNT, Kind.DURATION, Kind.FLAG)
_TIMES = ("started_at", "ended_at", "event_at")
_IDENTITY = ("run_id", "id", "job", "name", "step", "item")
_CORRECT = "`dilog inspect` prints a mapping to confirm or correct"
_NO_TIME = (
    "no column holds a date or a time (it has {}). If one does, name it and its `time_format` in "
    "a [[mappings]] entry of dilog.toml"
)
_LOG_LINES = "its rows are log lines, and no column holds a run's status or duration"
_NO_HEADER = (
    "it has no header, and no column of statuses. Give its `header` in a [[mappings]] entry of "
    "dilog.toml"
)
_BY_VALUES_ALONE = f"it has no header, so only values told its columns apart. {_CORRECT}"
_NO_SIGNS = "no header or value speaks of a job, a status, a duration or rows"
_BUSINESS = "it has {}, and looks like business data"


@dataclass
class Guess:
    """dilog's reading of a table."""

    mapping: dict[str, Any]
    """As in dilog.toml. A column with an empty list is not what its header suggests."""

    doubts: list[str] = field(default_factory=list)
    lacks_header: bool = False
    is_plain: bool = False
    """The usual names of columns say all of it."""

    refusal: str | None = None
    """Why the table is not read. The mapping is then the best that could be made of it."""


def worked_out(
    name: str, titles: Sequence[str], rows: Iterable[Sequence[str | None]], *, is_named: bool
) -> Guess:
    """The reading of the file `name`. One that `is_named` by the user is refused less readily."""
    choice = _Choice(titles, evidence_of(titles, rows))
    if not choice.named.keys() >= run_table.OWN_EXPORT:
        choice.make()
    guess = Guess(choice.mapping(), choice.doubts)
    if choice.is_known:
        guess.is_plain = choice.chosen == {role: [c] for role, c in choice.named.items()}
        return guess
    columns, chosen = choice.columns, choice.chosen
    likeness = run_logs.likeness(name, columns, chosen)
    business = run_logs.business_columns(columns)
    why = _BUSINESS.format(_quoted(business)) if business else _NO_SIGNS
    if not chosen.keys() & _TIMES:
        guess.refusal = _NO_TIME.format(_quoted(columns))
    elif choice.are_log_lines():
        guess.refusal = _LOG_LINES
    elif not choice.has_header and not choice.is_plain_without_header():
        guess.refusal = _NO_HEADER
    elif likeness < run_logs.LIKELY and (
        not is_named or (business and likeness < run_logs.POSSIBLE)
    ):
        guess.refusal = f"it does not look like a run log: {why}. If it is one, {_CORRECT}"
    elif likeness < run_logs.SURE:
        guess.doubts.insert(
            0, f"each row was read as a run, but little says that it is. {_CORRECT}"
        )
    if not choice.has_header:
        guess.lacks_header = True
        guess.doubts.append(_BY_VALUES_ALONE)
    return guess


class _Choice:
    """Gives each role to the free column that scores best. Known headers have theirs already."""

    def __init__(self, titles: Sequence[str], columns: list[Evidence]) -> None:
        by_title = {column.title: column for column in columns}
        places = placed(tuple(titles), run_table.FORMAT).places
        self.columns, self._titles = columns, [title.strip() for title in titles]
        self.has_header = titles[0] != f"{NO_HEADER} 1"
        self.named = {r: by_title[p.title] for r, p in places.items() if not p.keys}
        self.is_known = run_table.is_run_table(places)
        """Its headers alone make it a run table, and decide its jobs and ids."""

        self.chosen = {role: [column] for role, column in self.named.items()}
        self.doubts: list[str] = []
        self._more: dict[str, Any] = {}

    def make(self) -> None:
        self.chosen = {role: cs for role, cs in self.chosen.items() if self._stands(role, cs[0])}
        self._choose_times()
        self._choose_outcome()
        self._choose_duration()
        self._choose_level()
        self._choose("error_message", roles.error)
        self._choose("message", roles.message)
        self._choose("rows_written", roles.rows_written, unless="rows_inserted")
        self._choose("rows_read", roles.rows_read)
        if not self.is_known:
            self._choose_identity()

    def mapping(self) -> dict[str, Any]:
        titles = {role: [column.title for column in cs] for role, cs in self.chosen.items()}
        # A header that lost its role to another, or was the second choice for it, must not get it.
        free = tuple(column.title for column in self._free() if column.title in self._titles)
        suggested = placed(free, run_table.FORMAT).places
        unwanted = (r for r, place in suggested.items() if r not in titles and not place.keys)
        cleared: dict[str, list[str]] = {role: [] for role in unwanted}
        columns = {role: ts[0] if len(ts) == 1 else ts for role, ts in titles.items()}
        return {**self._recognition(), "columns": columns | cleared, **self._more}

    def _recognition(self) -> dict[str, Any]:
        """What keeps the mapping, once it is in dilog.toml, from applying to other tables."""
        if not self.has_header:
            return {"header": self._titles}
        always = [c.title for c in self.columns if all(c.cells) and c.title in self._titles]
        return {} if self.is_known or not always else {"needs": always[:_MOST_NEEDED]}

    def are_log_lines(self) -> bool:
        has_millis = any(column.share(r"\d{3}[\s\]]+\S") > 0.5 for column in self.columns[1:2])
        has_levels = any(column.share(roles.LEVEL) for column in self._free())
        told = {*VERDICTS, "duration_s", "ended_at"}
        return (has_levels or has_millis) and not self.chosen.keys() & told

    def is_plain_without_header(self) -> bool:
        """Whether it has statuses or only numbers. Else it is rather a text log with separators."""
        if any(column.share(roles.LEVEL) for column in self.columns):
            return False
        statuses = self.chosen.get("status", [])
        are_words = all(column.share(r"\S+$|\S+:") > 0.5 for column in statuses)
        are_numbers = all(column.holds in (Holds.COUNT, Holds.NUMBER) for column in self._free())
        return are_words if statuses else are_numbers

    def _stands(self, role: str, column: Evidence) -> bool:
        """Whether the values bear out what a header suggests. Some bad cells are just errors."""
        kind = run_table.COLUMNS[role].kind
        if role in ("event_at", "run_day"):
            return False
        if column.holds is Holds.JSON and kind in _NO_JSON:
            return False
        if not column.values or (self.is_known and role in (*_IDENTITY, "attempt")):
            return True
        if role == "message":
            return "status" in self.named or not roles.is_event(column)
        if role == "source_status":
            return self.is_known
        if role == "status":
            return False  # it competes with the others
        if kind is Kind.TIME:
            is_day_apart = column.holds is Holds.CLOCK and any(map(roles.is_time, self.columns))
            return self.is_known and not is_day_apart if role in _TIMES else roles.is_time(column)
        if kind is Kind.FLAG:
            return column.holds is not Holds.COUNT or roles.is_flag(column)
        if kind in (Kind.COUNT, Kind.NUMBER, Kind.DURATION):
            is_other = column.holds in (Holds.LABEL, Holds.FLAG, Holds.JSON, Holds.TIME, Holds.DATE)
            is_plain = self.is_known and column.says(f"{role} duration rows")
            return (
                is_plain
                or not is_other
                or (column.holds is Holds.LABEL and column.share(r"\d") > 0)
            )
        if role == "runtime" and (roles.is_time(column) or column.holds is Holds.CLOCK):
            return False
        if role in ("error_message", "runtime"):
            return not (roles.failed(column) or roles.duration(column) >= roles.ENOUGH)
        if role in ("job", "name", "step", "item"):
            return all(column.cells) and (role == "job" or column.holds is Holds.LABEL)
        return role not in ("run_id", "id") or not _is_one_for_all(column)

    def _free(self) -> list[Evidence]:
        taken = {column for columns in self.chosen.values() for column in columns}
        return [column for column in self.columns if column not in taken]

    def _ranked(self, score: Callable[[Evidence], float]) -> list[tuple[float, Evidence]]:
        """The free columns that score enough: the best first, and of equals the leftmost."""
        scored = [(score(column), column) for column in self._free()]
        return sorted((pair for pair in scored if pair[0] >= roles.ENOUGH), key=lambda p: -p[0])

    def _choose(self, role: str, score: Callable[[Evidence], float], unless: str = "") -> None:
        if not self.chosen.keys() & {role, unless} and (ranked := self._ranked(score)):
            self.chosen[role] = [ranked[0][1]]

    def _say_close(self, what: str, best: Evidence, rival: Evidence) -> None:
        self.doubts.append(
            f"'{best.title}' was read as the {what}, but '{rival.title}' may be it. {_CORRECT}"
        )

    def _choose_times(self) -> None:
        chosen = self.chosen
        is_fixed = self.is_known and not chosen.keys() & {"run_id", "id"}
        day = chosen.get("started_at", [None])[0]
        is_day = day and day.holds is Holds.DATE and not roles.says_start(day)
        if is_day and any(roles.has_clock(c) > roles.end(c) for _, c in self._ranked(roles.start)):
            # `run_date` yields to a time with a clock, but the runs keep the ids that it gave them.
            chosen |= {"run_day": chosen["started_at"]} if is_fixed else {}
            del chosen["started_at"]
        if "started_at" not in chosen and not (is_fixed and self._has_only_an_end()):
            self._choose_start()
        if not (is_fixed and "started_at" not in chosen):
            self._choose("ended_at", lambda column: roles.end(column) * self._may_end(column))
        for role in ("started_at", "ended_at"):
            self._add_clock(role)
        if not chosen.keys() & _TIMES and any(map(roles.is_time, chosen.get("run_id", []))):
            chosen["started_at"] = chosen["run_id"]
        if "ended_at" not in chosen and len(start := chosen.get("started_at", [])) == 2:
            clocks = (c for c in self._free() if c.holds is Holds.CLOCK and roles.says_end(c))
            if end := next(clocks, None):
                chosen["ended_at"] = [start[0], end]

    def _has_only_an_end(self) -> bool:
        return "ended_at" in self.chosen and "started_at" not in self.named

    def _choose_start(self) -> None:
        def score(column: Evidence) -> float:
            clocks = (roles.clock(other, column) for other in self.columns)
            has_clock_beside = column.holds is Holds.DATE and max(clocks) >= roles.ENOUGH
            return roles.start(column) + 3 * has_clock_beside

        ranked = self._ranked(score)
        if not ranked or (roles.end(ranked[0][1]) and "ended_at" not in self.chosen):
            ranked = [pair for pair in ranked if roles.says_start(pair[1])]
        if ranked:
            (top, best), *others = ranked
            self.chosen["started_at"] = [best]
            for rival in (
                c for value, c in others[:1] if top - value < _CLOSE and c.holds is best.holds
            ):
                if any(
                    abs(a - b) > timedelta(hours=14) for a, b in _pairs(best.times, rival.times)
                ):
                    self._say_close("start", best, rival)

    def _may_end(self, column: Evidence) -> bool:
        """Whether it follows the start as an end does. The end of a window of data does not."""
        if "started_at" not in self.chosen or not column.values:
            return "started_at" in self.chosen or bool(column.values)
        start = self.chosen["started_at"][0]
        if roles.has_clock(start) != roles.has_clock(column):
            return not roles.has_clock(start)
        gaps = [b - a for a, b in _pairs(start.times, column.times)]
        fits = sum(-_AT_ONCE <= gap <= _LONGEST_RUN for gap in gaps)
        return roles.says_start(start) or fits * 2 >= len(gaps)

    def _add_clock(self, role: str) -> None:
        for day in (column for column in self.chosen.get(role, []) if not roles.has_clock(column)):
            if ranked := self._ranked(lambda column: roles.clock(column, day)):  # noqa: B023
                if role == "started_at" and self.named.get(role) is day and self.is_known:
                    self.chosen |= (
                        {} if self.named.keys() & {"run_id", "id"} else {"run_day": [day]}
                    )
                self.chosen[role] = [day, ranked[0][1]]

    def _choose_outcome(self) -> None:
        self._choose("exit_code", roles.exit_code)
        self._choose("has_failed", roles.failed)
        self._choose("succeeded", lambda column: roles.succeeded(column) - 2)
        if "status" not in self.chosen:
            self._choose_status()
        if not self.chosen.keys() & VERDICTS:
            self._choose_flags_of_parts()
        status, times = self.chosen.get("status", []), self.chosen.keys() & _TIMES
        is_start = self.is_known and "started_at" in self.named
        is_start |= any(map(roles.says_start, self.chosen.get("started_at", [])))
        if status and roles.is_event(status[0]) and times == {"started_at"} and not is_start:
            self.chosen["event_at"] = self.chosen.pop("started_at")

    def _choose_status(self) -> None:
        """Where several columns give a verdict, all count, so that none hides a failure."""
        ranked = [column for _, column in self._ranked(roles.status)]
        if self.chosen.keys() & {"succeeded", "exit_code"}:
            ranked = [c for c in ranked if roles.is_overall_status(c) or roles.is_event(c)]
        if not ranked:
            return
        best, *others = ranked
        told = [column for column in others if column.understood > 0.6 or not column.values]
        if roles.is_overall_status(best):
            told = [c for c in told if roles.is_overall_status(c) or roles.is_event(c)]
        if best.understood <= 0.6 and best.values:
            for rival in (c for c in others[:1] if Status.FAILED in c.statuses):
                self._say_close("status", best, rival)
            told = []
        self.chosen["status"] = sorted(
            [best, *told], key=lambda c: (not roles.is_event(c), c.place)
        )

    def _choose_flags_of_parts(self) -> None:
        """With `a_ok` and `b_ok`, a run has succeeded if both are true, and failed if none is."""
        flags = [column for _, column in self._ranked(roles.succeeded)]
        if flags:
            self.chosen["status" if flags[1:] else "succeeded"] = flags
        if flags[1:] and flags[0].holds is Holds.COUNT:
            ones, zeros = (" ".join(digit * len(flags)) for digit in "10")
            self._more["statuses"] = {ones: "succeeded", zeros: "failed"}

    def _choose_duration(self) -> None:
        has_ends = self.chosen.keys() >= {"started_at", "ended_at"}
        if "duration_s" not in self.chosen:
            self._choose("duration_s", lambda column: roles.duration(column) - 2 * has_ends)
        for column in self.chosen.get("duration_s", []):
            unit = roles.unit_of(column)
            last_word = Evidence(column.words.rpartition(" ")[2], (), 0)
            if unit and not (last_word.says("s secs? seconds? ms mins? minutes? hrs? hours?")):
                self._more["duration_unit"] = unit

    def _choose_level(self) -> None:
        """A log's level is the outcome where each line is a run, which its duration shows."""
        if "duration_s" in self.chosen and not self.chosen.keys() & VERDICTS:
            self._choose("status", lambda column: 3 * bool(column.share(roles.LEVEL)))
        if any(column.says("level\\w* severity") for column in self.chosen.get("status", [])):
            self._more["statuses"] = {"INFO": "succeeded"}

    def _choose_identity(self) -> None:
        self._choose("run_id", roles.run_id)
        if "job" in self.chosen:
            return
        named = {
            r: self.chosen.pop(r) for r in ("name", "step", "item", "source") if r in self.chosen
        }
        together = self._together()
        ranked = self._ranked(lambda column: roles.job(column, together))
        if ranked:
            (top, best), *others = ranked
            self.chosen["job"] = [best]
            self.chosen |= {role: columns for role, columns in named.items() if columns != [best]}
            for _, rival in (p for p in others[:1] if top - p[0] < _CLOSE and p[1] in self._free()):
                self._say_close("job", best, rival)
        elif "source" in named:
            self.chosen["source"] = named["source"]

    def _together(self) -> list[bool]:
        """For each row but the first, whether it was written with the one before it."""
        time = next((self.chosen[role] for role in _TIMES if role in self.chosen), None)
        if not time or not any(column.holds is Holds.LABEL for column in self._free()):
            return []
        times = time[0].times
        if time[1:]:
            return [a == b for a, b in pairwise(zip(times, time[1].cells, strict=True))]
        ids = self.chosen["run_id"][0].cells if "run_id" in self.chosen else [None] * len(times)
        return [
            bool((a and b and abs(b - a) <= _AT_ONCE) or (one and one == other))
            for (a, one), (b, other) in pairwise(zip(times, ids, strict=True))
        ]


def _is_one_for_all(column: Evidence) -> bool:
    """A short id that every row has is that of the job, not of a run."""
    return len(column.distinct) == 1 and len(column.values) > 2 and len(column.values[0]) < 4


def _pairs(one: Sequence[Any], other: Sequence[Any]) -> list[tuple[Any, Any]]:
    return [(a, b) for a, b in zip(one, other, strict=True) if a and b]


def _quoted(columns: Sequence[Evidence]) -> str:
    titles = [f"'{column.title[:40]}'" for column in columns]
    return listed(titles if len(titles) <= 6 else [*titles[:5], f"{len(titles) - 5} more"])
