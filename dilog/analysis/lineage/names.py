"""Which of the tools' names are one dataset. docs/datasets.md has the rules."""

from collections.abc import Mapping, Sequence

import polars as pl

from dilog.analysis.runs.keys import key_of, series_key

NAMING = ("system", "workspace", "environment", "namespace", "name")
"""All that decides which dataset is meant."""

_STAGES = {
    **dict.fromkeys(("prod", "prd", "production"), "prod"),
    **dict.fromkeys(("dev", "development"), "dev"),
    **dict.fromkeys(("test", "tst"), "test"),
    **{word: word for word in ("qa", "uat", "ci", "sandbox", "preprod", "nonprod", "staging")},
}
# The namespace of a file is the start of its address.
_FILE_STORE = r"(?i)^(?:s3[an]?|gs|abfss?|wasbs?|hdfs|oci|s?ftp)://"
_key, _name, _namespace = pl.col("spelling"), pl.col("name"), pl.col("namespace")


def plain(name: pl.Expr) -> pl.Expr:
    """A name without quotes, brackets or a closing slash."""
    return name.str.replace_many(['"', "`", "[", "]"], [""]).str.strip_chars_end("/")


def resolved(uses: pl.DataFrame, same: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """The `dataset` for each NAMING of `uses`, which also have a series and a `direction`.

    `same` gives the other names of a dataset, from the settings.
    """
    is_write = pl.col("direction") == "write"
    is_file = _namespace.str.contains(_FILE_STORE)
    address = _namespace.str.strip_chars_end("/") + "/" + _name.str.strip_chars_start("/")
    names = (
        uses.group_by(NAMING)
        .agg(is_written=is_write.any(), users=series_key.unique())
        .with_columns(
            label=plain(pl.when(is_file).then(address).otherwise(_name)),
            server=pl.when(~is_file).then(_namespace.str.to_lowercase().str.strip_chars_end("/")),
        )
        .with_columns(spelling=pl.col("label").str.to_lowercase())
    )
    names = _with_stages(_renamed(names, same))
    # A step that uses two names, or a workspace that writes both, means two datasets.
    writer = pl.when("is_written").then(key_of("system", "workspace"))
    names = names.with_columns(
        pl.concat_list("users", writer).list.drop_nulls(), id=key_of(_key, "server", "stage")
    )
    shared = names.filter(pl.col("id").n_unique().over("last_part") > 1)
    # The closest matches are settled first, so that a vaguer name cannot spoil them.
    for closeness in (_key == pl.col("spelling_other"), _key.str.contains("[./]"), pl.lit(True)):
        shared = _merged(shared, closeness) if shared.height else shared
    alone = names.filter(pl.col("id").n_unique().over("last_part") == 1)
    return _labelled(pl.concat([alone, shared]))


def _endings(name: pl.Expr) -> pl.Expr:
    """The name, and what follows each of its dots and slashes."""
    parts = name.str.extract_all(r"[^./]*[./]|[^./]+").list.tail(_MOST_PARTS)
    endings = (parts.list.tail(n).list.join("") for n in range(1, _MOST_PARTS + 1))
    return pl.concat_list(name, *endings).list.unique()


_MOST_PARTS = 6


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
        names.select(_key, "server", ending=pl.concat_list(_endings(_key), in_full))
        .explode("ending")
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
            is_written=pl.col("is_written") & meant.is_null(),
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
        guess=pl.coalesce(declared, guess), last_part=_key.str.extract(r"([^./]*)$")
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
    known = names.group_by("id").agg(
        _key.get(_key.str.len_bytes().arg_max()),
        pl.col("server", "stage").max(),
        pl.col("users").explode(empty_as_null=False),
    )
    longer = known.select(pl.all().name.suffix("_other"), spelling=_endings(_key))
    is_apart = pl.col("users").list.set_intersection("users_other").list.len() > 0
    pairs = (
        longer.explode("spelling")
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
    return names.with_columns(pl.col("id").replace_strict(groups["id"], groups["id_other"]))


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
    return names.select(*NAMING, "id").join(datasets, on="id").drop("id")
