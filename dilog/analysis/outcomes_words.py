"""Outcomes in a sentence, for the terminal and the dashboard alike."""

from collections.abc import Mapping
from typing import Any

from dilog.model.words import counted, duration


def pipelines_in_words(counts: Mapping[str, Any]) -> str:
    """The row of `History.pipelines()`."""
    failed, resolved = counts["failed_pipelines"], counts["resolved_pipelines"]
    sentence = (
        f"{counted(counts['active_pipelines'], 'pipeline')} ran. "
        f"{failed or 'None':{',' if failed else ''}} {'are' if failed > 1 else 'is'} failing"
    )
    if not resolved:
        return sentence + "."
    usually = f"; the median time to recover is {duration(counts['median_recover_s'])}"
    return f"{sentence}, and {resolved:,} failed and recovered{usually}."
