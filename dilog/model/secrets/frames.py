"""Finds all the text in frames, at any depth, and masks each column as a name or as free text."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from dilog.model.schema import JOB, KEY, LINKS
from dilog.model.secrets.texts import (
    Masking,
    are_secret_names,
    is_secret_name,
    masked,
    masked_names,
)
from dilog.model.secrets.words import MASK
from dilog.model.threads import WORTH_THREADS, side_by_side

# Columns that tell one run, job or file from another. All others are free text.
_NAMES = {
    *(*KEY, *JOB, *LINKS, "name", "step", "failed_step", "application", "kind", "rerun_of"),
    *("default_name", "parent_name", "of_job", "task_key", "part", "place", "shape", "under"),
    *("file", "url", "options", "version"),
}

_SAMPLE = 1000
_UUID = r"^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"

_Apply = Callable[[pl.Series, Masking], pl.Series]


def without_secrets(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with all its text masked, also inside lists, structs and maps."""
    return all_without_secrets([frame])[0]


def all_without_secrets(frames: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """The same, of several. Each search has to warm up, so all their text is searched together."""
    texts: dict[Masking, list[pl.Series]] = defaultdict(list)

    def note(text: pl.Series, masking: Masking) -> pl.Series:
        if text.count():
            texts[masking].append(_without_most_repeats(text))
        return text

    def replace(text: pl.Series, masking: Masking) -> pl.Series:
        return text.replace(*changes[masking]) if masking in changes else text

    frames = [_masked_columns(frame, note) for frame in frames]
    found = {masking: _changes(pl.concat(some), masking) for masking, some in texts.items()}
    changes = {masking: pairs.get_columns() for masking, pairs in found.items() if pairs.height}
    return [_masked_columns(frame, replace) for frame in frames] if changes else frames


def _without_most_repeats(text: pl.Series) -> pl.Series:
    if len(text) <= _SAMPLE:
        return text
    text = text.drop_nulls()
    text = text.filter(text.ne_missing(text.shift()))  # most columns repeat the row above
    return text.unique() if text.head(_SAMPLE).n_unique() < _SAMPLE / 2 else text


def _changes(text: pl.Series, masking: Masking) -> pl.DataFrame:
    """Each text that masking changes, and what it becomes."""

    def of_part(part: pl.DataFrame) -> pl.DataFrame:
        pairs = part.with_columns(after=masking(part["before"]))
        return pairs.filter(pl.col("before") != pl.col("after"))

    parts = text.to_frame("before").iter_slices(WORTH_THREADS)
    return pl.concat(side_by_side(of_part, parts, rows=len(text))).unique()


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


def _masked_elements(lists: pl.Series, masking: Masking) -> pl.Series:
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
        secret_names = distinct.filter(are_secret_names(distinct))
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
