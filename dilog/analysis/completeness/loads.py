"""Every load beside what is usual for it: its volume, the rows it lost and its null values."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from dilog.analysis.cadence.clocks import DAY, HOUR, MINUTE
from dilog.analysis.cadence.times_of_day import begins
from dilog.analysis.findings.thresholds import Thresholds
from dilog.analysis.outcomes import series_key
from dilog.analysis.timeliness.roster import place
from dilog.model.schema import SERIES, happened_at
from dilog.model.status import is_succeeded

VERDICTS = ("empty load", "low volume", "rows lost", "null values", "complete")
EMPTY, LOW, ROWS_LOST, NULLS, COMPLETE = VERDICTS
ABOUT = (*SERIES, "target", "run_id", "root_run_id", "environment", "application")
COUNTS = (
    *("rows_read", "rows_written", "rows_rejected"),
    *("null_values", "transformed_values", "total_values"),
)

_WEEKS, _SAME_TIME, _EARLIER, _FEWEST = 4, 100 * MINUTE, 28, 7
_FEWEST_ROWS, _SIGMAS, _LEAST_RISE = 10, 5, 0.05
_HABIT_TIMES, _HABIT_RATE = 3, 0.04
_rows, _usual, _t = pl.col("rows"), pl.col("usual_rows"), pl.col("t")
_read, _written, _rejected = (pl.col(name) for name in COUNTS[:3])


def loads(table: pl.LazyFrame) -> pl.DataFrame:
    """The successful runs that report rows, oldest first. A row is counted at one level only.

    That is the deepest, unless it names no target and the level above does.
    """
    has_target, run, parent = pl.col("target").is_not_null(), pl.col("run"), pl.col("parent")
    family = pl.col("root_run_id").hash() ^ pl.col("scope").hash()
    counted = (
        table.filter(pl.coalesce(_written, _read, _rejected).is_not_null(), ~pl.col("is_debug"))
        .select(
            *ABOUT,
            *COUNTS,
            "is_leaf",
            is_good=is_succeeded & happened_at.is_not_null(),
            is_copy=pl.col("kind").eq_missing("copy"),
            loaded_at=happened_at,
            key=series_key,
            run=pl.col("run_id").hash(1) ^ family,
            parent=pl.col("parent_run_id").hash(1) ^ family,
        )
        .collect()
    )

    def among(values: pl.Expr, test: pl.Expr) -> pl.Series:
        return counted.select(values.filter(test)).to_series().implode()

    is_parent = ~pl.col("is_leaf")
    speakers = is_parent & has_target & ~run.is_in(among(parent, has_target))
    is_deepest = ~is_parent | ~run.is_in(among(parent, pl.lit(True)))
    return counted.filter(
        "is_good", (is_deepest & ~parent.is_in(among(run, speakers))) | speakers
    ).drop("is_good", "is_leaf", "run", "parent")


def judged(found: pl.DataFrame, limits: Thresholds) -> pl.DataFrame:
    """The loads in order of series `id` and time, with a `verdict` and their `row` in `found`."""
    order = (
        found.select("key", row=pl.int_range(pl.len()))
        .group_by("key")
        .agg("row")
        .select("row", id=pl.int_range(pl.len()))
        .explode("row", empty_as_null=False)
        .with_columns(pl.col("id").set_sorted())
    )
    lost = pl.max_horizontal(_rejected, _read - _written).clip(0)
    seen = pl.max_horizontal(_read, _written.fill_null(0) + _rejected.fill_null(0))
    figures = found.select(
        "is_copy",
        t=pl.col("loaded_at").dt.epoch("s").clip(0),
        # A merge may write nothing of a full delivery, so rows that were read count too.
        rows=pl.max_horizontal(_read, _written).cast(pl.Float64),
        rejected_rate=pl.when(seen > 0).then(_rejected.fill_null(0) / seen),
        lost_rate=pl.when(seen > 0).then(lost / seen),
        null_rate=pl.when(pl.col("total_values") > 0).then(
            pl.col("null_values") / pl.col("total_values")
        ),
    )
    rows = _with_usual_volume(order.hstack(figures[order["row"]]))
    is_short = _is_short(rows, limits.low_volume)
    # A copy should lose nothing. A data flow may filter, so only its own past can tell.
    of_copy = pl.when("is_copy").then(0.0)
    loses = _rose(rows, "rejected_rate", limits.max_rejected, pl.lit(0.0)) | _rose(
        rows, "lost_rate", max(limits.max_rejected, _LEAST_RISE), of_copy
    )
    tests = {
        EMPTY: pl.lit(is_short) & (_rows == 0),
        LOW: pl.lit(is_short),
        ROWS_LOST: pl.lit(loses),
        NULLS: pl.lit(_rose(rows, "null_rate", _LEAST_RISE, pl.lit(None))),
        COMPLETE: pl.lit(True),
    }
    kind = pl.Enum(VERDICTS)
    return rows.with_columns(
        verdict=pl.coalesce(pl.when(test).then(pl.lit(name, kind)) for name, test in tests.items())
    )


def _with_usual_volume(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `usual_rows`, the median at this time of the week, and `least`, the lowest it may be.

    Where earlier weeks have no load at this time, the usual is that of the loads just before,
    and the least is the lowest so far.
    """
    pause = pl.when(~begins("id")).then(_t.diff())
    rows = rows.with_columns(pause=pause, number=pl.int_range(pl.len()))
    recent = pl.col("pause").tail(60)
    pauses = rows.group_by("id").agg(
        gap=recent.median(),
        unevenness=recent.quantile(0.75) - recent.quantile(0.25),
        first=pl.col("number").first(),
    )
    rows = rows.join(pauses, on="id", maintain_order="left").with_columns(
        # A run by hand soon after another finds little that is new.
        is_extra=(pl.col("pause") < pl.col("gap") / 2).fill_null(False)
    )
    # Among frequent loads, a change of clocks moves the edge of the night to a neighbour.
    calm = pl.when(pl.col("gap") < 8 * HOUR).then(
        pl.min_horizontal(
            _rows, *(pl.when(pl.col("id").diff(n) == 0).then(_rows.shift(n)) for n in (1, -1))
        )
    )
    weeks = _weeks_before(rows)
    same_time = _median(rows["rows"], weeks)
    calmest = _median(rows.select(calm.otherwise(_rows)).to_series(), weeks)
    return _with_stand_ins(rows.with_columns(usual_rows=same_time, least=calmest))


