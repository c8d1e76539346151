"""The History: one object that answers every question, for the CLI, pages, notebooks and API."""

from typing import Literal

from dilog.analysis.findings.thresholds import DOUBTS
from dilog.analysis.runs.matching import LEVELS, is_at_level
from dilog.analysis.runs.paging import Page, is_sortable, ordered, page_of
from dilog.analysis.runs.search import NO_NAME, Filters
from dilog.history.reporting import content
from dilog.history.verdict import Verdict, VerdictQuestions
from dilog.model.errors import DilogError
from dilog.report import rendering

__all__ = [
    "DOUBTS",
    "LEVELS",
    "NO_NAME",
    "Filters",
    "History",
    "Page",
    "Verdict",
    "is_at_level",
    "is_sortable",
    "ordered",
    "page_of",
]


class History(VerdictQuestions):
    """The runs of some sources or a store, from `dilog.scan` or `dilog.Store.history`."""

    def report(self, form: Literal["html", "markdown"] = "html") -> str:
        """The period from `since` to `until`, by default the last week, against the one before."""
        if form == "html":
            return rendering.as_page(content.document(self, charts=True))
        if form not in ("markdown", "md"):
            raise DilogError(f"A report is 'html' or 'markdown', not {form!r}.")
        return rendering.as_markdown(content.document(self, charts=False))

    def _repr_html_(self) -> str:
        return rendering.as_fragment(content.glance(self))

    def __repr__(self) -> str:
        return f"<dilog.History: {content.extent(self)}>"
