"""How a text log was read, and with which doubts."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from dilog.readers.format import Explanation

HOW = "A mapping can give the patterns: see docs/mappings.md"
_BY_PAUSES = f"no line says that a run starts, so runs were told apart by their pauses. {HOW}"
_NO_CLOSING = f"no line says that a run has ended, so one without errors counts as succeeded. {HOW}"
_ROLES = {"start": "opening_line", "success": "closing_line", "failure": "failing_line"}


def doubts(runs: pl.DataFrame) -> list[pl.LazyFrame]:
    """For each file, a warning for each kind of guess, at the last run that it concerns."""
    is_open = ~pl.col("closes")
    reasons = (
        pl.when(is_open, ~pl.col("is_worded")).then(pl.lit(_BY_PAUSES)),
        pl.when(is_open, status="succeeded").then(pl.lit(_NO_CLOSING)),
        pl.format("run {}: {}", "run_id", "note"),
    )
    return [
        runs.lazy()
        .filter("is_real")
        .with_columns(reason=reason)
        .drop_nulls("reason")
        .unique(["file", "note"] if reason is reasons[-1] else "file", keep="last")
        .select("file", "line", "reason", severity=pl.lit("warning"))
        for reason in reasons
    ]


def explanations(
    events: pl.DataFrame, runs: pl.DataFrame, mapping: Mapping[str, Any]
) -> list[Explanation]:
    """For each file with runs, the usual lines that open and close one, also as a mapping."""
    role = (
        pl.when("opens")
        .then(pl.lit("start"))
        .when("closes", "is_bad")
        .then(pl.lit("failure"))
        .when("closes", ~pl.col("is_stop"))
        .then(pl.lit("success"))
    )
    usual = (
        events.lazy()
        .filter(pl.col("run").is_in(runs["run"].implode()), pl.col("form") != "")
        .group_by("file", "form", role=role)
        .agg(pl.col("said").first(), pl.len())
        .drop_nulls("role")
        .sort("len", "form", descending=True)
        .group_by("file", "role", maintain_order=True)
        .head(3)
        .collect()
    )
    forms: dict[int, dict[str, dict[str, str]]] = {file: {} for file in runs["file"].unique()}
    for file, name, form, said in usual.select("file", "role", "form", "said").rows():
        is_plain = form in said.lower()
        forms[file].setdefault(name, {})[form] = form if is_plain else re.sub(" ", ".*", form)
    return [_explained(file, found, mapping) for file, found in forms.items()]


def _explained(
    file: int, forms: Mapping[str, Mapping[str, str]], mapping: Mapping[str, Any]
) -> Explanation:
    given = mapping.get("patterns", {})
    found = {role: "(?i)" + "|".join(forms[role].values()) for role in _ROLES if role in forms}
    roles = {
        name: [given[role]] if role in given else [*forms[role]]
        for role, name in _ROLES.items()
        if role in given or role in forms
    }
    return Explanation(file, roles, {**mapping, "patterns": found | given}, not given)
