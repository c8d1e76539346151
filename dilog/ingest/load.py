"""Carries out a load: reads what the plan names, and commits as it goes."""

import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import polars as pl

from dilog.ingest.cluster import Cluster, cluster_at
from dilog.ingest.listed import Listed, Request, mappings_in, readers_of, spelled
from dilog.ingest.plan import Plan, plan
from dilog.ingest.read import Progress, Result, in_order, read_all
from dilog.ingest.source_options import as_source
from dilog.model.schema import ACCOUNTS, FILES, PROBLEMS, complete, stacked
from dilog.model.secrets import without_secrets
from dilog.readers.tables.saved import DISMISSED
from dilog.sources.locations import is_url, lacks_secret, secret_advice
from dilog.store import ledger, remembered
from dilog.store.entries import Arrival, Entries
from dilog.store.ledger import ATTEMPTS, UPLOADS
from dilog.store.writer import GRACE_S, INTAKE_GRACE_S, Writer
from dilog.wording.words import counted, unfetched

COMMIT_OBSERVATIONS, COMMIT_EVERY_S = 120_000, 20
_NOT_REMEMBERED = "this source cannot be stored as it is spelled, so a refresh will not read it"
_HOLDS_NO_RUNS = "is empty|without records|other logs"
_ONCE_READ = ", though it held runs before. Those are kept. If it is a table, it needs its header"
_OVERWRITTEN = (
    "earlier content of this file cannot be read again, and keeps the options that it was read "
    "with. If those were wrong, remove it with `dilog store forget` of these loads: {}"
)


@dataclass
class LoadReport:
    """What a load did."""

    load: int | None = None
    """Its number, for `forget`; None if it found nothing new."""

    files: Counter[str] = field(default_factory=Counter)
    """How many were "new", "changed", a "copy", "unchanged" or "failed"."""

    records: int = 0
    """The records in the new and changed files."""

    failed_attempts: int = 0
    problems: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=PROBLEMS))
    """In the files that this load read or tried to."""

    accounts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ACCOUNTS))
    """What became of the records of the new and changed files; see `History.accounts`."""

    @property
    def found_nothing(self) -> bool:
        """Files or sources were tried, and none gave a record."""
        return bool(
            self.problems.height
            and not (self.records or self.files["unchanged"] or self.files["copy"])
        )

    @property
    def is_damaged(self) -> bool:
        """Input was lost in a file that did arrive."""
        errors = self.problems.filter(severity="error")["reason"]
        return not errors.str.starts_with(unfetched("")).all()

    def __str__(self) -> str:
        read = [counted(self.files[k], f"{k} file") for k in ("new", "changed") if self.files[k]]
        skipped = self.problems.filter(severity="skipped")["file"].n_unique()
        others = {
            "Skipped": skipped,
            "Already stored under another name": self.files["copy"],
            "Not loaded": self.files["failed"],
            "Unchanged": self.files["unchanged"],
        }
        done = f"Load {self.load}: read {' and '.join(read) or 'no new file'}."
        parts = [done if self.load else "Nothing new."]
        parts += [f"{what}: {counted(count, 'file')}." for what, count in others.items() if count]
        if self.failed_attempts:
            parts.append(f"{counted(self.failed_attempts, 'failed attempt')}.")
        return " ".join(parts)


def load(writer: Writer, request: Request, progress: Progress | None) -> LoadReport:
    """Add what is new in the request's sources."""
    planned = plan(writer, request)
    with cluster_at(request.cluster) if request.cluster else nullcontext() as cluster:
        return _Load(writer, request, planned, cluster).run(progress)


