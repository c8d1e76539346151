"""The page that stands in for all others while there are no runs."""

from dilog.ui import text


def show() -> None:
    """Say how to get runs in."""
    text.title("No runs yet")
