"""The History: one object that answers every question, for the CLI, pages, notebooks and API."""

from dilog.history.browsing import BrowsingQuestions
from dilog.history.health import HealthQuestions


class History(HealthQuestions, BrowsingQuestions):
    """The runs of some sources or a store, from `dilog.scan` or `dilog.Store.history`."""
