"""Between frames and panels: fit every series that is long enough."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from dilog.analysis.drift.calendars import Calendar
from dilog.analysis.drift.model import Panel, fit
from dilog.analysis.drift.panel import REAL, Floats, Whole, aligned, blocks, mean, median, pick
from dilog.analysis.drift.series import MIN_RUNS, calendar_of
from dilog.analysis.drift.verdicts import Columns, judge

LEAST_SECONDS = 1.0
_RATE_RUNS = 60
_DAY_US = 86_400e6


def fitted(
    lengths: Whole, runs: pl.DataFrame, timezone: str, min_change_pct: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The figures of `verdicts.judge` by `series`, and for each of `runs` (NaN if not fitted).

    Places in a series come back as row numbers of `runs`.
    """
    flat: Columns = {
        column.name: column.to_numpy()
        for column in (
            *runs.select("duration_s", "volume", pl.col("at").dt.epoch("us")),
            *calendar_of(runs["at"], timezone),
        )
    }
    ends, enough = np.cumsum(lengths), np.flatnonzero(lengths >= MIN_RUNS)
    of_runs = {name: np.full(runs.height, np.nan, REAL) for name in ("expected", "noise", "drift")}

    def fit_block(block: Whole) -> pl.DataFrame:
        numbers = enough[block]
        place, real = aligned(lengths[numbers])
        cells = place + (ends - lengths)[numbers, None]
        figures, by_run = _judged({n: v[cells] for n, v in flat.items()}, real, min_change_pct)
        for name, values in by_run.items():
            of_runs[name][cells[real]] = values[real]
        for name in ("since", "again", "spell_end"):
            column = np.clip(figures[name], 0, real.shape[1] - 1)
            figures[name] = np.where(figures[name] < 0, -1, pick(cells, column))
        return pl.DataFrame({"series": numbers.astype(np.uint32), **figures})

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        parts = list(pool.map(fit_block, blocks(lengths[enough])))
    return pl.concat(parts or [_no_figures()], how="vertical_relaxed"), pl.DataFrame(of_runs)


def _judged(cells: Columns, real: np.ndarray, min_change_pct: float) -> tuple[Columns, Columns]:
    seconds = cells["duration_s"]
    # Some tools log whole seconds, and then a step of 1 or 2 seconds says little.
    tick = np.where((seconds == np.round(seconds)).all(1), 1, 0.01)
    log_duration = np.log(np.maximum(seconds, tick[:, None] / 2)).astype(REAL)
    typical = median(log_duration, real)
    volume = cells["volume"].astype(REAL)
    usual_volume = median(volume, real)
    usual_volume = np.where(usual_volume > 0, usual_volume, mean(volume, real))
    panel = Panel(
        log_duration - typical[:, None],
        volume / usual_volume[:, None],
        Calendar.of(real, cells["day"], (cells["hour"], cells["weekday"], cells["month_edge"])),
        np.clip(0.4 * tick / np.exp(typical), 0.005, 0.5).astype(REAL),
    )
    per_day = _runs_per_day(cells["at"], real.sum(1))
    least = np.log1p(np.maximum(min_change_pct / 100, LEAST_SECONDS / np.exp(typical)))
    figures, by_run = judge(panel, fit(panel), least, per_day)
    for name in ("before", "after"):
        figures[name] = figures[name] + typical
    by_run["expected"] = by_run["expected"] + typical[:, None]
    return {**figures, "runs_per_day": per_day, "least": least}, by_run


def _runs_per_day(at: Whole, lengths: Whole) -> Floats:
    """Over the last four weeks, or the last `_RATE_RUNS` runs if they took longer."""
    is_real = np.arange(at.shape[1]) >= (at.shape[1] - lengths)[:, None]
    lately = (is_real & (at >= at[:, -1:] - 28 * _DAY_US)).sum(1)
    gaps = np.minimum(np.maximum(lately, _RATE_RUNS), lengths) - 1
    days: Floats = (at[:, -1] - pick(at, at.shape[1] - 1 - gaps)) / _DAY_US
    return gaps / np.maximum(days, 1)


def _no_figures() -> pl.DataFrame:
    whole = ("direction", "since", "again", "spell_end", "unsettled_runs", "part", "effects")
    numbers = ("change", "margin", "before", "after", "volume_change", "unsettled_rise")
    return pl.DataFrame(
        schema={
            "series": pl.UInt32(),
            **dict.fromkeys(whole, pl.Int64()),
            **dict.fromkeys(("grew", "is_sudden", "entangled"), pl.Boolean()),
            **dict.fromkeys((*numbers, "fixed_share", "runs_per_day", "least"), pl.Float64()),
        }
    )
