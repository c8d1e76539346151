"""Faceted search: a page of runs, and how many each choice of a filter would leave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from dilog.analysis.runs.matching import with_step_words
from dilog.analysis.runs.paging import Page, is_sortable, page_of
from dilog.analysis.runs.search import EXACT, Filters, select_runs
from dilog.analysis.runs.totals import as_jobs
from dilog.model.errors import DilogError
from dilog.model.schema import happened_at

FACETS = ("job", *EXACT)
_ANY: Any = ()


@dataclass(frozen=True)
class Found:
    """A page of runs, and for each facet its `value`s with their number of `runs`, most first."""

    page: Page
    facets: dict[str, pl.DataFrame]


def search(
    runs: pl.LazyFrame,
    filters: Filters,
    *,
    facets: Sequence[str],
    steps: bool,
    sort: str | None,
    page: int,
    size: int,
) -> Found:
    """A facet's counts obey every filter but its own, so they show what else could be chosen."""
    if wrong := set(facets) - set(FACETS):
        raise DilogError(f"{min(wrong)!r} is not a facet. Choose from {', '.join(FACETS)}.")
    sorted_by = (sort or "").removeprefix("-")
    chosen: dict[str, Any] = {name: getattr(filters, name) for name in FACETS}
    needed = {"_row", "depth", "is_job", "name", "job", "step", *facets}
    needed |= {name for name, values in chosen.items() if values}
    needed |= {sorted_by} if is_sortable(runs.collect_schema(), sorted_by) else set()

    # Text is the dearest test: it is made once, and on as few rows and columns as can be.
    numbered = runs.with_row_index("_row")
    others = replace(filters, **dict.fromkeys(chosen, _ANY))
    listed = numbered if steps else with_step_words(numbered.filter("is_job"), runs, filters.search)
    candidates = others.apply(listed, happened_at).select(sorted(needed)).collect().lazy()

    def counts(name: str) -> pl.LazyFrame:
        rest = Filters(**{**chosen, name: ()})
        if name == "job" and not steps:
            rows = rest.apply(as_jobs(candidates))
        else:
            rows = select_runs(candidates, rest, steps=steps)
        return (
            rows.group_by(value=pl.col(name))
            .agg(runs=pl.len())
            .drop_nulls()
            .cast({"value": pl.String})
            .sort("runs", "value", descending=[True, False])
        )

    matches = select_runs(candidates, Filters(**chosen), steps=steps)
    slim = matches.select({"_row", sorted_by} & needed).collect().reverse()
    found = page_of(slim, sort, page, size)
    wanted = found.rows.lazy().select("_row")
    rows = wanted.join(
        numbered.filter(pl.col("_row").is_in(found.rows["_row"].implode())),
        on="_row",
        maintain_order="left",
    )
    whole, *counted = pl.collect_all([rows.drop("_row"), *map(counts, facets)])
    return Found(replace(found, rows=whole), dict(zip(facets, counted, strict=True)))
