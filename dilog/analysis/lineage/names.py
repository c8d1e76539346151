"""Which of the tools' names are one dataset. docs/lineage.md has the rules."""

from collections.abc import Mapping, Sequence

import polars as pl

from dilog.analysis.runs.keys import key_of, series_key
from dilog.model.datasets import WRITE

# All that decides which dataset is meant.
_NAMING = ("system", "workspace", "environment", "namespace", "name")

_STAGES = {
    **dict.fromkeys(("prod", "prd", "production"), "prod"),
    **dict.fromkeys(("dev", "development"), "dev"),
    **dict.fromkeys(("test", "tst"), "test"),
    **{word: word for word in ("qa", "uat", "ci", "sandbox", "preprod", "nonprod", "staging")},
}
# The namespace of a file is the start of its address.
_FILE_STORE = r"(?i)^(?:s3[an]?|gs|abfss?|wasbs?|hdfs|oci|s?ftp)://"
_IS_PATH = rf"{_FILE_STORE}|^(?:file|dbfs)\b"
_USUAL_PORT = r":(?:443|1433|1521|3306|5432|5439|8020|9083|9092)$"
_key = pl.col("spelling")


def plain(name: pl.Expr) -> pl.Expr:
    """A name without quotes, brackets or a closing slash."""
    return name.str.replace_many(['"', "`", "[", "]"], [""]).str.strip_chars_end("/")


