"""Polars works on one column with one core, so long columns are given a thread each."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

WORTH_THREADS = 250_000
"""Rows. A new thread has to compile its regular expressions again."""


def side_by_side(
    work: Callable[[_Item], _Result], items: Iterable[_Item], *, rows: int
) -> list[_Result]:
    """The result for each item, in order. The work goes over this many `rows`."""
    if rows < WORTH_THREADS:
        return [*map(work, items)]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return [*pool.map(work, items)]
