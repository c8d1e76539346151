"""What the readers make of a batch of files, in the model's schemas and without secrets."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from dilog.model.schema import (
    FILES,
    LINES,
    OBSERVATIONS,
    PROBLEMS,
    RANK,
    TIME,
    Schema,
    complete,
    stacked,
)
from dilog.model.secrets import all_without_secrets, masked_names, without_secrets
from dilog.model.status import is_finished
from dilog.parsing.lines import PLACE, Fault
from dilog.parsing.times import ends_early, unless_placeholder
from dilog.readers.accounts import Accounts
from dilog.readers.format import Context, Format, Options
from dilog.readers.tables.mappings import as_toml

_NUMBERED: Schema = {"file": pl.UInt32()}


@dataclass(frozen=True)
class Reading:
    """What some files hold. Each frame's `origin` is the number its file was added under."""

    observations: pl.DataFrame
    lines: pl.DataFrame
    problems: pl.DataFrame
    files: pl.DataFrame
    accounts: pl.DataFrame


class Results:
    """Files go by number here, since an archive holds many under one origin."""

    def __init__(self, options: Options, *, keep_lines: bool) -> None:
        self.options = options
        self.names: list[str] = []
        self._origins: list[int] = []
        self._modified: list[float] = []
        self._keep_lines = keep_lines
        self._frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._problems: list[tuple[int, int | None, str, str]] = []
        self._skipped: dict[int, str] = {}
        self.accounts = Accounts()

    def numbered(self, origin: int, name: str, modified: float = 0) -> int:
        """The number of a new file."""
        self.names.append(name)
        self._origins.append(origin)
        self._modified.append(modified)
        return len(self.names) - 1

    def report(self, file: int, line: int | None, reason: str, severity: str = "error") -> None:
        """Note a problem."""
        self._problems.append((file, line, reason, severity))

    def skip(self, file: int, reason: str) -> None:
        """Note that a file is no run log."""
        self._skipped[file] = reason

    def lose(self, file: int, fault: Fault) -> None:
        """Note a record that could not be parsed, or only with a doubt."""
        self.report(file, *fault)
        if fault.severity == "error":
            self.accounts.count("rejected", file)

    def leave_out(self, records: pl.DataFrame, outcome: str) -> None:
        """Note records that no reader gets, as "passed_over" or "rejected"."""
        for file, count in records["file"].value_counts().iter_rows():
            self.accounts.count(outcome, file, count)

    def report_all(self, problems: Iterable[pl.DataFrame]) -> None:
        """Note problems, given as in `Parsed`."""
        for some in filter(len, problems):
            self._frames["problems"].append(_with_defaults(some, severity=pl.lit("error")))

    def read(self, known: Format, records: pl.DataFrame) -> None:
        """Give records to their reader, and keep what it makes of them."""
        if records.is_empty():
            return
        if "digest" not in records:
            records = records.with_columns(digest=records.drop(*PLACE).hash_rows())
        records = records.with_row_index("row")
        context = Context(self.options.changed(known.options), self.names, self._modified)
        parsed = known.read(records.lazy(), context)
        for file, roles, mapping, is_worked_out in parsed.explanations:
            words = json.dumps(roles, ensure_ascii=False), as_toml(mapping)
            self.accounts.explain(file, *words, is_worked_out=is_worked_out)
        no_rows = pl.LazyFrame(schema={"row": pl.UInt32})
        told, unused = (no_rows if rows is None else rows for rows in (parsed.lines, parsed.idle))
        told = told if self._keep_lines else told.select("row", "^occurrence$")
        queries = [parsed.kinds, told, unused.select("row"), *parsed.problems, *parsed.observations]
        kinds, lines, idle, *rest = pl.collect_all(queries, engine="in-memory")
        problems, observations = rest[: len(parsed.problems)], rest[len(parsed.problems) :]

        def placed(rows: pl.DataFrame) -> pl.DataFrame:
            if "row" not in rows:
                return rows
            return rows.with_columns(records["file"].gather(rows["row"])).drop("row")

        kept = [
            ("observations", _ranked(placed(some), known)) for some in filter(len, observations)
        ]
        if self._keep_lines and lines.height:
            whole = complete(_keyed(placed(lines), known).lazy(), LINES | _NUMBERED)
            kept.append(("lines", whole.collect(engine="in-memory")))
        for (table, _), some in zip(kept, all_without_secrets([f for _, f in kept]), strict=True):
            self._frames[table].append(some.with_columns(unless_placeholder(pl.col(TIME))))
            # The rows of a table were checked, by their lines.
            if not known.columns and {"started_at", "ended_at"} <= set(some.columns):
                self.report_all([_early_ends(self._frames[table][-1])])
        tally = placed(kinds).group_by("file", "kind").agg(records=pl.len().cast(pl.Int64))
        self._frames["files"].append(tally.with_columns(format=pl.lit(known.name)))
        self.report_all(problems)
        if "occurrence" in lines:  # equal lines all count
            records = records.with_columns(records["digest"].clone().scatter(lines["row"], None))
        rows = {
            "repeated": [idle["row"]],
            "passed_over": [kinds["row"].filter(kinds["kind"].is_null())],
            "used": [some["row"] for some in (lines, *observations) if "row" in some],
        }
        errors = complete(self._stacked("problems", PROBLEMS).lazy(), PROBLEMS | _NUMBERED)
        self.report_all([self.accounts.add(records, rows, errors.filter(severity="error"))])

    def finish(self) -> Reading:
        """Everything, with the files by name."""
        observations = self._stacked("observations", OBSERVATIONS)
        accounts = self.accounts.finish(observations)
        files = self._stacked("files", FILES).drop_nulls("kind")
        files = files.group_by("file", "format", "kind").sum()
        explained = {*files["file"], *self._stacked("problems", PROBLEMS)["file"]}
        for file in set(accounts.filter(pl.col("passed_over") > 0)["file"]) - explained:
            self.skip(file, "it holds other logs, not run logs")
        told = {file for file, *_, severity in self._problems if severity == "error"}
        told |= {*files["file"], *self._stacked("problems", PROBLEMS)["file"], *self._skipped}
        for file in sorted(set(range(len(self.names))) - told):
            self.skip(file, "it is an export without records")
        self._problems += [(file, None, why, "skipped") for file, why in self._skipped.items()]
        noted = pl.DataFrame(self._problems, PROBLEMS | _NUMBERED, orient="row")
        self._frames["problems"].append(noted)
        problems = complete(self._stacked("problems", PROBLEMS).lazy(), PROBLEMS | _NUMBERED)
        return Reading(
            observations=self._named(observations),
            lines=self._named(_with_occurrences(self._stacked("lines", LINES))),
            problems=self._named(without_secrets(problems.collect())),
            files=self._named(files),
            accounts=self._named(accounts),
        )

    def _stacked(self, table: str, schema: Schema) -> pl.DataFrame:
        return stacked(self._frames[table], schema | _NUMBERED)

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(
            file=masked_names(pl.Series(self.names, dtype=pl.String)).gather(frame["file"]),
            origin=pl.Series(self._origins, dtype=pl.UInt32).gather(frame["file"]),
        )


