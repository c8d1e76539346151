"""The period in three plain lines: what ran, whether it was on time, and what it took."""

import polars as pl

from dilog.analysis.service.levels import MET, MISSED, UNKNOWN
from dilog.history.reporting.periods import Period
from dilog.wording.words import counted, listed, money, share_kept

_MOST_NAMED = 3


def opening(period: Period) -> list[str]:
    """A line each on success, on time, and on speed and money."""
    return [" ".join(filter(None, line(period))) for line in (_success, _time, _expense)]


def _success(period: Period) -> list[str]:
    counts, before = period.counts, period.before.counts
    ran = f"{counted(counts['deliveries'], 'run')} took place"
    if not counts["rated"]:
        told = f"{ran}; the logs do not say how many succeeded."
    else:
        share = share_kept(counts["delivered"] / counts["rated"])
        unrated = counts["deliveries"] - counts["rated"]
        of = f" of the {counts['rated']:,} with a known outcome" if unrated else ""
        earlier = before["rated"] and share_kept(before["delivered"] / before["rated"])
        against = f", against {earlier} in the period before" if earlier else ""
        told = f"{ran}, and {share}{of} succeeded in the end{against}."
    return [told, _some(period.unresolved["job"], "job", "still failing")]


def _time(period: Period) -> list[str]:
    counts, levels = period.counts, period.levels
    told = ["No run was due on a known schedule."]
    if counts["due"]:
        share = share_kept(counts["on_time"] / counts["due"])
        told = [f"{share} of the {counted(counts['due'], 'scheduled run')} came on time."]
    if levels.height:
        met, unknown = (levels.filter(verdict=verdict).height for verdict in (MET, UNKNOWN))
        missed = levels.filter(verdict=MISSED).select(pl.coalesce("table", "job")).to_series()
        doubt = f", and {unknown:,} cannot be judged" if unknown else ""
        kept = f"Promises met: {met:,} of {levels.height:,}{doubt}."
        told += [kept, f"Missed: {_names(missed)}." if len(missed) else ""]
    quiet = period.history.activity().filter("is_quiet").height
    silence = f"The logs of {counted(quiet, 'workspace')} have stopped." if quiet else ""
    return [*told, _some(period.overdue["job"], "job", "overdue"), silence]


def _expense(period: Period) -> list[str]:
    slower = _some(period.newly_slower["job"], "job", "newly slower")
    older = period.slower.filter(~pl.col("job").is_in(period.newly_slower["job"].implode()))
    still = _some(older["job"], "job", "still slower")
    told = [slower, still] if slower or still else ["No job was found to be slower."]
    if (spent := period.spent) is None or spent["cost"] is None:
        return told
    cost, wasted = (money(spent[name], spent["currency"]) for name in ("cost", "wasted_cost"))
    earlier = period.before.spent
    before = money(earlier["cost"], earlier["currency"]) if earlier else ""
    against = f", against {before} before" if before else ""
    unpriced = spent["unpriced_runs"]
    but = f" {counted(unpriced, 'run')} had no price, or only in part." if unpriced else ""
    return [f"The runs cost {cost}{against}; {wasted} of it was wasted.{but}", *told]


def _some(names: pl.Series, noun: str, state: str) -> str:
    """`2 jobs are overdue: a and b.`; empty for none."""
    count = names.n_unique()
    verb = "is" if count == 1 else "are"
    return f"{counted(count, noun)} {verb} {state}: {_names(names)}." if count else ""


def _names(names: pl.Series) -> str:
    distinct = names.unique(maintain_order=True).to_list()
    more = len(distinct) - _MOST_NAMED
    return listed([*distinct[:_MOST_NAMED], *[f"{more:,} more"] * (more > 0)])