def _with_stand_ins(rows: pl.DataFrame) -> pl.DataFrame:
    number, first, gap = pl.col("number"), pl.col("first"), pl.col("gap")
    lacking = rows.select("number").filter(
        rows.select(_usual.is_null() & (number - first >= _FEWEST)).to_series()
    )
    earlier = lacking.select(
        pl.lit(rows["rows"]).gather(number - n).alias(str(n)) for n in range(1, _FEWEST + 1)
    )
    usual = earlier.select(pl.concat_list(pl.all()).list.median()).to_series()
    age = _t - pl.lit(rows["t"]).gather(first)
    # The week is no guide to a load that is rare or comes at any time.
    is_loose = (gap > 4 * DAY) | (pl.col("unevenness") > 1.05 * gap)
    lowest = pl.when(number > first).then(_rows.cum_min().over("id").shift())
    return rows.with_columns(
        usual_rows=rows["usual_rows"].clone().scatter(lacking["number"], usual),
        least=pl.when(_usual.is_null() | is_loose).then(lowest).otherwise("least"),
        # A dip may be the first weekend, or a run by hand at a quiet time.
        is_untried=(age < 6.5 * DAY) | (_usual.is_null() & ~is_loose & (age > 21 * DAY)),
    ).with_columns(least=pl.when(_usual.is_not_null()).then("least"))


def _weeks_before(rows: pl.DataFrame) -> list[pl.Series]:
    """For each of the last weeks, the position of the series' load at about the same time."""
    places = rows.select(place("t")).to_series().to_numpy()

    def twins(week: int) -> pl.Series:
        wanted = places - week * 7 * DAY
        after = np.searchsorted(places, wanted)
        nearest = after - ((after > 0) & (wanted - places[after - 1] < places[after] - wanted))
        is_far = np.abs(places[nearest] - wanted) > _SAME_TIME
        return pl.Series(nearest).set(pl.Series(is_far), None)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(twins, range(1, _WEEKS + 1)))


