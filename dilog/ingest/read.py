"""Joins files to readers: fetches and reads them, several batches at a time."""

import hashlib
import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import IO

import polars as pl

from dilog.ingest.cluster import Cluster
from dilog.readers.batch import Batch
from dilog.readers.format import Options
from dilog.readers.results import Reading
from dilog.readers.tables.saved import DISMISSED, Saved
from dilog.sources.clouds import CONNECTIONS
from dilog.sources.files import File
from dilog.sources.retries import Failure, reason_of, retried
from dilog.store.parts import Packed, packed
from dilog.wording.words import unfetched

Progress = Callable[[int, int], None]
"""Called with the bytes read so far and the bytes in all."""

_WORKERS = min(8, max(2, os.cpu_count() or 2))
_BATCH_FILES, _BATCH_BYTES, _SMALL_BATCH_BYTES, _GZIP_RATIO = 1000, 128 << 20, 16 << 20, 20


@dataclass(frozen=True)
class Task:
    """Files that are read together."""

    files: Sequence[File]
    options: Options
    saved: Saved
    keep_lines: bool = True
    known_lengths: Mapping[str, int] | None = None
    """For a store: hash each file, and also its start if its URL has a length here."""

    had_header: frozenset[str] = frozenset()
    """The URLs that have given records before, and not as a table without a header."""

    chunks: Sequence[int] = ()
    """For each file, a number that says in which order the files were written."""


@dataclass
class Fetch:
    """How getting one file went."""

    failures: list[Failure] = field(default_factory=list)
    is_whole: bool = False
    length: int = 0
    sha256: str = ""
    start_sha256: str | None = None


@dataclass(frozen=True)
class Result:
    """A task, what its files hold, and a Fetch for each of them."""

    task: Task
    reading: Reading
    fetches: list[Fetch]
    packed: Mapping[str, Sequence[Packed]] = field(default_factory=dict)
    """For a store: the observations and log lines as its parts, in place of the reading's."""


def tasks(
    files: Iterable[tuple[File, Options]], saved: Saved | None = None, *, keep_lines: bool = True
) -> Iterator[Task]:
    """Cut files into batches, each of which is read in one way.

    The last batches shrink, so that the workers finish together.
    """
    alike: dict[Options, list[File]] = defaultdict(list)
    for file, options in files:
        alike[options].append(file)
    for options, some in alike.items():
        sizes = [f.size * (_GZIP_RATIO if f.url.endswith((".gz", ".zip")) else 1) for f in some]
        start, size, left = 0, 0, sum(sizes)
        for stop, file_size in enumerate(sizes, 1):
            size += file_size
            is_full = size >= min(_BATCH_BYTES, max(left / _WORKERS, _SMALL_BATCH_BYTES))
            if is_full or stop - start >= _BATCH_FILES or stop == len(some):
                yield Task(some[start:stop], options, saved or {}, keep_lines)
                start, size, left = stop, 0, left - size


def in_order(work: Sequence[Task], number: Callable[[], int]) -> list[Task]:
    """Give each file its chunk, a rising `number`, from the oldest to the newest."""
    oldest_first = sorted((file for task in work for file in task.files), key=lambda f: f.modified)
    chunks = {id(file): number() for file in oldest_first}
    return [replace(task, chunks=[chunks[id(file)] for file in task.files]) for task in work]


def read_all(
    work: Sequence[Task], progress: Progress | None = None, cluster: Cluster | None = None
) -> Iterator[Result]:
    """Read the tasks in order, a few ahead of the consumer: in threads, or on a Dask cluster."""
    done, in_all = 0, sum(file.size for task in work for file in task.files)
    waiting = deque(work)
    started: deque[Future[Result]] = deque()
    executor = nullcontext((cluster.executor(), cluster.threads)) if cluster else _threads()
    with executor as (pool, workers):
        while waiting or started:
            while waiting and len(started) <= workers:
                started.append(pool.submit(read, waiting.popleft()))
            result = started.popleft().result()
            done += sum(file.size for file in result.task.files)
            if progress:
                progress(done, in_all)
            yield result


@contextmanager
def _threads() -> Iterator[tuple[Executor, int]]:
    pool = ThreadPoolExecutor(_WORKERS)
    try:
        yield pool, _WORKERS
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read(task: Task) -> Result:
    """Fetch and read one task. A file that fails becomes a problem."""
    batch = Batch(task.options, saved=task.saved, keep_lines=task.keep_lines)
    fetches = [Fetch() for _ in task.files]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        ahead = {
            origin: pool.submit(retried, file.open, fetches[origin].failures)
            for origin, file in enumerate(task.files)
            if file.is_remote
        }
        for origin, (file, fetch) in enumerate(zip(task.files, fetches, strict=True)):
            if origin in ahead and ahead[origin].exception():
                batch.refuse(origin, file.url, unfetched(fetch.failures[-1].reason))
                continue
            try:
                with ahead.pop(origin).result() if origin in ahead else file.open() as content:
                    if task.known_lengths is not None:
                        _hash(content, fetch, task.known_lengths.get(file.url))
                    batch.add(
                        origin,
                        file.url,
                        content,
                        is_named=file.is_named,
                        had_header=file.url in task.had_header,
                        modified=file.modified,
                    )
                fetch.is_whole = True
            except OSError as error:
                fetch.failures.append(Failure(datetime.now(UTC), 1, reason_of(error)))
                batch.refuse(origin, file.url, unfetched(reason_of(error)))
    reading = batch.finish()
    named = [file.url for file in task.files if file.is_named]
    is_refused = (pl.col("severity") == "skipped") & pl.col("file").is_in(named)
    is_refused &= pl.col("reason") != DISMISSED
    severity = pl.when(is_refused).then(pl.lit("error")).otherwise("severity")
    problems = reading.problems.with_columns(severity=severity)
    reading = replace(
        reading, problems=problems, observations=_in_chunks(reading.observations, task)
    )
    if task.known_lengths is None:
        return Result(task, reading, fetches)
    tables = {"observations": reading.observations, "lines": _in_chunks(reading.lines, task)}
    rest = replace(reading, **{name: rows.clear() for name, rows in tables.items()})
    parts = {name: [*packed(name, rows)] for name, rows in tables.items()}
    return Result(task, rest, fetches, parts)


def _in_chunks(rows: pl.DataFrame, task: Task) -> pl.DataFrame:
    chunks = pl.Series("chunk", task.chunks or range(len(task.files)), pl.Int64)
    others = rows[[name for name in rows.columns if name != "origin"]]  # `drop` would copy them
    return others.hstack([chunks.gather(rows["origin"])])


def _hash(content: IO[bytes], fetch: Fetch, start_length: int | None) -> None:
    digest = hashlib.sha256()
    for stop in (start_length, sys.maxsize) if start_length is not None else (sys.maxsize,):
        while block := content.read(min(1 << 20, stop - fetch.length)):
            digest.update(block)
            fetch.length += len(block)
        if fetch.length == start_length:
            fetch.start_sha256 = digest.hexdigest()
    fetch.sha256 = digest.hexdigest()
    content.seek(0)
