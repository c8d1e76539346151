"""Joins sources to readers: lists, fetches and reads files, several batches at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import IO, Any

import polars as pl

from dilog.readers.batch import Batch, Reading
from dilog.readers.format import Options
from dilog.settings import Settings
from dilog.sources.files import File, Upload
from dilog.sources.listing import absolute, is_url, list_files

Progress = Callable[[int, int], None]
"""Called with the bytes read so far and the bytes in all."""

_FETCHERS = 32
_WORKERS = min(8, max(2, os.cpu_count() or 2))
_BATCH_FILES, _BATCH_BYTES, _GZIP_RATIO = 1000, 64 << 20, 20


@dataclass(frozen=True)
class Source:
    """A SOURCE with how to read it."""

    location: str | Upload
    options: Options = field(default_factory=Options)
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Passed to fsspec, and never stored."""

    def files(self, since: datetime | None = None) -> list[File]:
        """What the source holds now."""
        return list_files(self.location, since, self.storage_options)


AnySource = str | os.PathLike[str] | Upload | Source


def as_source(
    source: AnySource,
    settings: Settings,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Source:
    """A source with its reading options: those given, else those that the settings have for it."""
    if not isinstance(source, Source):
        location = source if isinstance(source, Upload) else absolute(os.fspath(source))
        configured = (known for known in configured_sources(settings) if known.location == location)
        source = next(configured, None) or Source(location, Options.of(settings.values))
    given = {name: value for name, value in options.items() if value is not None}
    return Source(
        source.location, source.options.changed(given), storage_options or source.storage_options
    )


def configured_sources(settings: Settings) -> list[Source]:
    """The `sources` of dilog.toml: each a path or URL, or a table of `path` and reading options."""
    sources = []
    for entry in settings.values.get("sources", []):
        options = dict(entry) if isinstance(entry, dict) else {"path": entry}
        if not isinstance(path := options.pop("path", None), str):
            raise settings.error("each of the sources needs a path.")
        location = path if is_url(path) else absolute(str(settings.resolve(path)))
        sources.append(Source(location, Options.of(settings.values).changed(options)))
    return sources


@dataclass(frozen=True)
class Task:
    """Files that are read together."""

    files: Sequence[File]
    options: Options
    keep_lines: bool = True


def tasks(files: Iterable[File], options: Options, *, keep_lines: bool = True) -> Iterator[Task]:
    """Cut files into batches of about equal work."""
    batch: list[File] = []
    size = 0
    for file in files:
        batch.append(file)
        size += file.size * (_GZIP_RATIO if file.url.endswith((".gz", ".zip")) else 1)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_FILES:
            yield Task(batch, options, keep_lines)
            batch, size = [], 0
    if batch:
        yield Task(batch, options, keep_lines)


def read_all(
    work: Sequence[Task], progress: Progress | None = None
) -> Iterator[tuple[Task, Reading]]:
    """Read the tasks in order, a few ahead of the consumer."""
    done, in_all = 0, sum(file.size for task in work for file in task.files)
    waiting = deque(work)
    started: deque[tuple[Task, Future[Reading]]] = deque()
    pool = ThreadPoolExecutor(_WORKERS)
    try:
        while waiting or started:
            while waiting and len(started) <= _WORKERS:
                task = waiting.popleft()
                started.append((task, pool.submit(read, task)))
            task, future = started.popleft()
            reading = future.result()
            done += sum(file.size for file in task.files)
            if progress:
                progress(done, in_all)
            yield task, reading
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read(task: Task) -> Reading:
    """Fetch and read one task. A file that fails becomes a problem."""
    batch = Batch(task.options, keep_lines=task.keep_lines)
    with ThreadPoolExecutor(_FETCHERS) as pool:
        openers: list[Callable[[], IO[bytes]]] = [
            pool.submit(file.open).result if file.is_remote else file.open for file in task.files
        ]
        for origin, (file, opener) in enumerate(zip(task.files, openers, strict=True)):
            try:
                with opener() as content:
                    batch.add(origin, file.url, content)
            except OSError as error:
                batch.refuse(
                    origin, file.url, f"it could not be fetched: {error.strerror or error}"
                )
    reading = batch.finish()
    named = [file.url for file in task.files if file.is_named]
    is_refused = (pl.col("severity") == "skipped") & pl.col("file").is_in(named)
    severity = pl.when(is_refused).then(pl.lit("error")).otherwise("severity")
    return replace(reading, problems=reading.problems.with_columns(severity=severity))
