"""What failed, and why."""

from dilog.history.base import HistoryBase


class FailureQuestions(HistoryBase):
    """What failed, and why."""