def _median(values: pl.Series, weeks: list[pl.Series]) -> pl.Series:
    """The median of three or four values, and the lower of two."""
    twins = pl.DataFrame({str(n): values.gather(week) for n, week in enumerate(weeks)})
    count = pl.sum_horizontal(pl.all().is_not_null())
    low, high = pl.min_horizontal(pl.all()), pl.max_horizontal(pl.all())
    middle = (pl.sum_horizontal(pl.all()) - low - high) / (count.cast(pl.Float64) - 2)
    return twins.select(pl.when(count > 2).then(middle).when(count == 2).then(low)).to_series()


def _is_short(rows: pl.DataFrame, low_volume: float) -> pl.Series:
    """Far below the usual volume, and far outside the series' own scatter."""
    least = pl.col("least")
    rows = rows.select(
        "id",
        "rows",
        "least",
        "is_extra",
        "is_untried",
        off=pl.when(_usual >= _FEWEST_ROWS).then(((_rows + 1) / (_usual + 1)).log().abs()),
    )
    is_dip = ((_rows < low_volume * least) | (_rows == 0)) & (least >= _FEWEST_ROWS)
    rows = rows.with_columns(is_dip=(is_dip & ~pl.col("is_extra")).fill_null(False))
    # The dip that is going on now must not widen the scatter that it is judged by.
    scattered = pl.col("off").filter(~pl.col("is_dip").cum_min(reverse=True))
    scatter = (
        rows.filter(pl.col("id").is_in(rows.filter("is_dip")["id"].unique().implode()))
        .group_by("id")
        .agg(
            sigma=1.48 * scattered.median().fill_null(0),
            caution=1 + 5 / scattered.count().clip(1),
        )
    )
    is_far = pl.col("off") > _SIGMAS * pl.col("sigma") * pl.col("caution")
    is_clear = pl.when("is_untried").then(_rows <= least / 100).otherwise(is_far | (_rows == 0))
    rows = rows.join(scatter, on="id", how="left", maintain_order="left")
    return _unless_habit(rows.with_columns(is_odd=pl.col("is_dip") & is_clear), pl.col("is_dip"))


def _rose(rows: pl.DataFrame, rate: str, least_rise: float, at_first: pl.Expr) -> pl.Series:
    """Whether a share is far above those before it. `at_first` is the norm for a lone load."""
    share, odd = pl.col(rate), pl.repeat(False, rows.height, eager=True)
    suspects = rows.filter(share > least_rise)["id"].unique()
    rows = rows.select("id", "number", "is_copy", "rows", rate).filter(
        pl.col("id").is_in(suspects.implode())
    )
    high = share.shift().rolling_quantile(0.75, "higher", _EARLIER, min_samples=1).over("id")
    norm = pl.col("norm")
    rows = rows.with_columns(
        norm=pl.coalesce(high, pl.when(pl.len().over("id") == 1).then(at_first))
    )
    # Few earlier loads, or few rows, leave more to chance.
    caution = 1 + 2 / pl.int_range(1, pl.len() + 1).over("id")
    chance = (3 * (norm * _rows).sqrt() + 3) / _rows
    margin = pl.max_horizontal(pl.min_horizontal(2 * norm * caution, (1 - norm) / 2), chance)
    rows = rows.with_columns(is_odd=share > norm + margin.clip(least_rise))
    return odd.scatter(rows["number"], _unless_habit(rows, pl.col("is_odd")))


def _unless_habit(rows: pl.DataFrame, is_spell: pl.Expr) -> pl.Series:
    """`is_odd`, except in a series that has such spells every now and then."""
    is_spell = is_spell.fill_null(False)
    spells = pl.col("begins").sum()
    habits = (
        rows.select("id", begins=is_spell & (begins("id") | ~is_spell.shift()))
        .group_by("id")
        .agg(is_habit=(spells > _HABIT_TIMES) & (spells > _HABIT_RATE * pl.len()))
        .filter("is_habit")
    )
    is_odd = pl.col("is_odd").fill_null(False) & ~pl.col("id").is_in(habits["id"].implode())
    return rows.select(is_odd).to_series()
