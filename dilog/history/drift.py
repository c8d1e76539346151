"""What is getting slower."""

from dilog.history.base import HistoryBase


class DriftQuestions(HistoryBase):
    """What is getting slower."""
