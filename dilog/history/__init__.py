"""The History: one object that answers every question, for the CLI, pages, notebooks and API."""

from dilog.history.reporting import ReportQuestions


class History(ReportQuestions):
    """The runs of some sources or a store, from `dilog.scan` or `dilog.Store.history`."""
