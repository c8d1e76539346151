"""Patterns such as `stage_*` in place of a job's name."""

from collections.abc import Set
from fnmatch import fnmatchcase

import polars as pl


class JobPattern(str):
    """The pattern as it was typed, with the `names` that it stands for."""

    names: tuple[str, ...] = ()


def has_wildcard(name: str) -> bool:
    """Whether this may be a pattern."""
    return any(sign in name for sign in "*?[")


def names_in(runs: pl.LazyFrame) -> tuple[set[str], set[str]]:
    """The names of jobs, called ones included, and the names of steps."""
    rows = runs.select("job", "name", "is_job").unique().collect()
    jobs = pl.concat([rows["job"], rows.filter("is_job")["name"]])
    return set(jobs.drop_nulls().unique()), set(rows["name"].drop_nulls().unique())


def resolved(name: str, jobs: Set[str], steps: Set[str], expected: Set[str]) -> str:
    """A real name means only itself. Another stands for the jobs that it fits, else the steps."""
    if name in jobs or name in steps:
        return name
    for known in (jobs | expected, steps):
        if found := sorted(each for each in known if fnmatchcase(each, name)):
            pattern = JobPattern(name)
            pattern.names = tuple(found)
            return pattern
    return name
