"""A period of the history, as things stood at its end."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import polars as pl

from dilog.analysis.timeliness.breaches import DEADLINE
from dilog.analysis.timeliness.expected import MISSED, OVERDUE
from dilog.history.verdict import VerdictQuestions
from dilog.model.errors import DilogError
from dilog.model.moments import start_before
from dilog.model.schema import JOB

_WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Period:
    """What happened later changes nothing here, so periods can be compared."""

    whole: VerdictQuestions
    start: datetime
    end: datetime
    is_chosen: bool = True
    """Not one of the earlier periods, which are there only to compare with."""

    @classmethod
    def chosen(cls, history: VerdictQuestions) -> Self:
        """The period of the history's filters; by default the last week."""
        end = min(history.filters.until or history.now, history.now)
        start = history.filters.since or end - _WEEK
        if start >= end:
            raise DilogError("The report's period must start before it ends, and before now.")
        return cls(history, start, end)

    @cached_property
    def before(self) -> Self:
        """The period of the same length, or as many months, that ends where this one starts."""
        start = start_before(self.start, self.end, self.whole.settings.display_timezone)
        return replace(self, start=start, end=self.start, is_chosen=False)

    @cached_property
    def history(self) -> VerdictQuestions:
        """The history at the period's end, filtered to the period."""
        is_now = self.end == self.whole.now
        then = self.whole if is_now else self.whole.at(self.end)
        return then.with_filters(
            replace(then.filters, since=self.start, until=None if is_now else self.end)
        )

    @cached_property
    def counts(self) -> dict[str, Any]:
        """The row of `History.deliveries`."""
        return self.history.deliveries().row(0, named=True)

    @cached_property
    def unresolved(self) -> pl.DataFrame:
        """Jobs that were still failing. A called one counts only if its caller did not fail too."""
        failed = self.history.outcomes().filter(state="failed")
        callers = failed.select(*JOB[:2], called_by="job").drop_nulls("called_by")
        return failed.join(
            callers, on=callers.columns, how="anti", nulls_equal=True, maintain_order="left"
        )

    @cached_property
    def missed_deadlines(self) -> pl.DataFrame:
        """Each declared deadline that no success met."""
        return self.history.breaches().filter(breach=DEADLINE)

    @cached_property
    def levels(self) -> pl.DataFrame:
        """The rows of `History.sla`."""
        return self.history.sla()

    @cached_property
    def spent(self) -> dict[str, Any] | None:
        """The totals of `History.costs`, if there are prices and runs."""
        if not self.history._has_money():
            return None
        totals = self.history.costs(None).row(0, named=True)
        return totals if totals["runs"] else None

    @cached_property
    def overdue(self) -> pl.DataFrame:
        """The jobs that were overdue."""
        return self.history.timeliness().filter(verdict=OVERDUE)

    @cached_property
    def slower(self) -> pl.DataFrame:
        """The series that were slower, each slowdown once."""
        return self.history.slowdowns()

    @cached_property
    def newly_slower(self) -> pl.DataFrame:
        """Those whose job was not yet known to be slower when the period began."""
        if self.slower.is_empty():
            return self.slower
        # The period just before the chosen one is fitted whole anyway.
        before = self.before
        known = before.slower if self.is_chosen else before.history._slowed_among(self.slower)
        return self.slower.join(known, on=JOB, how="anti", nulls_equal=True, maintain_order="left")

    @cached_property
    def gaps(self) -> dict[str, pl.DataFrame]:
        """What is missing, by its name."""
        history = self.history
        return {
            "Sources that went quiet": history.activity().filter("is_quiet"),
            "Missed runs": history.expected_runs(odd=True).filter(
                pl.col("outcome").is_in([MISSED, OVERDUE])
            ),
            "Runs with no final record": history.runs(lazy=True)
            .filter("no_final_record")
            .select(JOB)
            .collect(),
            "Empty or short loads": history.loads(short=True),
            "Loops that left items out": history.missing_items(),
        }
