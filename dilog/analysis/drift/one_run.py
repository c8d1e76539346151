"""One run: what was expected of it and its steps."""

from typing import Any, NamedTuple

import polars as pl

from dilog.analysis.drift.chain import with_chain
from dilog.analysis.drift.fitting import predicted
from dilog.analysis.drift.panel import MAD_TO_SD
from dilog.analysis.drift.sentences import day
from dilog.analysis.drift.series import MEASURES, gathered, is_comparable, lenders
from dilog.analysis.drift.verdicts import LEAST_SECONDS
from dilog.analysis.drift.where import BAND
from dilog.model.schema import JOB, SERIES, TIME, happened_at
from dilog.model.status import is_succeeded
from dilog.wording.words import counted, duration

FEWEST_RUNS = 3
_UNUSUAL = 3.0  # standard deviations
_LEADING = ("sentence", "step", "item", "status", "duration_s", "expected_s", "extra_s", "unusual")
_KEPT = (*SERIES, "scope", "run_id", "name", "depth", "status", "started_at", "duration_s")


class Slowdown(NamedTuple):
    """One that a run is part of: in words, and the last comparable run before it."""

    sentence: str
    before_run_id: str | None


def slowdown_at(own: pl.DataFrame, verdicts: pl.DataFrame, timezone: str) -> Slowdown | None:
    """The slowdown that the runs of one series (`own`) end in, from their drift."""
    slower = verdicts.filter(pl.col("verdict").is_in(["slower", "slow_lately"]))
    for row in slower.to_dicts():
        before = own.filter(is_comparable, happened_at < row["since"])["run_id"].last()
        sentence = (
            f"Its runs have been {row['change_pct']:,.0f}% slower since "
            f"{day(row['since'], timezone)}: before, one took {duration(row['before_s'])}."
        )
        is_first = own.filter(happened_at >= row["since"]).height == 1
        return Slowdown("" if is_first else sentence, None if before is None else str(before))
    return None


def explained(
    tree: pl.DataFrame,
    table: pl.LazyFrame,
    timezone: str,
    min_change_pct: float,
    slowdown: Slowdown | None,
) -> pl.DataFrame:
    """A run and its steps (`tree`), each against the earlier runs of its series."""
    head = tree.with_columns(at=happened_at).row(0, named=True)
    earlier = table.filter(
        *(pl.col(name).eq_missing(head[name]) for name in JOB),
        happened_at < pl.lit(head["at"], TIME),
        pl.col("root_run_id") != head["root_run_id"],
    ).join(
        tree.lazy().select(SERIES), on=SERIES, how="semi", nulls_equal=True, maintain_order="left"
    )
    rows = _with_expectation(with_chain(tree, tree.head(1)), earlier, timezone)
    expected, noise, seconds = pl.col("expected"), pl.col("noise"), pl.col("duration_s")
    off = seconds.log() - expected
    is_far = (
        (off.abs() > _UNUSUAL * noise)
        & (off.abs().exp() > 1 + min_change_pct / 100)
        & ((seconds - expected.exp()).abs() > LEAST_SECONDS)
    )
    # A run that broke off early was not fast.
    is_whole = is_succeeded & ~pl.col("is_partial") & (pl.col("steps_failed") == 0)
    did_all = rows.select(is_whole.first()).item()
    rows = rows.select(
        *_KEPT,
        expected_s=expected.exp().round(3),
        expected_low_s=(expected - BAND * noise).exp().round(3),
        expected_high_s=(expected + BAND * noise).exp().round(3),
        extra_s=(seconds - expected.exp()).round(3),
        unusual=pl.when(is_far & (off > 0))
        .then(pl.lit("slow"))
        .when(is_far & is_whole)
        .then(pl.lit("fast")),
        on_chain="on_chain",
        is_leaf="is_leaf",
        earlier_runs=pl.col("runs").fill_null(0),
        measure=pl.when(pl.col("volume").is_not_null() & pl.col("is_fitted")).then("measure"),
        declared_s="declared_s",
        is_partial="is_partial",
    )
    lasting, before = slowdown or ("", None)
    sentence = f"{_sentence(rows, did_all, is_slowed=bool(lasting))} {lasting}".strip()
    is_head = pl.int_range(pl.len()) == 0
    return rows.with_columns(
        sentence=pl.when(is_head).then(pl.lit(sentence)),
        before_run_id=pl.when(is_head).then(pl.lit(before, pl.String)),
    ).select(*_LEADING, pl.exclude(_LEADING))


