"""The History: one object that answers every question, for the CLI, pages, notebooks and API."""

from dilog.history.drift import DriftQuestions
from dilog.history.failures import FailureQuestions
from dilog.history.health import HealthQuestions
from dilog.history.runs import RunQuestions


class History(HealthQuestions, DriftQuestions, FailureQuestions, RunQuestions):
    """The runs of some sources or a store, from `dilog.scan` or `dilog.Store.history`."""
