"""The fold: any set of observations becomes one row per run."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from dilog.model.schema import KEY, MAPS, ORIGIN, RANK, TEXT_MAP

_EARLIEST_US = -(2**55)  # about the year 828
_RUNS_PER_SLICE = 10_000
_value = pl.col("value")
_MERGED = {
    "first_log_at": _value.min(),
    "last_log_at": _value.max(),
    "observed_at": _value.max(),
    "mention": _value.all(),
}


def fold(observations: pl.DataFrame) -> tuple[pl.DataFrame, Callable[..., list[pl.Series]]]:
    """Give each field its highest-ranking value: final, then exact, then late, then the greatest.

    The result depends only on the set of observations, not on their order or repetition. Columns
    that no observation has stay absent. The maps, which take as long as all the rest, come from the
    returned function, so that the caller can go on meanwhile. Given row numbers, it merges
    only the maps of those runs.
    """
    keys = observations[list(KEY)]  # `select` would first copy every column into one chunk
    # Runs are numbered from 0, so that each field can be folded by itself and put in its place.
    is_first, run = distinct(keys[[c.name for c in keys if c.name == "run_id" or varies(c)]])
    runs = keys.filter(is_first)
    ranks = observations[[name for name in (*RANK, "precedence") if name in observations]]
    rank = ranks.select(_rank()).to_series().rechunk()

    def known(name: str, *others: str) -> pl.DataFrame:
        is_known = observations[name].is_not_null()
        beside = {other: observations[other].filter(is_known) for other in others}
        value = observations[name].drop_nulls()
        return pl.DataFrame(
            {"run": run.filter(is_known), "rank": rank.filter(is_known), "value": value} | beside
        )

    def folded(name: str, only: pl.Series | None = None) -> pl.Series:
        if name in MAPS:
            maps = known(name)  # in slices, since all entries at once would need much memory
            maps = maps if only is None else maps.filter(maps["run"].is_in(only.implode()))
            if maps.is_empty():
                return pl.repeat(None, runs.height, dtype=TEXT_MAP, eager=True).alias(name)
            part = maps["run"] // _RUNS_PER_SLICE
            with ThreadPoolExecutor(2) as pool:
                slices = pool.map(lambda n: _merged_map(maps.filter(part == n)), part.unique())
                values = pl.concat(slices)
        elif name == "error_hint":
            values = _first_hints(known(name, "observed_at"))
        elif name == "datasets":
            values = _united(known(name))
        elif name in _MERGED:
            values = known(name).group_by("run").agg(_MERGED[name])
        else:  # the tool's word for a status must stay with that status
            values = _highest(known(name, *(["status"] if name == "source_status" else [])))
        places = pl.repeat(None, runs.height, dtype=pl.UInt32, eager=True)
        places.scatter(values["run"], pl.int_range(values.height, dtype=pl.UInt32, eager=True))
        # Gathering maps from many chunks takes several times as long as joining these first.
        return values["value"].rechunk().gather(places).alias(name)

    unfolded = (*KEY, *ORIGIN, "final", "exactness", "precedence", "chunk")
    fields = [c.name for c in observations if c.count() and c.name not in unfolded]
    with ThreadPoolExecutor(2) as pool:
        columns = list(pool.map(folded, [name for name in fields if name not in MAPS]))
    maps = [name for name in fields if name in MAPS]
    observations = observations[maps]
    runs = runs.hstack(columns).rename({"observed_at": "last_seen_at"}, strict=False)
    return runs, lambda only=None: [folded(name, only) for name in maps]


def varies(column: pl.Series) -> bool:
    """Whether it has more than one value. One that has not can be left out of a key."""
    return not column.eq_missing(column[0]).all()


def distinct(rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """For each row, whether it is the first of its kind, and the number of its kind from 0."""
    firsts = rows.with_row_index("row").select(pl.col("row").min().over(rows.columns)).to_series()
    is_first = firsts == pl.int_range(len(firsts), eager=True)
    return is_first, (is_first.cum_sum() - 1).gather(firsts)


def _rank() -> pl.Expr:
    """The three ranks as one integer. A `precedence` takes the place of the time."""
    moment = pl.col("observed_at").dt.epoch("us").clip(_EARLIEST_US, 2**57) - _EARLIEST_US
    standing = pl.col("final").cast(pl.Int64) * 16 + pl.col("exactness")
    return standing * 2**58 + pl.coalesce(pl.col("^precedence$"), moment, 0)


def _highest(values: pl.DataFrame) -> pl.DataFrame:
    """Per run, the value of the highest rank; of several, the greatest."""
    run, rank = values["run"].to_numpy(), values["rank"].to_numpy()
    highest = np.zeros(run.max() + 1, np.int64)
    np.maximum.at(highest, run, rank)
    is_top = rank == highest[run]
    is_tied = np.bincount(run[is_top], minlength=len(highest))[run] > 1
    if not (is_top & is_tied).any():
        return values.filter(is_top)
    ties = values.filter(is_top & is_tied).sort(*values.columns[3:], "value")
    return pl.concat([values.filter(is_top & ~is_tied), ties.unique("run", keep="last")])


def _merged_map(maps: pl.DataFrame) -> pl.DataFrame:
    """Per run and key, the highest-ranking value. Keys are sorted, so equal maps compare equal."""
    lists = maps["value"].map.entries()
    entries = lists.explode().struct.unnest()
    row = np.repeat(np.arange(maps.height, dtype=np.uint32), lists.list.len())
    # Sorting one integer is several times faster than sorting by run and text.
    alphabet = pl.Enum(entries["key"].unique().sort())
    letter = entries["key"].cast(alphabet).to_physical()
    order = pl.DataFrame({"place": maps["run"].gather(row).cast(pl.Int64) * 2**31 + letter})
    order = order.with_row_index("entry").sort("place")
    is_last = pl.col("place").ne_missing(pl.col("place").shift(-1))
    if not order.select(is_last.all()).item():
        value = entries["value"].gather(order["entry"])
        rank = maps["rank"].gather(row).gather(order["entry"])
        order = order.with_columns(value=value, rank=rank)
        order = order.sort("place", _value.is_not_null(), "rank", "value").filter(is_last)
    merged = pl.DataFrame(
        {
            "run": (order["place"] // 2**31).cast(pl.UInt32).set_sorted(),
            "value": entries.to_struct().gather(order["entry"]),
        }
    )
    return merged.group_by("run").agg("value").cast({"value": TEXT_MAP})


def _united(lists: pl.DataFrame) -> pl.DataFrame:
    """Per run, all that any of its lists holds, in order."""
    entries = lists.select("run", "value").explode("value", empty_as_null=False).unique()
    return entries.sort("run", "value").group_by("run").agg("value")


def _first_hints(hints: pl.DataFrame) -> pl.DataFrame:
    """The first few error lines: the cause is among them, and the rest are its consequences."""
    first_few = _value.unique(maintain_order=True).head(5).str.join("\n")
    return hints.sort("observed_at", "value").group_by("run").agg(first_few)
