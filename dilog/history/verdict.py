"""The one verdict that every front gives, and what people decide about its findings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, Self

import polars as pl

from dilog.analysis.findings.finding import Finding
from dilog.analysis.findings.marks import change, marks_of
from dilog.analysis.findings.thresholds import DOUBTS, INFO, SEVERITIES
from dilog.analysis.runs.search import Filters
from dilog.analysis.runs.totals import as_jobs
from dilog.analysis.timeliness.verdicts import RETIRED
from dilog.history.acks import Acks, end_of, whole_id
from dilog.history.attention import attention
from dilog.history.decisions import Decisions
from dilog.history.topics import Topics
from dilog.model.errors import DilogError, UnknownNameError, no_such
from dilog.model.moments import Moment
from dilog.model.schema import JOB, PROBLEMS
from dilog.model.secrets import masked_text
from dilog.wording.readings import headers_by_role, shows_no_failure
from dilog.wording.words import counted, unfetched

State = Literal["trouble", "cannot tell", "fine"]

_NAMED = ("system", "workspace", "environment", "application", "job")
_ACK = ("set_aside_until", "note", "set_aside_by")
_is_aside = pl.col("set_aside_until").is_not_null()
_is_doubt = pl.col("kind").is_in(DOUBTS)


@dataclass(frozen=True)
class Verdict:
    """Trouble, fine or cannot tell. The frames have the columns of `History.check`."""

    state: State
    """`"trouble"` for a warning or worse; else `"cannot tell"` for any doubt; else `"fine"`."""

    headline: str
    coverage: str
    """How many jobs were checked, as of when, and whose logs tell no outcome."""

    findings: pl.DataFrame
    doubts: pl.DataFrame
    """What could not be judged, and why."""

    acknowledged: pl.DataFrame
    """The findings and doubts that an acknowledgement covers."""

    jobs: int
    as_of: datetime
    newest_record_at: datetime | None

    def __str__(self) -> str:
        return f"{self.headline} {self.coverage}"

    def reaches(self, severity: str) -> bool:
        """Whether a finding is at least this severe."""
        return bool(self.findings["severity"].is_in(SEVERITIES[SEVERITIES.index(severity) :]).any())


class VerdictQuestions(Topics):
    """The verdict; and acknowledging, retiring and accepting."""

    def verdict(self) -> Verdict:
        """Whether all is well: what was checked, what was found, and what could not be judged.

        A job, workspace or the like in the filters that the history does not have is an error.
        """
        rows = self._rows()
        live, aside = rows.filter(~_is_aside), rows.filter(_is_aside)
        findings, doubts, jobs = live.filter(~_is_doubt), live.filter(_is_doubt), self._covered()
        is_trouble = (findings["severity"] != INFO).any()
        is_blind = doubts.height or not jobs.height
        state: State = "trouble" if is_trouble else "cannot tell" if is_blind else "fine"
        checked = jobs.filter(pl.col("verdict").ne_missing(RETIRED))
        when, newest = attention(self).situation.when, self.newest_record_at()
        age = f"; the newest record is from {when(newest)}" if newest and newest < self.now else ""
        return Verdict(
            state,
            _headline(state, findings["severity"], doubts.height, aside.height),
            f"{counted(checked.height, 'job')} checked, as of {when(self.now)}{age}."
            + self._unseen_failures(checked),
            findings,
            doubts,
            aside,
            checked.height,
            self.now,
            newest,
        )

    def check(self, *, set_aside: bool = False) -> pl.DataFrame:
        """The findings of `verdict`, the most urgent first. None is no all-clear: ask `verdict`.

        One trouble is one finding; `also` has the sentences of what was folded into it. It is shown
        if any part of it matches the filters, whatever the dates. `set_aside` includes findings
        that were acknowledged, last, with `set_aside_until` and `note`.
        """
        found = self._rows().filter(~_is_doubt)
        return found.sort(_is_aside, maintain_order=True) if set_aside else found.filter(~_is_aside)

    def after_failed_refresh(self, reason: str) -> Self:
        """A view whose verdict says that the newest logs could not be loaded, and why."""
        failure = ("a source", None, unfetched(masked_text(reason)), "error")
        problems = [self.tables.problems, pl.LazyFrame([failure], PROBLEMS, orient="row")]
        view = self._fresh()
        view.tables = replace(self.tables, problems=pl.concat(problems, how="diagonal"))
        return view

    def ack(
        self, finding_id: str, until: Moment, note: str = "", by: str | None = None
    ) -> pl.DataFrame:
        """Acknowledge a finding or doubt until a date (included), a time, or for `"7d"`.

        It returns sooner if it gets worse, changes its cause, or comes back after a recovery.
        Returns its row of `acks`.
        """
        finding = self._finding(finding_id)
        marks = marks_of(finding, attention(self).situation)
        end = end_of(until, self.now, self.settings.display_timezone)
        Acks(self.folder).add(finding, marks, end, self.now, note, by)
        return self.acks().filter(finding_id=finding.finding_id)

    def acks(self) -> pl.DataFrame:
        """The acknowledgements whose date has not passed."""
        return Acks(self.folder).current(self.now)

    def unack(self, finding_id: str) -> str:
        """Take an acknowledgement back. Returns its finding's sentence."""
        return Acks(self.folder).remove(finding_id)

    def retire(self, *names: str, note: str = "", by: str | None = None) -> pl.DataFrame:
        """Mark jobs as no longer expected to run. Returns their rows of `accepted`.

        A name is a job's, or the id of a finding that `offers` to retire, for all of its jobs.
        """
        return self._decide("retire", [self._to_retire(name) for name in names], note, by)

    def accept(self, finding_id: str, note: str = "", by: str | None = None) -> pl.DataFrame:
        """Take what a finding that `offers` it tells of as normal. Returns rows of `accepted`."""
        return self._decide("accept", [self._finding(finding_id)], note, by)

    def take_back(self, name: str) -> list[str]:
        """Undo `retire` or `accept` by the finding's id, or `retire` by the name of a job."""
        sentences = Decisions(self.folder).remove(name)
        self._heed_decisions()
        return sentences

    def _rows(self) -> pl.DataFrame:
        """The findings and doubts that the filters let through, with their acknowledgements."""
        self._heed_decisions()
        found, acks = attention(self), self.acks().select("finding_id", *_ACK)
        self._require_known_names()
        matching = replace(self.filters, since=None, until=None).apply(found.reach.lazy()).collect()
        # Input that is missing may be that of any job.
        is_shown = pl.col("finding_id").is_in(matching["finding_id"].implode()) | (
            _is_doubt & pl.col("system").is_null()
        )
        changes = {
            key: change(marks, marks_of(found.by_id[key], found.situation))
            for key, marks in Acks(self.folder).marks().items()
            if key in found.by_id
        }
        returned = pl.Series("returned", map(changes.get, acks["finding_id"]), pl.String)
        acks = acks.with_columns(returned).with_columns(
            pl.when(pl.col("returned").is_null()).then(pl.col(_ACK))
        )
        return found.rows.filter(is_shown).join(
            acks, on="finding_id", how="left", maintain_order="left"
        )

    def _covered(self) -> pl.DataFrame:
        """The watched jobs that the filters name; failing that, those with such a step."""
        chosen = {name: getattr(self.filters, name) for name in (*_NAMED, "owner", "owners")}
        named = Filters(**chosen)
        every, watched = attention(self).jobs, attention(self).situation.limits.environments
        if watched:
            every = every.filter(pl.col("environment").is_in(watched))
        jobs = named.apply(every.lazy()).collect()
        if jobs.is_empty() and named != Filters(owner=named.owner):
            runs = named.apply(self.table).select(JOB)
            jobs = every.lazy().join(runs, on=JOB, how="semi", nulls_equal=True).collect()
        return jobs

    def _unseen_failures(self, jobs: pl.DataFrame) -> str:
        """A sentence on the jobs whose logs only say that they ran, if there are any."""
        read = self.tables.accounts.drop_nulls("roles").select("file", "roles").collect()
        mute = [way for way in read["roles"].unique() if shows_no_failure(headers_by_role(way))]
        if not mute:
            return ""
        files = read.filter(pl.col("roles").is_in(mute))["file"].implode()
        last = self.table.filter(depth=0).group_by(JOB).agg(pl.col("file").last())
        unseen = last.filter(pl.col("file").is_in(files)).collect()
        count = jobs.join(unseen, on=JOB, how="semi", nulls_equal=True).height
        told = f" The log of {counted(count, 'job')} has no column for an outcome or an error"
        return f"{told}, so a failure may not show." if count else ""

    def _require_known_names(self) -> None:
        def is_in(rows: pl.LazyFrame, column: str, name: str) -> bool:
            wanted = replace(Filters(), **{column: (name,)})  # type: ignore[arg-type]
            return wanted.apply(rows).select("job").head(1).collect().height > 0

        self._require_known_owners()
        for column in _NAMED:
            for name in getattr(self.filters, column):
                if is_in(attention(self).jobs.lazy(), column, name):
                    continue
                table = (self.at("now") if self._is_past else self).table
                if not is_in(table, column, name):
                    known = as_jobs(table).select(pl.col(column).drop_nulls().unique()).collect()
                    raise UnknownNameError(no_such(column, name, known[column].to_list()))

    def _finding(self, start: str) -> Finding:
        self._heed_decisions()
        by_id = attention(self).by_id
        return by_id[whole_id(start, by_id, "`dilog check` lists them.")]

    def _to_retire(self, name: str) -> Finding:
        jobs = self.timeliness()
        named = jobs.filter(job=name).to_dicts()
        if len(named) > 1:
            places = ", ".join(job["workspace"] or job["system"] for job in named)
            raise DilogError(f"{name} is in {places}. Choose a workspace or system.")
        if named:
            return Finding.of(named[0], "overdue", INFO, "", offers="retire")
        if name and any(key.startswith(name.lower()) for key in attention(self).by_id):
            return self._finding(name)
        raise DilogError(no_such("job or finding", name, jobs["job"].to_list()))

    def _decide(
        self, offer: str, findings: Sequence[Finding], note: str, by: str | None
    ) -> pl.DataFrame:
        Decisions(self.folder).add(offer, findings, self.now, note, by)
        self._heed_decisions()
        ids = [finding.finding_id for finding in findings]
        return self.accepted().filter(pl.col("finding_id").is_in(ids))


def _headline(state: State, severities: pl.Series, doubts: int, acknowledged: int) -> str:
    aside = [f"{acknowledged:,} acknowledged"] if acknowledged else []
    if state == "trouble":
        counts = ", ".join(f"{count:,} {name}" for name, count in Counter(severities).items())
        parts = [f"{counted(len(severities), 'finding')}: {counts}", *aside]
        return "; ".join(parts + ["not everything could be judged"] * bool(doubts)) + "."
    notes = [f"{len(severities):,} for information"] if len(severities) else []
    calm = "Nothing urgent" if notes else "Nothing new" if aside else "Nothing needs attention"
    unsure = "Cannot tell whether all is well" if doubts else "There are no runs to judge"
    return "; ".join([calm if state == "fine" else unsure, *aside, *notes]) + "."
