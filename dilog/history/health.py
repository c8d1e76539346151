"""What is late, incomplete or in need of attention."""

from dilog.history.base import HistoryBase


class HealthQuestions(HistoryBase):
    """What is late, incomplete or in need of attention."""
