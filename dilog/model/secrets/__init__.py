"""The one gate that masks passwords, tokens and keys before text is stored, shown or sent.

Masking twice gives what masking once does.
"""

import html
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TypeVar

import polars as pl

from dilog.model.schema import JOB, KEY, LINKS
from dilog.model.secrets import names
from dilog.model.secrets.rules import CLUES, FAMILIES
from dilog.model.secrets.syntax import MARKS, Rule, for_polars
from dilog.model.secrets.words import HARMLESS_NAME, MASK, NAME
from dilog.model.threads import side_by_side

__all__ = ["MASK", "masked", "masked_name", "masked_names", "masked_text", "without_secrets"]

# Columns that tell one run, job or file from another. All others are free text.
_NAMES = {
    *(*KEY, *JOB, *LINKS, "name", "step", "failed_step", "application", "kind", "rerun_of"),
    *("default_name", "parent_name", "of_job", "task_key", "part", "place", "shape", "under"),
    *("file", "url", "options", "version"),
}

_SAMPLE = 1000
_UUID = r"^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
SECRET_NAME, _HARMLESS = for_polars(f"{NAME}$"), for_polars(f"{HARMLESS_NAME}$")
_NAME_CLUES, _NAME_CANDIDATE = for_polars(names.CLUES), for_polars(names.CANDIDATE)

_PERCENTS = {f"%{code:x}": chr(code) for code in range(0x20, 0x7F)}
_ENTITIES = {
    f"&{name};": html.unescape(f"&{name};")
    for name in ("quot", "apos", "lt", "gt", "amp", "#34", "#39", "#x22", "#x27")
}

_Text = TypeVar("_Text", pl.Series, pl.Expr)
_Masking = Callable[[pl.Series], pl.Series]


def without_secrets(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with all its text masked, also inside lists, structs and maps."""
    return pl.DataFrame(side_by_side(lambda c: _masked_column(c, c.name), frame, rows=frame.height))


def masked(text: _Text) -> _Text:
    """Free text with every secret in it replaced by `***`."""
    if isinstance(text, pl.Expr):
        return text.map_batches(masked, pl.String, is_elementwise=True)
    return _where(text, CLUES, _in_any_encoding)


def masked_text(text: str) -> str:
    """One string with its secrets masked. What is no Unicode, a lone surrogate, is escaped."""
    return str(masked(_series_of(text))[0])


def masked_names(text: pl.Series) -> pl.Series:
    """Ids or names, masked only for an explicit `key=value` or a known token. None are merged."""

    def each(candidates: pl.Series) -> pl.Series:
        return pl.Series([names.with_digests(name) for name in candidates])

    return _where(text, _NAME_CLUES, lambda some: _where(some, _NAME_CANDIDATE, each))


def masked_name(name: str) -> str:
    """The same, of one."""
    return str(masked_names(_series_of(name))[0])


def _series_of(text: str) -> pl.Series:
    return pl.Series([text.encode(errors="backslashreplace").decode()])


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a parameter or column of this name holds a secret."""
    return bool(_are_secret_names(pl.Series([name]))[0])


def _are_secret_names(keys: pl.Series) -> pl.Series:
    return keys.str.contains(SECRET_NAME) & ~keys.str.contains(_HARMLESS)


def _where(text: pl.Series, clue: str, masking: _Masking) -> pl.Series:
    """Mask the text that holds a clue, each distinct value once."""
    some = pl.first()
    if len(text) > _SAMPLE:
        some = some.filter(some.ne_missing(some.shift()))  # most columns repeat the row above
        if text.head(_SAMPLE).n_unique() < _SAMPLE / 2:
            some = some.unique()
    searched = text.to_frame().select(some).to_series()
    suspects = searched.to_frame().filter(pl.first().str.contains(clue)).to_series()
    suspects = suspects.unique() if len(suspects) > 1 else suspects
    if suspects.is_empty() or (cleaned := masking(suspects)).equals(suspects):
        return text
    return text.replace(suspects, cleaned)


def _in_any_encoding(text: pl.Series) -> pl.Series:
    text = _where(text, "&(?:quot|apos|lt|gt|#3[49]|#x2[27]);", partial(_decoded, codes=_ENTITIES))
    return _where(_by_rules(text), "%[2-7][[:xdigit:]]", partial(_decoded, codes=_PERCENTS))


def _decoded(text: pl.Series, codes: dict[str, str]) -> pl.Series:
    """Text is decoded only if that shows a secret, which is then masked."""
    plain = text
    for _ in range(2):  # a URL inside a URL
        plain = plain.str.replace_many(codes, ascii_case_insensitive=True)
    cleaned = _by_rules(plain)
    return cleaned.zip_with(cleaned != plain, text)


def _by_rules(text: pl.Series) -> pl.Series:
    for clue, rules in FAMILIES.items():
        places = text.str.contains(clue).arg_true()
        if not places.is_empty():
            text = text.clone().scatter(places, _replaced(text.gather(places), rules))
    return text


def _replaced(text: pl.Series, rules: Sequence[Rule]) -> pl.Series:
    replaced = pl.first()
    for rule in rules:
        replaced = replaced.str.replace_all(*rule)
    return text.to_frame().select(replaced.str.replace_all(f"[{MARKS}]", "")).to_series()


def _masked_column(column: pl.Series, name: str) -> pl.Series:
    dtype = column.dtype
    if column.null_count() == len(column):
        return column
    if dtype == pl.String:
        if is_secret_name(name):
            return column.clone().scatter(column.is_not_null().arg_true(), MASK)
        is_name = name in _NAMES or (name.endswith(("_id", "_ids")) and name != "record_id")
        return masked_names(column) if is_name else masked(column)
    if dtype == pl.Categorical:
        return _masked_column(column.cast(pl.String), name).cast(dtype)
    if isinstance(dtype, pl.Struct):
        fields = without_secrets(column.struct.unnest()).to_struct(column.name)
        return fields.zip_with(column.is_not_null(), column)
    if isinstance(dtype, pl.Map):
        entries = column.map.entries()
        cleaned = _masked_elements(entries, _masked_entries)
        return column if cleaned is entries else cleaned.cast(dtype)
    if isinstance(dtype, pl.List):
        return _masked_elements(column, lambda elements: _masked_column(elements, name))
    if isinstance(dtype, pl.Array):
        return _masked_column(column.arr.to_list(), name).cast(dtype)
    return column


def _masked_elements(lists: pl.Series, masking: _Masking) -> pl.Series:
    elements = lists.explode(keep_nulls=False, empty_as_null=False)
    if masking(elements).equals(elements):
        return lists
    return lists.list.eval(pl.element().map_batches(masking, elements.dtype, is_elementwise=True))


def _masked_entries(entries: pl.Series) -> pl.Series:
    """A map's keys are names, and a value under a secret's name is masked whole."""
    keys, values = entries.struct.unnest()
    values = _masked_column(values, "value")
    if keys.dtype == pl.String:
        distinct = keys.unique()
        secret_names = distinct.filter(_are_secret_names(distinct))
        if values.dtype == pl.String and len(secret_names):
            is_secret = keys.is_in(secret_names.implode()) & values.is_not_null()
            # OCI's id of an application, which a rerun needs.
            is_secret &= ~((keys == "application_key") & values.str.contains(_UUID))
            values = values.clone().scatter(is_secret.arg_true(), MASK)
        if not masked_names(distinct).equals(distinct):
            keys = masked_names(keys)
    return pl.DataFrame([keys, values]).to_struct(entries.name)
