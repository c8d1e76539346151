"""Decides which of the listed files a load has to read, and how."""

import hashlib
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from io import BufferedReader
from typing import cast

import polars as pl

from dilog.ingest.listed import Listed, Request, is_current, known_source, list_sources, spelled
from dilog.ingest.read import Task, tasks
from dilog.readers.format import Options
from dilog.sources.clouds import CONNECTIONS
from dilog.sources.dates import Cutoff
from dilog.sources.files import CHANGES, TICK_S, File
from dilog.store import ledger
from dilog.store.entries import Entry
from dilog.store.saved_mappings import saved_in
from dilog.store.snapshot import Snapshot

_COMPARED = ("entry", "url", "size", "version", "source", "options", "readers", "purged_before")
_ANY_DATE = Cutoff(dated_below="")


@dataclass
class Plan:
    """What to read, and what the ledger has on it."""

    listed: list[Listed]
    work: list[Task] = field(default_factory=list)
    owners: dict[str, str] = field(default_factory=dict)
    """The source of each URL to read."""

    previous: dict[str, Entry] = field(default_factory=dict)
    """The newest kept entry of each URL to read."""

    run_logs: set[str] = field(default_factory=set)
    """The URLs to read that have given records before."""

    unchanged: int = 0


def plan(store: Snapshot, request: Request) -> Plan:
    """List the sources and compare their files with the ledger."""
    saved = {} if request.is_intake else saved_in(store.folder)  # no dismissal may lose a message
    result = Plan(list_sources(store, request, saved))
    sources = {listed.name: listed.source for listed in result.listed}

    @cache
    def options_of(owner: str) -> Options:
        return (sources.get(owner) or known_source(store, request, owner).source).options

    def is_read_alike(owner: str, options: str, readers: str) -> bool:
        return is_current(readers, saved) and options == spelled(options_of(owner))

    files = _beside_the_ledger(store, request, result.listed)
    readings = files.select("owner", "options", "readers").drop_nulls().unique()
    is_alike = pl.Series([is_read_alike(*reading) for reading in readings.rows()], dtype=pl.Boolean)
    files = files.join(
        readings.with_columns(is_alike=is_alike), on=readings.columns, how="left"
    ).with_columns(looks_loaded=(pl.col("looks_loaded") & pl.col("is_alike")).fill_null(False))
    doubtful = files.filter(pl.col("is_suspect") | ~(pl.col("looks_loaded") | pl.col("is_removed")))
    due = {
        row["url"]: (result.listed[row["lister"]].listing.file(row["at"]), row)
        for row in doubtful.to_dicts()
    }
    result.previous, result.run_logs, had_header = _entries(store, list(due))
    suspects = [file for file, row in due.values() if row["looks_loaded"]]
    for file, digest in zip(suspects, _digests(suspects), strict=True):
        if digest == result.previous[file.url]["sha256"]:
            del due[file.url]
    result.unchanged = files.height - len(due)
    result.owners = {url: row["owner"] for url, (_, row) in due.items()}
    work = []
    for file, row in sorted(due.values(), key=lambda pair: _age(pair[0]), reverse=True):
        listed, owner = result.listed[row["lister"]], row["owner"]
        work.append((file, listed.source.options if owner == listed.name else options_of(owner)))
        listed.due.append(file.url)
        if row["entry"] is None:
            result.previous.pop(file.url, None)
    for task in tasks(work, saved):
        known = (result.previous.get(file.url) for file in task.files)
        lengths = {entry["url"]: entry["length"] for entry in known if entry}
        headed = frozenset(had_header.intersection(lengths))
        result.work.append(replace(task, known_lengths=lengths, had_header=headed))
    result.work.sort(key=lambda task: _age(task.files[0]), reverse=True)
    return result


