"""Removes from a store: a load, a file, a source, old log lines, or everything."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from dilog.model.errors import DilogError
from dilog.store import journal, ledger, remembered, spool
from dilog.store.manifest import TABLES, VERSION
from dilog.store.snapshot import Snapshot
from dilog.store.unreadable import Unreadable
from dilog.store.writer import Writer
from dilog.wording.words import counted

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
    sources: Sequence[str] = ()
    """Those that will no longer be refreshed."""

    contents: frozenset[str] = field(default=frozenset(), repr=False)
    """The digests of the files, so that a removal differs once one of them has changed."""

    def __str__(self) -> str:
        figures = {
            counted(len(self.files), "file"): self.files,
            f"records of {counted(self.runs, 'run or step', 'runs and steps')}": self.runs,
            counted(self.lines, "log line"): self.lines,
        }
        some = ", ".join(words for words, amount in figures.items() if amount)
        return f"{self.what}: {some or 'no run or log line'}"


def last_load(store: Snapshot) -> Removal:
    """The newest load that can be repeated: intake from a queue or HTTP cannot."""
    loads = ledger.loads(store.scan("ledger")).filter(~pl.col("is_intake")).head(1).collect()
    if loads.is_empty():
        raise DilogError("There is no load to undo.")
    return load(store, loads["load"][0], is_last=True)


def load(store: Snapshot, number: int, *, is_last: bool = False) -> Removal:
    """One load. Files that it replaced count again."""
    is_meant, kept = pl.col("load") == number, store.scan("ledger").filter(ledger.is_kept)
    if kept.filter(is_meant).head(1).collect().is_empty():
        raise DilogError(f"The store has no load {number}. `dilog store status` lists the loads.")
    named = remembered.first_given(store.manifest, but=number)
    loaded = set(kept.filter(~is_meant).select(pl.col("source").unique()).collect()["source"])
    return _striking(
        store,
        f"load {number}",
        is_meant,
        "undone",
        lambda writer: remembered.forget_load(writer.manifest, number),
        heirs={} if is_last else named,
        dropped=[s for s in store.manifest.sources if s not in named and s not in loaded],
    )


def file(store: Snapshot, url: str) -> Removal:
    """The file of just this name, with all its versions. A source that is this file goes too."""
    is_meant = pl.col("url") == url
    dropped = [source for source in store.manifest.sources if source == url]
    removal = _striking(store, url, is_meant, "forgotten", _without_attempts(is_meant), {}, dropped)
    if not removal.files:
        raise DilogError(f"The store has no file {url}.")
    return removal


def location(store: Snapshot, name: str, *aliases: str, keep_runs: bool = False) -> Removal:
    """A source, or a file or folder within one. With `keep_runs`, only its being refreshed."""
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
    # What a glob found is not named by it, so it stays where another source has it too.
    is_named = (
        store.scan("ledger").filter(pl.col("url").is_in(names) | is_inside).head(1).collect().height
    )
    others = remembered.first_given(store.manifest).items()
    heirs = {} if is_named else {s: number for s, number in others if s not in dropped}
    struck = is_meant & (not keep_runs)
    removal = _striking(
        store,
        f"the source {name}" if keep_runs else name,
        struck,
        "forgotten",
        _without_attempts(is_meant),
        heirs,
        dropped,
    )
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
        # Purging everything so far must not stop the lines that are yet to come.
        until = min(before, datetime.now(UTC)).isoformat()
        writer.manifest.purged_before = max(writer.manifest.purged_before or "", until)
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
        writer.manifest.sources, writer.manifest.version = {}, VERSION
        writer.manifest.checked_at = writer.manifest.purged_before = None
        Unreadable(writer.folder).path.unlink(missing_ok=True)
        spool.remove([run.path for run in spool.read(writer.folder) if run.is_over])
        spool.remove(journal.close(writer.folder))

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
    store: Snapshot,
    what: str,
    is_meant: pl.Expr,
    state: str,
    then: Callable[[Writer], None],
    heirs: Mapping[str, int],
    dropped: Sequence[str],
) -> Removal:
    """Struck entries stay in the ledger without rows, so that no refresh brings them back.

    `heirs` are sources with the load that first named them. A file that such a later load found
    unchanged passes to that load, which would otherwise have read it. The `dropped` sources are no
    longer refreshed.
    """
    entry_load = pl.col("load")
    is_newest = pl.col("entry").is_in(
        ledger.latest(store.scan("ledger"), "url").select("entry").collect()["entry"].implode()
    )
    heir = pl.coalesce(
        *(
            pl.when(_lies_in(source), entry_load < number).then(pl.lit(source))
            for source, number in heirs.items()
        ),
        pl.lit(None, pl.String),
    )
    passes = is_meant & ledger.is_kept & is_newest & heir.is_not_null()
    is_struck = is_meant & ledger.is_kept & ~passes

    def struck(entries: pl.LazyFrame) -> pl.LazyFrame:
        emptied = pl.col("chunks", "files", "accounts", "problems")
        heirs_load = heir.replace_strict(heirs, default=None, return_dtype=pl.Int64)
        return entries.with_columns(
            pl.when(is_struck).then(emptied.list.head(0)).otherwise(emptied),
            state=pl.when(is_struck).then(pl.lit(state)).otherwise("state"),
            source=pl.when(passes).then(heir).otherwise("source"),
            load=pl.when(passes).then(heirs_load).otherwise(entry_load),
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
        for source in dropped:
            del writer.manifest.sources[source]

    going = before.filter(is_struck)
    contents = frozenset(going.select("sha256").collect()["sha256"])
    amounts = (lines.collect().item(), runs.collect().item())
    return Removal(what, _urls(going), *amounts, apply, dropped, contents)


def _without_attempts(is_meant: pl.Expr) -> Callable[[Writer], None]:
    return lambda writer: writer.rewrite(
        "attempts", writer.manifest.parts["attempts"], lambda rows: rows.filter(~is_meant)
    )


def _lies_in(source: str) -> pl.Expr:
    """Whether an entry's file is this source, is inside it, or matches it as a glob."""
    parts = re.split(r"(\*\*[/\\]?|\*|\?)", source.rstrip("/\\"))
    wild = {"*": r"[^/\\]*", "?": r"[^/\\]"}
    pattern = "".join(
        wild.get(part, ".*") if n % 2 else pl.escape_regex(part) for n, part in enumerate(parts)
    )
    return pl.col("url").str.contains(rf"^{pattern}(?:$|[/\\])")


def _urls(entries: pl.LazyFrame) -> list[str]:
    return entries.select(pl.col("url").unique().sort()).collect()["url"].to_list()
