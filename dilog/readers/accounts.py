"""What became of each record of each file. It is told from what the readers give back."""

from collections import Counter, defaultdict

import polars as pl

from dilog.model.fold import varies
from dilog.model.identity import identified
from dilog.model.schema import COUNTS, OUTCOMES, READING, TABLES, Schema, complete
from dilog.model.secrets import without_secrets

DROPPED = "the record could not be used: it lacks something that its reader needs"

_OUTCOME = pl.Enum(OUTCOMES)
_is_used = pl.col("outcome") == "used"


class Accounts:
    """Collects the outcomes of a batch's records."""

    def __init__(self) -> None:
        self._unread: dict[str, Counter[int]] = defaultdict(Counter)
        self._read: list[pl.DataFrame] = []
        self._readings: dict[int, tuple[str | None, str, bool]] = {}
        self.tables: dict[int, tuple[list[str], bool]] = {}
        """What is known of each file's tables, as in the schema TABLES."""

    def explain(self, file: int, roles: str | None, mapping: str, *, is_worked_out: bool) -> None:
        """Keep how a file was read, as in the schema READING."""
        self._readings.setdefault(file, (roles, mapping, is_worked_out))

    def count(self, outcome: str, file: int, records: int = 1) -> None:
        """Count records that no reader gets."""
        self._unread[outcome][file] += records

    def add(
        self, records: pl.DataFrame, rows: dict[str, list[pl.Series]], errors: pl.LazyFrame
    ) -> pl.DataFrame:
        """Count records from the `rows` that have each outcome; of several, the last one stands.

        Gives a problem for each record that has neither an outcome nor an error on its line.
        """
        numbers = pl.repeat(None, records.height, dtype=pl.UInt8, eager=True)
        for outcome, parts in rows.items():
            for part in filter(len, parts):
                numbers.scatter(part, OUTCOMES.index(outcome))
        rest = records["file", "line"].filter(numbers.is_null())
        outcomes = numbers.fill_null(OUTCOMES.index("rejected")).cat.to(_OUTCOME)
        self._read.append(records["file", "digest"].with_columns(outcome=outcomes))
        if rest.is_empty():
            return rest
        unexplained = rest.lazy().join(errors, on=["file", "line"], how="anti")
        return unexplained.with_columns(reason=pl.lit(DROPPED)).collect()

    def finish(self, observations: pl.DataFrame) -> pl.DataFrame:
        """A row for each file with records or tables, as in ACCOUNTS but with files by number."""
        schema: Schema = {"file": pl.UInt32(), "outcome": _OUTCOME, "count": pl.Int64()}
        unread = [(f, name, n) for name, files in self._unread.items() for f, n in files.items()]
        counts = [pl.LazyFrame(unread, schema, orient="row")]
        if self._read:
            counts += _with_repeats(pl.concat(self._read).lazy())
        count = pl.col("count")
        accounts = (
            pl.concat(counts)
            .group_by("file")
            .agg(records=count.sum(), **{n: count.filter(outcome=n).sum() for n in OUTCOMES})
            .join(_runs_and_steps(observations).lazy(), on="file", how="left")
        )
        numbered: Schema = {"file": pl.UInt32()}
        told = [(file, *reading) for file, reading in self._readings.items()]
        readings = without_secrets(pl.DataFrame(told, numbered | READING, orient="row"))
        accounts = complete(accounts, numbered | COUNTS).fill_null(0)
        accounts = accounts.join(readings.lazy(), on="file", how="left")
        seen = [(file, *tables) for file, tables in self.tables.items()]
        tables = pl.LazyFrame(seen, numbered | TABLES, orient="row")
        accounts = accounts.join(tables, on="file", how="full", coalesce=True)
        return accounts.sort("file").collect(engine="in-memory")


def _with_repeats(records: pl.LazyFrame) -> list[pl.LazyFrame]:
    """How many records have each outcome. A used one that equals another is "repeated"."""
    digest = pl.col("digest")
    again = digest.count().cast(pl.Int64) + digest.has_nulls() - digest.n_unique()
    groups = records.group_by("file", "outcome").agg(count=pl.len().cast(pl.Int64), again=again)
    groups = groups.with_columns(pl.col("again") * _is_used).cache()
    return [
        groups.select("file", "outcome", pl.col("count") - pl.col("again")),
        groups.select("file", outcome=pl.lit("repeated", _OUTCOME), count="again"),
    ]


def _runs_and_steps(observations: pl.DataFrame) -> pl.DataFrame:
    """How many each file would give by itself."""
    apart = observations
    if apart.height and varies(apart["file"]):
        apart = apart.with_columns(scope=pl.format("{} {}", "file", "scope"))
    needed = dict.fromkeys(("system", "scope", "run_id", "parent_run_id", "called_by"), pl.String())
    told = complete(
        identified(apart).lazy(), needed | {"file": pl.UInt32(), "mention": pl.Boolean()}
    )

    def key(name: str) -> pl.Expr:
        return (pl.col(name).hash() ^ pl.col("scope").hash(1) ^ pl.col("system").hash(2)).alias(
            "key"
        )

    is_step = pl.any_horizontal(pl.col("parent_run_id", "called_by").is_not_null())
    own = told.select("file", key("run_id"), is_step=is_step, is_real=~pl.col("mention"))
    parents = told.drop_nulls("parent_run_id").select(
        "file", key("parent_run_id"), is_step=False, is_real=True
    )
    return (
        pl.concat([own, parents])
        .group_by("key")
        .agg(pl.col("file").first(), pl.col("is_step", "is_real").any())
        .filter("is_real")
        .group_by("file")
        .agg(runs=(~pl.col("is_step")).sum(), steps=pl.col("is_step").sum())
        .collect()
    )