def _with_occurrences(lines: pl.DataFrame) -> pl.DataFrame:
    """Number the equal lines of each file, where the reader has asked for it with a 0."""
    if not lines["occurrence"].count():
        return lines
    return lines.with_columns(pl.col("occurrence") + pl.int_range(pl.len()).over(list(LINES)))


def _early_ends(observations: pl.DataFrame) -> pl.DataFrame:
    start, end = pl.col("started_at"), pl.col("ended_at")
    rows = _with_defaults(observations, started_at=pl.lit(None, TIME), ended_at=pl.lit(None, TIME))
    times = (time.dt.to_string("%F %T UTC") for time in (end, start))
    reason = pl.format("run {} ends at {}, which is before its start at {}", "run_id", *times)
    early = rows.lazy().filter(ends_early(start, end))
    return (
        early.select("file", reason=reason, severity=pl.lit("warning"))
        .unique(maintain_order=True)
        .collect(engine="in-memory")
    )


def _with_defaults(frame: pl.DataFrame, **defaults: pl.Expr) -> pl.DataFrame:
    return frame.with_columns(**{k: value for k, value in defaults.items() if k not in frame})


def _keyed(frame: pl.DataFrame, known: Format) -> pl.DataFrame:
    return _with_defaults(frame, system=pl.lit(known.system), scope=pl.lit(""))


def _ranked(observations: pl.DataFrame, known: Format) -> pl.DataFrame:
    ranked = _with_defaults(
        _keyed(observations, known),
        final=is_finished.fill_null(False) if "status" in observations else pl.lit(False),
        exactness=pl.lit(known.exactness),
        format=pl.lit(known.name),
        nature=pl.lit(known.nature.value),
        observed_at=pl.lit(None),
        mention=pl.lit(False),
    )
    types = OBSERVATIONS | _NUMBERED
    ranked = pl.DataFrame([c.cast(types[c.name]) for c in ranked if c.count() or c.name in RANK])
    if known.columns:
        return ranked
    # Text is copied, since a slice of it would keep all the records' text in memory.
    return ranked.with_columns(
        pl.col(pl.String).exclude("system", "scope", "format", "nature") + ""
    )
