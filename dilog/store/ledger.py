"""The ledger: an entry for each version of a file that a load has read.

Rows are stored in numbered chunks, and an entry lists the chunks that hold its file's rows. Copies
and grown files share chunks. Which chunks count follows from the ledger alone, so to forget a load
is to strike its entries.
"""

import polars as pl

from dilog.model.schema import ACCOUNTS, EDITIONS, FILES, PROBLEMS, TIME, Schema
from dilog.wording.words import unfetched

LEDGER: Schema = {
    "entry": pl.Int64(),
    "load": pl.Int64(),
    "loaded_at": TIME,
    "source": pl.String(),
    "url": pl.String(),
    # As listed. While these, the options and the readers stay the same, the file is not read again.
    "size": pl.Int64(),
    "version": pl.String(),
    "options": pl.String(),
    "readers": pl.String(),
    # As read.
    "length": pl.Int64(),
    "sha256": pl.String(),
    # Entries of one lineage replace each other: the file grew, or was read in another way.
    "lineage": pl.Int64(),
    "chunks": pl.List(pl.Int64),
    # "kept", or else "undone" or "forgotten": a refresh skips this content.
    "state": pl.String(),
    "is_intake": pl.Boolean(),
    "purged_before": TIME,
    "files": pl.List(pl.Struct(FILES)),
    "accounts": pl.List(pl.Struct(ACCOUNTS)),
    "problems": pl.List(pl.Struct(PROBLEMS)),
}

ATTEMPTS: Schema = {
    "at": TIME,
    "source": pl.String(),
    "url": pl.String(),
    "attempt": pl.Int64(),
    "reason": pl.String(),
    # The last attempt of a load, until a later load tries again.
    "gave_up": pl.Boolean(),
}

UPLOADS = "uploads"
"""The source of content that came from memory."""

is_kept = pl.col("state") == "kept"


def latest(entries: pl.LazyFrame, *by: str) -> pl.LazyFrame:
    """The newest entry of each group."""
    return entries.filter(pl.col("entry") == pl.col("entry").max().over(by))


def live(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """The entries whose rows count. Equal content counts once, as it was read last."""
    return latest(latest(ledger.filter(is_kept), "lineage"), "sha256")


def earlier_versions(ledger: pl.LazyFrame, urls: list[str]) -> pl.DataFrame:
    """For those of these files that were overwritten, the loads that hold their earlier content."""
    versions = live(ledger).filter(pl.col("url").is_in(urls))
    is_earlier = pl.col("entry") < pl.col("entry").max().over("url")
    return versions.filter(is_earlier).group_by("url").agg(pl.col("load").unique().sort()).collect()


def listings(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """Which edition of which file or database table holds each chunk, in the schema EDITIONS."""
    # The rows of a table come in parts.
    is_part = pl.col("url").str.starts_with(pl.col("source") + "#")
    # Uploads that share a name are different files, unless an event named an object.
    is_upload = (pl.col("source") == UPLOADS) & ~pl.col("url").str.contains("://", literal=True)
    # The answers of a vendor's API are named after the time of their fetch.
    api = pl.col("url").str.extract(r"^(.+)/\d{8}T\d{6}\.\d{6}Z\.jsonl$")
    upload = pl.coalesce(api, pl.col("lineage").cast(pl.String))
    place = pl.when(is_part).then("source").when(is_upload).then(upload)
    kept = ledger.filter(is_kept).with_columns(edition=pl.col("load").min().over("lineage"))
    held = latest(kept, "lineage").select("edition", chunk="chunks", place=place.otherwise("url"))
    return held.explode("chunk").drop_nulls("chunk").select(list(EDITIONS))


def editions(ledger: pl.LazyFrame) -> pl.DataFrame:
    """The listings of the chunks that lie in a file or table with several editions."""
    is_overwritten = pl.col("edition").min().over("place") < pl.col("edition").max().over("place")
    held = listings(ledger).with_columns(is_overwritten=is_overwritten)
    return (
        held.filter(pl.col("is_overwritten").any().over("chunk")).drop("is_overwritten").collect()
    )


def chunks(entries: pl.LazyFrame) -> set[int]:
    """The chunks that these entries list."""
    return set(entries.select(pl.col("chunks").explode()).collect()["chunks"].drop_nulls())


def files(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """What was recognised, in the schema FILES."""
    found = live(ledger).select("files").explode("files").drop_nulls().unnest("files")
    return found.group_by("file", "format", "kind").sum()


def accounts(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """What became of the records of each file's newest version, in the schema ACCOUNTS.

    Of what dilog 0.1.0 has read, only the number of records is known.
    """
    newest = latest(live(ledger), "url")
    counted = newest.select("accounts").explode("accounts").drop_nulls().unnest("accounts")
    older = (
        newest.filter(pl.col("accounts").is_null()).select("files").explode("files").drop_nulls()
    )
    records = older.unnest("files").group_by("file").agg(pl.col("records").sum())
    return pl.concat([counted, records], how="diagonal")


def problems(ledger: pl.LazyFrame, attempts: pl.LazyFrame) -> pl.LazyFrame:
    """The problems of each file's newest version, and what could not be fetched.

    They are dated `at` the load that first met them.
    """
    is_newest = pl.col("entry") == pl.col("entry").max().over("url")
    damaged = (
        ledger.filter(is_kept)
        .select("problems", "loaded_at", is_newest=is_newest)
        .explode("problems")
        .drop_nulls()
        .unnest("problems")
        .with_columns(at=pl.col("loaded_at").min().over("file", "line", "reason"))
        .filter("is_newest")
        .select(*PROBLEMS, "at")
    )
    lost = attempts.filter("gave_up").select(
        file="url",
        line=pl.lit(None, pl.Int64),
        reason=unfetched("") + pl.col("reason"),
        severity=pl.lit("error"),
        at="at",
    )
    return pl.concat([damaged, lost])


def brought(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """A row per load and file that it brought. An upload is its own source."""

    def each(column: str, field: str) -> pl.Expr:
        return pl.col(column).list.eval(pl.element().struct[field])

    url = pl.col("url")
    # What was posted or queued is filed under where it came from.
    upload = pl.when("is_intake").then(url.str.replace("/[^/]*$", "")).otherwise(url)
    return latest(ledger.filter(is_kept), "load", "lineage").select(
        "load",
        "loaded_at",
        file=url,
        source=pl.when(source=UPLOADS).then(upload).otherwise("source"),
        format=each("files", "format").list.unique().list.sort().list.join(", "),
        records=each("files", "records").list.sum(),
        runs=each("accounts", "runs").list.sum(),
        steps=each("accounts", "steps").list.sum(),
        is_intake="is_intake",
    )


def loads(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """A row per load that still has files, newest first."""
    return (
        brought(ledger)
        .group_by("load")
        .agg(
            pl.col("loaded_at").min(),
            files=pl.len(),
            records=pl.col("records").sum(),
            sources=pl.col("source").unique().sort(),
            is_intake=pl.col("is_intake").any(),
        )
        .sort("load", descending=True)
    )
