"""What the dashboard needs to take in someone's own files, and to ask how to read them."""

import re
from collections.abc import Mapping

import polars as pl

from dilog.history import History
from dilog.ingest.source_options import Source
from dilog.readers import FORMATS
from dilog.readers.tables.mappings import as_toml
from dilog.readers.tables.saved import DISMISSED
from dilog.sources.files import Upload
from dilog.sources.locations import shown

__all__ = [
    "as_toml",
    "by_file",
    "by_format",
    "lacks_an_option",
    "named_apart",
    "seen",
    "unread",
    "with_titles",
]

_OPTIONS = ["--day-order", "--decimal", "--timezone", "--duration-unit"]


def named_apart(upload: Upload, taken: Mapping[str, Source]) -> Upload:
    """Under a name that no other content has."""
    return upload.named_apart(
        [name for name, source in taken.items() if source.location != Upload(name, upload.data)]
    )


def with_titles(files: pl.DataFrame) -> pl.DataFrame:
    """`History.files()` with each format's title in place of its name."""
    titles = {f.name: f.title for f in FORMATS}
    return files.with_columns(pl.col("format").replace(titles))


def by_format(files: pl.DataFrame) -> pl.DataFrame:
    """The number of `files` and `records` for each `format` and `kind` of record."""
    return (
        files.group_by("format", "kind")
        .agg(files=pl.col("file").n_unique(), records=pl.col("records").sum())
        .sort(pl.col("format").str.to_lowercase(), "kind")
    )


def by_file(files: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    """`History.accounts()` with the `format` of each file."""
    formats = files.group_by("file").agg(pl.col("format").unique().sort().str.join(", "))
    joined = accounts.join(formats, on="file", how="left", maintain_order="left")
    return joined.select("file", "format", pl.exclude("file", "format"))


def seen(history: History) -> set[str]:
    """The files that were opened, whether or not they held runs."""
    tables = (history.tables.files, history.tables.problems)
    return set(pl.concat(table.select("file") for table in tables).unique().collect()["file"])


def unread(problems: pl.DataFrame) -> int:
    """How many files lost records or were skipped, other than at someone's word."""
    lost = problems.filter(pl.col("severity") != "warning", pl.col("reason") != DISMISSED)
    return lost["file"].n_unique()


def lacks_an_option(problems: pl.DataFrame, source: Source) -> bool:
    """Whether a reading option would settle a problem of one of the source's files."""
    place = source.location
    start = place.name if isinstance(place, Upload) else re.split(r"[*?\[]", shown(place))[0]
    own = problems.filter(pl.col("file").str.starts_with(start))
    return own["reason"].str.contains_any(_OPTIONS).any()