class _Load:
    def __init__(
        self, writer: Writer, request: Request, planned: Plan, cluster: Cluster | None
    ) -> None:
        self._cluster = cluster
        self._writer, self._request, self._plan = writer, request, planned
        self._number, self._started = writer.manifest.next_load, datetime.now(UTC)
        self._entries = Entries(writer, is_refresh=request.is_refresh)
        # Files are read newest first, but their numbers say in which order they were written.
        self._work = in_order(planned.work, writer.new_id)
        self._attempts: list[dict[str, Any]] = []
        self._unfetched: set[str] = set()
        self._has_given_up = False
        self._problems: list[pl.DataFrame] = []
        self._accounts: list[dict[str, Any]] = []
        self._report = LoadReport(files=Counter(unchanged=planned.unchanged))

    def run(self, progress: Progress | None) -> LoadReport:
        self._begin()
        committed = time.monotonic()
        for done, result in enumerate(read_all(self._work, progress, self._cluster), 1):
            self._enter(result)
            is_due = self._writer.waiting_observations >= COMMIT_OBSERVATIONS
            if done < len(self._work) and (is_due or time.monotonic() - committed > COMMIT_EVERY_S):
                self._commit()
                committed = time.monotonic()
        self._end()
        problems = stacked(self._problems, PROBLEMS).lazy()
        self._report.problems = complete(problems, PROBLEMS).collect()
        self._report.accounts = (
            pl.DataFrame(self._accounts, ACCOUNTS).drop_nulls("records").sort("file")
        )
        # A mistyped path should not become a source, nor the load that `undo` takes.
        is_mistake = self._report.found_nothing and not (
            self._request.is_refresh or self._request.is_intake or self._has_given_up
        )
        if is_mistake and not self._attempts and self._writer.manifest.next_load == self._number:
            self._writer.discard()
            self._report.load = None
        else:
            self._commit()
        return self._report

    def _begin(self) -> None:
        names = [listed.name for listed in self._plan.listed]
        is_tried_again = pl.col("source").is_in(names) | pl.col("url").is_in(
            list(self._plan.owners)
        )
        self._writer.rewrite(
            "attempts",
            self._writer.manifest.parts["attempts"],
            lambda rows: rows.with_columns(gave_up=pl.col("gave_up") & ~is_tried_again),
        )
        for listed in self._plan.listed:
            if listed.how:
                self._remember(listed, listed.how)
            elif listed.name != UPLOADS:
                self._warn(listed.name, _NOT_REMEMBERED)
            if listed.fault:
                self._note(listed.name, listed.name, self._started, 1, listed.fault, gave_up=True)
                problem = (listed.name, None, unfetched(listed.fault), "error")
                self._problems.append(pl.DataFrame([problem], PROBLEMS, orient="row"))

    def _remember(self, listed: Listed, how: dict[str, Any]) -> None:
        manifest, name = self._writer.manifest, listed.name
        remembered.remember(manifest, name, how, self._number)
        # Until this load has read all that is due, a refresh may skip no date.
        manifest.sources[name].get("progress", {}).pop("reached", None)
        is_typed = is_url(name) and lacks_secret(name) and listed.source.location != name
        if is_typed and as_source(name, self._request.settings).location == name:
            self._warn(name, secret_advice(name))

    def _warn(self, file: str, reason: str) -> None:
        self._problems.append(
            pl.DataFrame([(file, None, reason, "warning")], PROBLEMS, orient="row")
        )

    def _warn_of_earlier_versions(self, arrivals: list[Arrival]) -> None:
        """Overwritten content is gone, so a corrected option cannot reach it."""
        corrected = [
            a.entry["url"]
            for a in arrivals
            if a.previous
            and (
                a.previous["options"] != a.entry["options"]
                or _is_remapped(a.previous["readers"], a.entry["readers"])
            )
        ]
        if corrected:
            for url, loads in ledger.earlier_versions(
                self._writer.scan("ledger"), corrected
            ).rows():
                self._warn(url, _OVERWRITTEN.format(", ".join(map(str, loads))))

    def _enter(self, result: Result) -> None:
        reading, options = result.reading, spelled(result.task.options)
        files, accounts = _by_origin(reading.files, FILES), _by_origin(reading.accounts, ACCOUNTS)
        spell = cache(partial(readers_of, saved=result.task.saved))
        readers = [
            spell(
                frozenset(part["format"] for part in files[origin]),
                frozenset(key for account in accounts[origin] for key in account["tables"] or ()),
            )
            for origin in range(len(result.task.files))
        ]
        given_up = self._given_up(result, readers)
        found = self._with_losses(result, given_up)
        problems, arrivals = _by_origin(found, PROBLEMS), []
        for origin, (file, fetch) in enumerate(zip(result.task.files, result.fetches, strict=True)):
            owner, previous = self._plan.owners[file.url], self._plan.previous.get(file.url)
            for failure in fetch.failures:
                gave_up = not fetch.is_whole and failure is fetch.failures[-1]
                self._note(
                    owner, file.url, failure.at, failure.attempt, failure.reason, gave_up=gave_up
                )
            if not fetch.is_whole:
                self._report.files["failed"] += 1
                self._unfetched.add(file.url)
                continue
            entry = {
                "entry": result.task.chunks[origin],
                "load": self._number,
                "loaded_at": self._started,
                "source": owner,
                "url": file.url,
                "size": file.size,
                "version": file.version,
                "options": options,
                "readers": readers[origin],
                "length": fetch.length,
                "sha256": fetch.sha256,
                "is_intake": self._request.is_intake,
                "files": files[origin],
                "accounts": accounts[origin],
                "problems": problems[origin],
            }
            extends = previous is not None and fetch.start_sha256 == previous["sha256"]
            arrivals.append(Arrival(entry, previous, extends, given_up[origin]))
        self._has_given_up |= any(a.given_up and a.previous for a in arrivals)
        self._warn_of_earlier_versions(arrivals)
        outcomes = self._entries.add(arrivals, result.packed)
        self._report.files.update(outcomes)
        self._problems.append(found.drop("origin"))
        for arrival, outcome in zip(arrivals, outcomes, strict=True):
            self._report.load = self._report.load if outcome == "unchanged" else self._number
            if outcome in ("new", "changed"):
                self._report.records += sum(part["records"] for part in arrival.entry["files"])
                self._accounts += arrival.entry["accounts"]

    def _given_up(self, result: Result, readers: list[str]) -> Counter[int]:
        """By origin, how many files are skipped because a person said so, or unsaid a mapping."""

        def is_unmapped(origin: int) -> bool:
            previous = self._plan.previous.get(result.task.files[origin].url)
            return bool(
                previous
                and previous["source"] != UPLOADS
                and previous["sha256"] == result.fetches[origin].sha256
                and _is_remapped(previous["readers"], readers[origin])
            )

        skipped = result.reading.problems.filter(severity="skipped").select("origin", "reason")
        return Counter(o for o, reason in skipped.rows() if reason == DISMISSED or is_unmapped(o))

    def _with_losses(self, result: Result, given_up: Counter[int]) -> pl.DataFrame:
        """The problems. A run log that is no longer recognised, say without its header, is lost."""
        problems, files = result.reading.problems, enumerate(result.task.files)
        known = {origin for origin, file in files if file.url in self._plan.run_logs}
        is_lost = (
            pl.col("origin").is_in(known - {*result.reading.files["origin"], *given_up})
            & (pl.col("severity") == "skipped")
            & ~pl.col("reason").str.contains(_HOLDS_NO_RUNS)
        )
        return problems.with_columns(
            reason=pl.when(is_lost).then(pl.col("reason") + _ONCE_READ).otherwise("reason"),
            severity=pl.when(is_lost).then(pl.lit("error")).otherwise("severity"),
        )

    def _note(
        self, source: str, url: str, at: datetime, attempt: int, reason: str, *, gave_up: bool
    ) -> None:
        self._attempts.append(
            dict(zip(ATTEMPTS, (at, source, url, attempt, reason, gave_up), strict=True))
        )
        self._report.failed_attempts += 1

    def _end(self) -> None:
        """The next refresh may skip the dates or rows that this load has seen in full."""
        manifest = self._writer.manifest
        manifest.checked_at = datetime.now(UTC).isoformat()
        if self._request.is_refresh and self._request.since:
            return
        for listed in self._plan.listed:
            is_whole = not (listed.fault or listed.listing.rows["url"].is_in(self._unfetched).any())
            if listed.how and is_whole:
                manifest.sources[listed.name]["progress"] = listed.progress()

    def _commit(self) -> None:
        manifest = self._writer.manifest
        if self._report.load or remembered.given_by(manifest, self._number):
            manifest.next_load = self._number + 1
        self._entries.flush()
        self._writer.append("attempts", without_secrets(pl.DataFrame(self._attempts, ATTEMPTS)))
        self._attempts = []
        grace_s = INTAKE_GRACE_S if self._request.is_intake else GRACE_S
        self._writer.commit(grace_s=grace_s, workers=self._cluster)


def _is_remapped(readers_before: str, readers: str) -> bool:
    before, now = mappings_in(readers_before), mappings_in(readers)
    return any(before[key] != now[key] for key in before.keys() & now.keys())


def _by_origin(
    rows: pl.DataFrame, schema: dict[str, pl.DataType]
) -> dict[int, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for row in rows.select("origin", *schema).to_dicts():
        grouped[row.pop("origin")].append(row)
    return grouped
