"""Removes from a store: a load, a file, a source, old log lines, or everything."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from dilog.model.errors import DilogError
from dilog.model.words import counted
from dilog.store import ledger, sources
from dilog.store.manifest import TABLES
from dilog.store.snapshot import Snapshot
from dilog.store.unreadable import Unreadable
from dilog.store.writer import Writer

_LINES = ("lines", "shelved-lines")


@dataclass(frozen=True)
class Removal:
    """What a clean-up removes."""

    what: str
    files: list[str]
    lines: int
    runs: int
    """The runs and steps that lose some or all of their records."""

    apply: Callable[[Writer], None] = field(repr=False, compare=False)

    def __str__(self) -> str:
        figures = [
            *([counted(len(self.files), "file")] if self.files else []),
            *(
                [f"records of {counted(self.runs, 'run or step', 'runs and steps')}"]
                if self.runs
                else []
            ),
            counted(self.lines, "log line"),
        ]
        return f"{self.what}: {', '.join(figures)}"


def last_load(store: Snapshot) -> Removal:
    """The newest load that can be repeated: intake from a queue or HTTP cannot."""
    loads = ledger.loads(store.scan("ledger")).filter(~pl.col("is_intake")).head(1).collect()
    if loads.is_empty():
        raise DilogError("There is no load to undo.")
    return load(store, loads["load"][0])


def load(store: Snapshot, number: int) -> Removal:
    """One load. Files that it replaced count again."""

    def forget_sources(writer: Writer) -> None:
        kept = writer.scan("ledger").filter(ledger.is_kept).select(pl.col("source").unique())
        sources.forget_load(writer.manifest, number, set(kept.collect()["source"]))

    removal = _striking(store, f"load {number}", pl.col("load") == number, "undone", forget_sources)
    if not removal.files:
        raise DilogError(f"The store has no load {number}. `dilog store status` lists the loads.")
    return removal


def location(store: Snapshot, name: str, *aliases: str) -> Removal:
    """A source, or a file or folder within one."""
    names = [spelling.rstrip("/\\") for spelling in (name, *aliases)]
    beginnings = [spelling + separator for spelling in names for separator in "/\\"]
    is_inside = pl.any_horizontal(pl.col("url").str.starts_with(start) for start in beginnings)
    is_meant = (
        pl.col("url").is_in(names)
        | pl.col("source").str.strip_chars_end("/").is_in(names)
        | is_inside
    )
    dropped = [
        s
        for s in store.manifest.sources
        if s.rstrip("/") in names or s.startswith(tuple(beginnings))
    ]

    def forget_sources(writer: Writer) -> None:
        writer.rewrite(
            "attempts", writer.manifest.parts["attempts"], lambda rows: rows.filter(~is_meant)
        )
        for source in dropped:
            del writer.manifest.sources[source]

    removal = _striking(store, name, is_meant, "forgotten", forget_sources)
    if not removal.files and not dropped:
        raise DilogError(
            f"The store has no file or source {name}. `dilog store status` lists the sources."
        )
    return removal


def old_lines(store: Snapshot, before: datetime) -> Removal:
    """Log lines from before a time. The runs stay."""
    is_old = (pl.col("time") < before).fill_null(False)
    old = {
        table: store.scan(table).filter(is_old).group_by("chunk").len().collect()
        for table in _LINES
    }
    chunks = {chunk for counts in old.values() for chunk in counts["chunk"]}
    is_purged = pl.col("chunks").list.eval(pl.element().is_in(chunks)).list.any()
    mark = (
        pl.when(is_purged)
        .then(pl.max_horizontal("purged_before", pl.lit(before)))
        .otherwise("purged_before")
    )

    def apply(writer: Writer) -> None:
        for table in _LINES:
            writer.rewrite(table, writer.holding(table, chunks), lambda rows: rows.filter(~is_old))
        writer.rewrite(
            "ledger",
            writer.manifest.parts["ledger"],
            lambda rows: rows.with_columns(purged_before=mark),
        )

    what = f"everything logged before {before:%Y-%m-%d %H:%M} UTC, keeping the runs"
    return Removal(what, [], sum(old["lines"]["len"]), 0, apply)


def everything(store: Snapshot) -> Removal:
    """All history, and the list of sources."""

    def apply(writer: Writer) -> None:
        writer.manifest.parts = {table: [] for table in TABLES}
        writer.manifest.sources, writer.manifest.checked_at = {}, None
        Unreadable(writer.folder).path.unlink(missing_ok=True)

    rows = {
        table: sum(part.rows for part in parts) for table, parts in store.manifest.parts.items()
    }
    try:
        files = _urls(store.scan("ledger").filter(ledger.is_kept))
    except (OSError, pl.exceptions.PolarsError):  # a damaged store can still be reset
        files = []
    what = f"everything in {store.folder}"
    return Removal(what, files, rows["lines"], rows["runs"], apply)


def _striking(
    store: Snapshot, what: str, is_meant: pl.Expr, state: str, then: Callable[[Writer], None]
) -> Removal:
    """Struck entries stay in the ledger without rows, so that no refresh brings them back."""
    is_struck = is_meant & ledger.is_kept

    def struck(entries: pl.LazyFrame) -> pl.LazyFrame:
        emptied = pl.col("chunks", "files", "problems")
        return entries.with_columns(
            pl.when(is_struck).then(emptied.list.head(0)).otherwise(emptied),
            state=pl.when(is_struck).then(pl.lit(state)).otherwise("state"),
        )

    before = store.scan("ledger")
    leaving = ledger.chunks(ledger.live(before)) - ledger.chunks(ledger.live(struck(before)))
    runs = (
        store.rows_of("observations", leaving)
        .filter(~pl.col("mention"))
        .select(pl.col("run_id").n_unique())
    )
    lines = store.rows_of("lines", leaving).select(pl.len())

    def apply(writer: Writer) -> None:
        writer.rewrite(
            "ledger", writer.manifest.parts["ledger"], lambda rows: struck(rows.lazy()).collect()
        )
        writer.settle(before)
        then(writer)

    files = _urls(before.filter(is_struck))
    return Removal(what, files, lines.collect().item(), runs.collect().item(), apply)


def _urls(entries: pl.LazyFrame) -> list[str]:
    return entries.select(pl.col("url").unique().sort()).collect()["url"].to_list()
