"""The datasets that a cell, a query or a run's parameters name."""

from itertools import chain

import polars as pl

from dilog.model.items import named_value

READ, WRITE, EXPOSURE = "read", "write", "exposure"

_each, _NO_TEXT = pl.element(), pl.lit(None, pl.String)
_PART = r'(?:\[[^\]]+\]|"[^"]+"|`[^`]+`|[\w$#]+)'
SQL_NAME = rf"{_PART}(?:\.{_PART})*"
_NO_SQL = r"(?is)--[^\n]*|/\*.*?\*/|'[^']*'|\b(?:extract|trim|substring)\s*\([^()]*|distinct\s+from"
_IN_BRACKETS = r"""(?s)^(?:\[\s*["'].*|\[[^\[\]]*,[^\[\]]*\]|\{[^:]*\})$"""
_NOTHING = ["", "-", "[]", "n/a", "none", "null"]

_WORDS = {READ: ("source", "src", "input"), WRITE: ("target", "tgt", "sink", "dest", "destination")}
_OCI_ENTITY = r'dataref:[^/"]+/([^/"]+)/([A-Z]+)_ENTITY:([^"]+)'
_TABLE, _SCHEMA = ("table", "table_name", "entity", "entity_name"), ("schema", "schema_name")


def listed(cell: pl.Expr) -> pl.Expr:
    """The names in `a, b`, `a; b`, `a | b`, `["a", "b"]`, `{a,b}` or a query."""
    inside = cell.str.replace_all(r"""^.|.$|\\?["']""", "")
    names = (
        pl.when(cell.str.contains(_IN_BRACKETS)).then(inside).otherwise(cell)
        # A semicolon before a setting, as in a connection string, parts nothing.
        .str.extract_all(r'(?:"[^"]*"|\[[^\]]*\]|;[\w ]+=|[^,;|\n])+')
        .list.eval(_each.str.strip_chars().filter(~_each.str.to_lowercase().is_in(_NOTHING)))
    )  # fmt: skip
    is_query = cell.str.contains(r"(?is)^\s*(?:select|with)\s.*\bfrom\b")
    return pl.when(is_query).then(queried(pl.when(is_query).then(cell))).otherwise(names)


def queried(sql: pl.Expr) -> pl.Expr:
    """The tables that follow FROM and JOIN, without functions and the query's own names."""
    code = sql.str.replace_all(_NO_SQL, " ")
    own = code.str.extract_all(rf"(?i){_PART}\s+as\s*\(").list.eval(_each.str.extract(_PART, 0))
    tables = code.str.extract_all(rf"(?i)\b(?:from|join)\s+{SQL_NAME}\(?").list.eval(
        _each.filter(~_each.str.ends_with("(")).str.replace(r"^\w+\s+", "")
    )
    return tables.list.set_difference(own)


def as_datasets(reads: pl.Expr, writes: pl.Expr) -> pl.Expr:
    """Two lists of names as a value of the column `datasets`; null if both are empty."""

    def entries(names: pl.Expr, direction: str) -> pl.Expr:
        entry = pl.struct(
            direction=pl.lit(direction),
            namespace=_NO_TEXT,
            table=_each,
            link_namespace=_NO_TEXT,
            link_table=_NO_TEXT,
        )
        return names.list.drop_nulls().fill_null([]).list.eval(entry)

    both = pl.concat_list(entries(reads, READ), entries(writes, WRITE))
    return pl.when(both.list.len() > 0).then(both)


def with_those_of_parameters(runs: pl.DataFrame) -> pl.DataFrame:
    """A run that names no dataset has those of parameters like SOURCE_TABLE and p_tgt_schema."""
    parameters = runs["parameters"]
    keys = parameters.drop_nulls().map.keys().explode().unique()
    if not keys.str.contains("(?i)" + "|".join(chain(*_WORDS.values()))).any():
        return runs

    def value(direction: str, things: tuple[str, ...]) -> pl.Expr:
        names = (p + w + t for p in ("", "p", "v") for w in _WORDS[direction] for t in things)
        return named_value(parameters, names).replace("", None)

    def names(direction: str) -> pl.Expr:
        entity = value(direction, ("", "file", *_TABLE)).str.extract_groups(_OCI_ENTITY).struct
        between = pl.when(entity[1] == "FILE").then(pl.lit("/")).otherwise(pl.lit("."))
        table = value(direction, _TABLE)
        schema = pl.when(~table.str.contains("[.,]")).then(value(direction, _SCHEMA))
        name = pl.concat_str(schema, table, separator=".", ignore_nulls=True)
        is_name = ~table.str.contains(r"^\{|\*\*\*")
        return listed(pl.coalesce(entity[0] + between + entity[2], pl.when(is_name).then(name)))

    says_none = pl.all_horizontal(pl.col("datasets", "source", "target").is_null())
    told = as_datasets(names(READ), names(WRITE))
    return runs.with_columns(datasets=pl.when(says_none).then(told).otherwise("datasets"))