def _beside_the_ledger(
    store: Snapshot, request: Request, sources: Sequence[Listed]
) -> pl.DataFrame:
    """A row for each listed file, with its `owner` and its newest kept entry.

    It `looks_loaded` or `is_removed` by its size and version, and `is_suspect` if these may lie.
    """
    listings = [
        listed.listing.rows.with_row_index("at").with_columns(
            lister=number,
            name=pl.lit(listed.name),
            has_new_options=listed.has_new_options,
            seen_at=pl.lit(_seen_at(store, listed), pl.Float64),
        )
        for number, listed in enumerate(sources)
    ]
    entries = store.scan("ledger").select(*_COMPARED, "state", "loaded_at").collect()
    kept = _newest(_without_outdated_rows(entries.filter(ledger.is_kept)))
    struck = entries.filter(~ledger.is_kept)
    if struck.height:
        struck = _newest(entries).filter(~ledger.is_kept)
    files = (
        pl.concat(listings)
        .filter(pl.col("url").is_first_distinct())
        .join(kept, on="url", how="left", suffix="_kept")
        .join(struck.select("url", "size", "version"), on="url", how="left", suffix="_struck")
    )

    def is_as(entry: str) -> pl.Expr:
        size, version = (pl.col(n).eq_missing(pl.col(f"{n}_{entry}")) for n in ("size", "version"))
        return size & version & (pl.col("version") != "")

    read_at = pl.max_horizontal("seen_at", pl.col("loaded_at").dt.epoch("ms") / 1000)
    is_touched = (pl.col("touched_at") > read_at - TICK_S).fill_null(False)
    is_whole = pl.col("purged_before").is_null() | request.is_refresh
    return files.with_columns(
        owner=_owner(store, files),
        looks_loaded=is_as("kept") & is_whole,
        is_removed=is_as("struck") & request.is_refresh,
        is_suspect=is_touched | request.is_full,
    )


def _seen_at(store: Snapshot, listed: Listed) -> float | None:
    """When a load last made sure of every file of the source."""
    progress = store.manifest.sources.get(listed.name, {}).get("progress", {})
    return float(progress["listed_at"]) if progress else None


def _newest(entries: pl.DataFrame) -> pl.DataFrame:
    return entries.sort("entry").filter(pl.col("url").is_last_distinct())


def _without_outdated_rows(entries: pl.DataFrame) -> pl.DataFrame:
    """A table that is fetched whole is news after any fetch of its changes, which it may undo."""
    is_changes = pl.col("url").str.starts_with(pl.col("source") + f"#{CHANGES}")
    if not entries["url"].str.contains(f"#{CHANGES}", literal=True).any():
        return entries
    last_changes = pl.col("entry").filter(is_changes).max().over("source")
    return entries.filter(pl.col("entry") > last_changes.fill_null(0))


def _owner(store: Snapshot, files: pl.DataFrame) -> pl.Series:
    """Where sources overlap, a file is read as the one that loaded it, or the narrowest, says."""
    known = store.manifest.sources
    owners = files.select(
        pl.when(pl.col("has_new_options") | (pl.col("name") == ledger.UPLOADS))
        .then("name")
        .when(pl.col("source").is_in(list(known)))
        .then("source")
    ).to_series()

    def narrowest(url: str, lister: str) -> str:
        folders = (url[: end.start()] for end in re.finditer(r"[/\\]", url))
        spellings = (folder + end for folder in folders for end in ("", "/"))
        return max([lister, *filter(known.__contains__, spellings)], key=len)

    new = owners.is_null().arg_true()
    found = [narrowest(*row) for row in files[new].select("url", "name").rows()]
    return owners.scatter(new, pl.Series(found, dtype=pl.String))


def _entries(store: Snapshot, urls: list[str]) -> tuple[dict[str, Entry], set[str], set[str]]:
    """By URL the newest kept entry; the URLs whose records count, and those that had a header."""
    if not urls:
        return {}, set(), set()
    entries = store.scan("ledger").filter(ledger.is_kept, pl.col("url").is_in(urls)).collect()
    newest = {entry["url"]: entry for entry in _newest(entries.drop("problems")).to_dicts()}
    counting = ledger.latest(entries.lazy(), "lineage").filter(pl.col("files").list.len() > 0)
    lacks_header = pl.col("accounts").list.eval(pl.element().struct["lacks_header"]).list.any()
    found = counting.select("url", is_bare=lacks_header).collect()
    run_logs = set(found["url"])
    return newest, run_logs, run_logs - set(found.filter("is_bare")["url"])


def _digests(files: Sequence[File]) -> list[str | None]:
    def digest(file: File) -> str | None:
        try:
            with file.open() as content:
                return hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()
        except Exception:  # reading it will try again, and report the fault
            return None

    if not any(file.is_remote for file in files):
        return list(map(digest, files))
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(digest, files))


def _age(file: File) -> tuple[str, str]:
    """Sorts by the date in the name, else by when the file was changed."""
    changed = time.strftime("%Y%m%d%H%M%S", time.gmtime(max(file.modified, 0)))
    dated = _ANY_DATE.stream_and_day(file.url)
    return (dated[1] if dated else changed, file.url)