def with_datasets(uses: pl.DataFrame, same: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Add the `dataset` that each name means. `same` has the settings' other names for some.

    A name that is no longer used makes no current one ambiguous.
    """

    def datasets(some: pl.DataFrame) -> pl.Series:
        found = _resolved(some, same)
        named = uses.select(_NAMING).join(
            found, on=_NAMING, how="left", nulls_equal=True, maintain_order="left"
        )
        return named["dataset"]

    found = datasets(uses.filter("is_current"))
    found = found.fill_null(datasets(uses)) if found.has_nulls() else found
    # A run may name one dataset in two ways.
    use = key_of("said", "direction", "dataset")
    return (
        uses.with_columns(found)
        .sort("direction", "is_declared", "name")
        .with_columns(pl.when(use.is_first_distinct()).then("said"))
    )


def _located(namespace: pl.Expr, name: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A dataset's label, and its server without the user or the usual port."""
    is_file = namespace.str.contains(_FILE_STORE)
    address = namespace.str.strip_chars_end("/") + "/" + name.str.strip_chars_start("/")
    label = plain(pl.when(is_file).then(address).otherwise(name))
    server = (
        namespace.str.to_lowercase()
        .str.strip_chars_end("/")
        .str.replace(r"://[^/]*@", "://")
        .str.replace("^postgresql:", "postgres:")
        .str.replace(_USUAL_PORT, "")
    )
    return label.str.replace("^s3[an]:", "s3:"), pl.when(~is_file).then(server)


def _as_their_tables(names: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
    """A folder that any run links to a table is that table."""
    links = uses.drop_nulls("link_table")
    if links.is_empty():
        return names
    own, link = (
        (pl.col("namespace"), pl.col("name")),
        (pl.col("link_namespace"), pl.col("link_table")),
    )
    is_path = own[0].str.contains(_IS_PATH) | own[1].str.starts_with("/")
    folder, table = (
        [pl.when(test).then(one).otherwise(other) for one, other in zip(own, link, strict=True)]
        for test in (is_path, ~is_path)
    )
    # Without a metastore, the namespace of a table is the warehouse's folder.
    has_server = ~table[0].str.contains(_IS_PATH)
    host = table[0].str.extract(r"^[^/]*(?://[^/]*)?", 0)
    label, server = _located(*folder)
    tables = (
        links.select(
            label=label,
            server=server,
            table=plain(table[1].str.replace(r"^table/([^/]+)/", "$1.")),  # as AWS Glue has it
            home=pl.when(has_server).then(_located(*table)[1]).otherwise(host),
            has_server=has_server,
        )
        .sort("has_server", "table", "home")
        .unique(["label", "server"], keep="last")
    )
    return (
        names.join(tables, on=["label", "server"], how="left", nulls_equal=True)
        .with_columns(label=pl.coalesce("table", "label"), server=pl.coalesce("home", "server"))
        .select(names.columns)
    )


def _resolved(uses: pl.DataFrame, same: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    label, server = _located(pl.col("namespace"), pl.col("name"))
    is_logged = ~pl.col("is_declared")
    names = (
        uses.with_columns(user=pl.when(is_logged).then(series_key))
        .group_by(_NAMING)
        .agg(
            is_written=(pl.col("direction") == WRITE).any(), is_logged=is_logged.any(), users="user"
        )
        .with_columns(label=label, server=server)
    )
    names = _as_their_tables(names, uses).with_columns(spelling=pl.col("label").str.to_lowercase())
    names = _with_stages(_renamed(names, same))
    # A step that uses two names, or a workspace that writes both, means two datasets.
    writer = pl.when("is_written", "is_logged").then(key_of("system", "workspace"))
    names = names.with_columns(
        pl.concat_list("users", writer).list.drop_nulls(), id=key_of(_key, "server", "stage")
    )
    has_rivals = names.select(
        pl.col("id").min().over("last_part") < pl.col("id").max().over("last_part")
    )["id"]
    shared = names.filter(has_rivals)
    # The closest matches are settled first, so that a vaguer name cannot spoil them.
    for closeness in (_key == pl.col("spelling_other"), _key.str.contains("[./]"), pl.lit(True)):
        shared = _merged(shared, closeness) if shared.height else shared
    return _labelled(pl.concat([names.filter(~has_rivals), shared]))


def _endings(names: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """Each `spelling` as its own `ending`, and with what follows each of its dots and slashes."""
    found = [names.select(*kept, ending=_key)]
    while found[-1].height:
        rest = pl.col("ending").str.replace(r"^[^./]*[./]?", "")
        found.append(found[-1].with_columns(rest).filter(pl.col("ending") != ""))
    return pl.concat(found)


def _renamed(names: pl.DataFrame, same: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Another name in the settings is a name in full, or the ending of only one."""
    pairs = [(name, other) for name, others in same.items() for other in (name, *others)]
    if not pairs:
        return names
    others = pl.DataFrame(pairs, ["meant", "ending"], orient="row").with_columns(
        plain(pl.col("meant")), plain(pl.col("ending")).str.to_lowercase()
    )
    in_full = pl.format("{}/{}", "server", _key)
    is_exact = (pl.col("ending") == _key) | pl.col("ending").eq_missing(in_full)
    found = (
        pl.concat(
            [_endings(names, "spelling", "server"), names.select(_key, "server", ending=in_full)]
        )
        .join(others, on="ending")
        .filter(is_exact | (_key.n_unique().over("ending") == 1))
        .sort(is_exact, "meant")
        .unique(["spelling", "server"], keep="last")
    )
    meant = pl.col("meant")
    # A name that is only the ending of this one leaves it as it is.
    is_other = pl.col("ending") != meant.str.to_lowercase()
    return (
        names.join(found.filter(is_other), on=["spelling", "server"], how="left", nulls_equal=True)
        .with_columns(
            label=pl.coalesce(meant, "label"),
            spelling=pl.coalesce(meant.str.to_lowercase(), _key),
            server=pl.when(meant.is_null()).then("server"),
            users=pl.when(meant.is_null()).then("users").otherwise(pl.col("users").list.head(0)),
            is_logged=pl.col("is_logged") & meant.is_null(),
        )
        .drop("meant", "ending")
    )


def _with_stages(names: pl.DataFrame) -> pl.DataFrame:
    """The environment of the settings; or of the workspace's name, where writers differ in it.

    A word in a name is too weak to part two tools by itself: dbt's default target is `dev`.
    """
    words = pl.col("workspace").str.to_lowercase().str.extract_all("[a-z]+")
    stages = words.list.eval(pl.element().replace_strict(_STAGES, default=None))
    guesses = names.select(pl.col("workspace").unique()).with_columns(
        guess=stages.list.drop_nulls().list.last().cast(pl.String)
    )
    declared, guess = pl.col("environment").str.to_lowercase().replace(_STAGES), pl.col("guess")
    names = names.join(guesses, on="workspace", how="left").with_columns(
        guess=pl.coalesce(declared, guess), last_part=_key.str.replace(r"^.*[./]", "")
    )
    if not names["guess"].count():
        return names.with_columns(stage=guess)
    of_writers = guess.filter("is_written")
    names = names.with_columns(
        has_twin=of_writers.n_unique().over("system", "spelling") > 1,
        has_namesake=of_writers.drop_nulls().n_unique().over("system", "last_part") > 1,
    )
    is_needed = (pl.col("has_twin") | pl.col("has_namesake")).any().over("last_part")
    # Beside `sales-dev`, plain `sales` is production.
    unmarked = pl.when("has_twin").then(
        pl.when((guess == "prod").any().over("system", "spelling"))
        .then("workspace")
        .otherwise(pl.lit("prod"))
    )
    return names.with_columns(stage=pl.coalesce(declared, pl.when(is_needed).then(guess), unmarked))


def _merged(names: pl.DataFrame, closeness: pl.Expr) -> pl.DataFrame:
    """Give one `id` to names that fit each other and the same others, so none is ambiguous."""
    known = (
        names.sort(_key.str.len_bytes())
        .group_by("id")
        .agg(
            _key.last(),
            pl.col("server", "stage").max(),
            pl.col("users").explode(empty_as_null=False),
        )
    )
    longer = _endings(known, "id", "spelling", "server", "stage", "users")
    is_apart = pl.col("users").list.set_intersection("users_other").list.len() > 0
    pairs = (
        longer.select(pl.exclude("ending").name.suffix("_other"), spelling="ending")
        .join(known, on="spelling")
        .filter(
            closeness,
            pl.col("id") != pl.col("id_other"),
            *((pl.col(c) == pl.col(f"{c}_other")).fill_null(True) for c in ("server", "stage")),
        )
        .filter((_key == pl.col("spelling_other")) | ~is_apart)
    )
    both_ways = [
        pairs.select("id", "id_other"),
        pairs.select(id="id_other", id_other="id"),
        known.select("id", id_other="id"),
    ]
    groups = pl.concat(both_ways).unique().group_by("id").agg(pl.col("id_other").hash().sum())
    return names.join(groups, on="id").with_columns(id="id_other").drop("id_other")


def _labelled(names: pl.DataFrame) -> pl.DataFrame:
    """A dataset goes by its longest name. Namesakes add their namespace or environment."""
    label = pl.col("label")
    datasets = (
        names.sort(label.str.len_bytes(), "is_written", label)
        .group_by("id")
        .agg(pl.col("label", "spelling").last(), pl.col("server", "stage").max())
    )
    differing = (
        pl.when(pl.col(c).n_unique().over("spelling") > 1).then(c) for c in ("server", "stage")
    )
    place = pl.concat_str(differing, separator=", ", ignore_nulls=True).replace("", None)
    datasets = datasets.select("id", dataset=pl.coalesce(pl.format("{} ({})", label, place), label))
    return names.select(*_NAMING, "id").join(datasets, on="id").drop("id")
