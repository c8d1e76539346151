"""Other names for a run than its id: for when that is too long to type, or names several."""

import re

import polars as pl

_scope_name = pl.col("scope").str.strip_chars("/").replace("", None)
address = pl.format("{}@{}", "run_id", pl.coalesce(_scope_name, "system"))
"""Names one run where several jobs or tools count to the same id: `7@orders`."""

_DIGITS, _PLACES, _START = "0123456789abcdefghijklmnopqrstuv", 7, 8
_UUID = r"(?i)^[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}$"
_HINTS = ("system", "scope", "workspace", "job", "step", "item")
_id = pl.col("run_id")
_start = _id.str.head(_START).str.to_lowercase()
_ODD, _WORD, _MOST_HASHED = 0x9E3779B97F4A7C15, 8, 256


def _mixed(number: pl.Expr, turn: int) -> pl.Expr:
    """Spread the bits of a UInt64, differently for each turn. Products wrap around."""
    number = (number + turn) * pl.lit(_ODD, pl.UInt64)
    return (number ^ (number // 2**32)) * pl.lit(pow(_ODD, turn + 1, 2**64), pl.UInt64)


def _hashes(texts: pl.Series) -> pl.Series:
    """People keep short ids, and `hash` may change with the version of Polars. This does not."""
    data = (texts.str.tail(_MOST_HASHED) + " " * (_WORD - 1)).cast(pl.Binary)
    words = (
        _mixed(pl.first().bin.slice(at, _WORD).bin.reinterpret(dtype=pl.UInt64), at)
        for at in range(0, max([1, *data.bin.size().top_k(1).drop_nulls()]), _WORD)
    )
    return data.to_frame().lazy().select(pl.sum_horizontal(words)).collect().to_series()


def _hashes_of_few(texts: pl.Series) -> pl.Series:
    few = texts.unique()
    return texts.replace_strict(few, _hashes(few)).cast(pl.UInt64)


_digest = pl.sum_horizontal(
    _mixed(pl.col(name).map_batches(hashes, pl.UInt64, is_elementwise=True), turn)
    for turn, (name, hashes) in enumerate(
        (("system", _hashes_of_few), ("scope", _hashes_of_few), ("run_id", _hashes))
    )
) // (2**64 // len(_DIGITS) ** _PLACES)


def is_digest(text: str) -> list[pl.Expr]:
    """The test for the run that an id such as `x3k09c1f` stands for, if this is one."""
    found = re.fullmatch(f"x([{_DIGITS}]{{{_PLACES}}})", text.lower())
    return [_digest == int(found[1], len(_DIGITS))] if found else []


def typable(
    rows: pl.DataFrame, column: str, runs: pl.LazyFrame, longest: int | None = None
) -> pl.Series:
    """A column of run ids, each in a form that names no other of `runs`.

    That is the id or else its address, if not over `longest`; else the start of a UUID; else a
    digest. What else `rows` say of a run decides among those that share its id.
    """
    ids = rows[column].drop_nulls().unique()
    starts = ids.filter(ids.str.contains(_UUID)).str.head(_START).str.to_lowercase()
    is_near = _id.is_in(ids.implode())
    if longest and len(starts):
        is_near |= _start.is_in(starts.implode())
    near = runs.filter(is_near).select(*_HINTS, "run_id", "depth").collect()
    # As in `with_id`, the outermost of several runs is the one meant.
    forms = near.with_columns(
        whole=pl.when(pl.col("depth").rank("max").over(_id) == 1).then(_id).otherwise(address),
        start=pl.when(
            _id.str.contains(_UUID),
            pl.col("depth").rank("max").over(_start) == 1,
            (_id.str.len_chars() > _START).all().over(_start),
        ).then(_start),
    ).filter(_id.is_in(ids.implode()))
    if longest:
        forms = _shortened(forms, runs, longest)
    hints = [name for name in _HINTS if name in rows]
    likeness = pl.sum_horizontal(0, *(pl.col(n).eq_missing(pl.col(f"{n}_right")) for n in hints))
    wanted = rows.select(*(pl.col(name).cast(pl.String) for name in hints), run_id=pl.col(column))
    chosen = (
        wanted.with_row_index()
        .join(forms, on="run_id", how="left")
        .filter(likeness == likeness.max().over("index") if hints else True)
        .group_by("index")
        .agg(pl.coalesce(pl.when(pl.len() == 1).then(pl.col("whole").first()), _id.first()))
    )
    return chosen.sort("index")["whole"].alias(column)


def _shortened(forms: pl.DataFrame, runs: pl.LazyFrame, longest: int) -> pl.DataFrame:
    fitting = pl.when(pl.col("whole").str.len_chars() <= longest).then("whole")
    forms = forms.with_columns(short=pl.coalesce(fitting, "start"), digest=_digest)
    needed = forms.filter(pl.col("short").is_null())["digest"]
    if len(needed):
        alike = runs.select(digest=_digest).filter(pl.col("digest").is_in(needed.implode()))
        needed = alike.collect().filter(pl.col("digest").is_unique())["digest"]
    base = len(_DIGITS)
    digits = (
        pl.lit(_DIGITS).str.slice((pl.col("digest") // base**place % base).cast(pl.Int64), 1)
        for place in reversed(range(_PLACES))
    )
    digest = pl.when(pl.col("digest").is_in(needed.implode())).then(
        pl.concat_str(pl.lit("x"), *digits)
    )
    return forms.with_columns(whole=pl.coalesce("short", digest, "whole"))