def _with_expectation(rows: pl.DataFrame, earlier: pl.LazyFrame, timezone: str) -> pl.DataFrame:
    series, runs = gathered(earlier)
    # With too few runs for the model, their median will do, in a band wide enough to be honest.
    seconds, count = pl.col("duration_s").clip(0.01).log(), pl.len()
    scatter = MAD_TO_SD * (seconds - seconds.median()).abs().median()
    plain = (
        runs.group_by("series")
        .agg(usual=seconds.median(), scatter=scatter.clip(0.1) * (1 + 3 / count), count=count)
        .filter(pl.col("count") >= FEWEST_RUNS)
    )
    known = series.select(*SERIES, "series", "runs", "measure", "borrows")
    known = known.join(plain, on="series", how="left")
    own = pl.int_range(pl.len(), dtype=pl.UInt32)
    counted_at = pl.when("borrows").then(lenders(rows.lazy(), rows.select(own).to_series()))
    volume = pl.coalesce(
        pl.when(pl.col("measure") == name).then(pl.col(name).gather(counted_at.otherwise(own)))
        for name in MEASURES
    )
    rows = rows.join(known, on=SERIES, how="left", nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(volume=pl.when(is_succeeded).then(volume).cast(pl.Float64))
    further = rows.select(
        "volume",
        series=pl.col("series").cast(pl.Int64).fill_null(-1),
        at=happened_at.fill_null(happened_at.first()).dt.epoch("us").fill_null(0).cast(TIME),
    )
    model = predicted(series, runs, further, timezone).fill_nan(None)
    return rows.hstack(model).with_columns(
        is_fitted=pl.col("expected").is_not_null(),
        expected=pl.coalesce("expected", "usual"),
        noise=pl.coalesce("noise", "scatter"),
    )


def _sentence(rows: pl.DataFrame, did_all: bool, *, is_slowed: bool) -> str:
    run: dict[str, Any] = rows.row(0, named=True)
    if run["expected_s"] is None:
        noun = "earlier comparable run"
        earlier = counted(run["earlier_runs"], noun) if run["earlier_runs"] else f"no {noun}"
        declared = run["declared_s"] and f" The tool expects {duration(run['declared_s'])}."
        return f"With {earlier}, it is too soon to say what is usual.{declared or ''}"
    volume = f" for its {run['measure'].partition('_')[0]}" if run["measure"] else ""
    band = f"{duration(run['expected_low_s'])} to {duration(run['expected_high_s'])}"
    expected = f"{duration(run['expected_s'])} ({band}) was expected{volume}"
    if run["duration_s"] is None:
        return f"It has no duration yet; {expected} when it started."
    took = duration(run["duration_s"])
    if not run["unusual"]:
        usual = "As slow as the runs before it" if is_slowed else "Not unusual"
        return f"{f'{usual}: it took' if did_all else 'It ended after'} {took}, and {expected}."
    sign = 1 if run["unusual"] == "slow" else -1
    steps = rows.slice(1).filter("on_chain", "is_leaf", pl.col("extra_s") * sign > 0)
    main = steps.sort(pl.col("extra_s") * -sign).head(1).to_dicts()
    where = ""
    if main and main[0]["extra_s"] / run["extra_s"] > 0.25:
        more = f"{duration(abs(main[0]['extra_s']))} {'more' if sign > 0 else 'less'}"
        where = f" {main[0]['step']} took {more} than expected."
    return f"Unusually {run['unusual']}: it took {took}, and {expected}.{where}"
