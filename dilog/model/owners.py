"""Who answers for a run. Several owners stand in one text: `ana, finance`."""

import re
from collections.abc import Iterable

import polars as pl

SEPARATOR = ", "

# Airflow says "airflow" where nobody was named, and masks that word where it is a password too.
# "sa" is the login that SQL Server's jobs belong to.
_NOBODY = ("", "airflow", "***", "sa", "none", "null", "nan", "n/a", "-")
# OpenLineage writes `team:finance`, and dbt projects often `@ana`.
_PREFIX = r"(?:(?:user|team|group):|@)"


def with_owners_tidied(observations: pl.DataFrame) -> pl.DataFrame:
    """Spell every list of owners alike. An attribute `owner` stands in for the column."""
    told = [observations["owner"]] if "owner" in observations else []
    if "attributes" in observations and observations["attributes"].count():
        told.append(observations["attributes"].map.get("owner"))
    if not any(column.count() for column in told):
        return observations
    owner = told[0].fill_null(told[-1])
    seen = owner.drop_nulls().unique()
    each = pl.element().str.strip_chars(" \t\r\n'\"[]")
    names = seen.str.replace_all(";", ",").str.split(",").list.eval(each)
    named = names.list.filter(~pl.element().str.to_lowercase().is_in(_NOBODY))
    tidy = named.list.unique(maintain_order=True).list.join(SEPARATOR).replace("", None)
    return observations.with_columns(owner=owner.replace_strict(seen, tidy, default=None))


def plain_name(name: str) -> str:
    """What two spellings of one owner have in common."""
    return re.sub(f"^{_PREFIX}", "", name.strip().lower())


def plain_names(owners: str | None) -> set[str]:
    """Those of each name in a text of owners."""
    return {plain_name(name) for name in owners.split(SEPARATOR)} if owners else set()


def has_owner(owners: pl.Expr, names: Iterable[str]) -> pl.Expr:
    """Whether a text of owners has one of these, in any case. Null where it has nobody."""
    wanted = "|".join(pl.escape_regex(plain_name(name)) for name in names)
    return owners.str.contains(f"(?i)(?:^|{SEPARATOR}){_PREFIX}?(?:{wanted})(?:{SEPARATOR}|$)")


def each_owner(owners: pl.Expr) -> pl.Expr:
    """A row for each name in texts of owners."""
    return owners.drop_nulls().str.split(SEPARATOR).explode(empty_as_null=False)


def all_owners(owners: pl.Expr) -> pl.Expr:
    """One text of all the owners in a group of rows."""
    return each_owner(owners).unique().sort().str.join(SEPARATOR).replace("", None)
