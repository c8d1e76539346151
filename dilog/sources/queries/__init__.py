"""Export queries that come with dilog."""

from importlib.resources import files


def shipped_queries() -> dict[str, str]:
    """The SQL of each query, by its name."""
    found = sorted(files(__name__).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".sql"): file.read_text("utf-8")
        for file in found
        if file.name.endswith(".sql")
    }
