"""The one gate that masks passwords, tokens and keys before text is stored, shown or sent.

Masking twice gives what masking once does.
"""

import html
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TypeVar

import polars as pl

from dilog.model.schema import JOB, KEY, LINKS
from dilog.model.secrets import names
from dilog.model.secrets.rules import CLUES, FAMILIES
from dilog.model.secrets.syntax import MARKS, Rule, for_polars
from dilog.model.secrets.words import HARMLESS_NAME, MASK, NAME
from dilog.model.threads import WORTH_THREADS, side_by_side

__all__ = [
    "MASK",
    "all_without_secrets",
    "masked",
    "masked_name",
    "masked_names",
    "masked_text",
    "without_secrets",
]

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
_Apply = Callable[[pl.Series, _Masking], pl.Series]


def without_secrets(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with all its text masked, also inside lists, structs and maps."""
    return all_without_secrets([frame])[0]


def all_without_secrets(frames: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """The same, of several. Each search has to warm up, so all their text is searched together."""
    texts: dict[_Masking, list[pl.Series]] = defaultdict(list)

    def note(text: pl.Series, masking: _Masking) -> pl.Series:
        texts[masking].append(_without_most_repeats(text))
        return text

    def replace(text: pl.Series, masking: _Masking) -> pl.Series:
        return text.replace(*changes[masking]) if masking in changes else text

    frames = [_masked_columns(frame, note) for frame in frames]
    found = {masking: _changes(pl.concat(some), masking) for masking, some in texts.items()}
    changes = {masking: pairs.get_columns() for masking, pairs in found.items() if pairs.height}
    return [_masked_columns(frame, replace) for frame in frames] if changes else frames


def _without_most_repeats(text: pl.Series) -> pl.Series:
    if len(text) <= _SAMPLE:
        return text
    if text.has_nulls():
        text = text.drop_nulls()
    text = text.filter(text.ne_missing(text.shift()))  # most columns repeat the row above
    return text.unique() if text.head(_SAMPLE).n_unique() < _SAMPLE / 2 else text


def _changes(text: pl.Series, masking: _Masking) -> pl.DataFrame:
    """Each text that masking changes, and what it becomes."""

    def of_part(part: pl.DataFrame) -> pl.DataFrame:
        pairs = part.with_columns(after=masking(part["before"]))
        return pairs.filter(pl.col("before") != pl.col("after"))

    parts = text.to_frame("before").iter_slices(WORTH_THREADS)
    return pl.concat(side_by_side(of_part, parts, rows=len(text))).unique()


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
    suspects = text.filter(text.str.contains(clue)).unique()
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


def _masked_columns(frame: pl.DataFrame, apply: _Apply) -> pl.DataFrame:
    each = side_by_side(lambda c: _masked_column(c, c.name, apply), frame, rows=frame.height)
    return pl.DataFrame(each)


def _masked_column(column: pl.Series, name: str, apply: _Apply) -> pl.Series:
    dtype = column.dtype
    if column.null_count() == len(column):
        return column
    if dtype == pl.String:
        if is_secret_name(name):
            return column.clone().scatter(column.is_not_null().arg_true(), MASK)
        is_name = name in _NAMES or (name.endswith(("_id", "_ids")) and name != "record_id")
        return apply(column, masked_names if is_name else masked)
    if dtype == pl.Categorical:
        return _masked_column(column.cast(pl.String), name, apply).cast(dtype)
    if isinstance(dtype, pl.Struct):
        fields = _masked_columns(column.struct.unnest(), apply).to_struct(column.name)
        return fields.zip_with(column.is_not_null(), column)
    if isinstance(dtype, pl.Map):
        entries = column.map.entries()
        cleaned = _masked_elements(entries, partial(_masked_entries, apply=apply))
        return column if cleaned is entries else cleaned.cast(dtype)
    if isinstance(dtype, pl.List):
        return _masked_elements(column, partial(_masked_column, name=name, apply=apply))
    if isinstance(dtype, pl.Array):
        return _masked_column(column.arr.to_list(), name, apply).cast(dtype)
    return column


def _masked_elements(lists: pl.Series, masking: _Masking) -> pl.Series:
    elements = lists.explode(keep_nulls=False, empty_as_null=False)
    if (cleaned := masking(elements)) is elements or cleaned.equals(elements):
        return lists
    return lists.list.eval(pl.element().map_batches(masking, elements.dtype, is_elementwise=True))


def _masked_entries(entries: pl.Series, apply: _Apply) -> pl.Series:
    """A map's keys are names, and a value under a secret's name is masked whole."""
    keys, values = given = entries.struct.unnest().get_columns()
    values = _masked_column(values, "value", apply)
    if keys.dtype == pl.String:
        distinct = keys.unique()
        secret_names = distinct.filter(_are_secret_names(distinct))
        if values.dtype == pl.String and len(secret_names):
            is_secret = keys.is_in(secret_names.implode()) & values.is_not_null()
            # OCI's id of an application, which a rerun needs.
            is_secret &= ~((keys == "application_key") & values.str.contains(_UUID))
            values = values.clone().scatter(is_secret.arg_true(), MASK)
        if not apply(distinct, masked_names).equals(distinct):
            keys = apply(keys, masked_names)
    if keys is given[0] and values is given[1]:
        return entries
    return pl.DataFrame([keys, values]).to_struct(entries.name)
