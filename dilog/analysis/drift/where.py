"""One series in detail: its runs against the model, where the time went and what else changed."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl

from dilog.analysis.drift.chain import with_chain
from dilog.analysis.drift.ranking import Drift
from dilog.model.schema import SERIES, total

BAND = 2.0  # standard deviations: 19 runs in 20
BETWEEN, RETRIES = "between steps", "retries and their waits"
_PHASES = {"queue_s": "queue", "first_byte_s": "first byte", "transfer_s": "transfer"}
_SETTINGS = ("runtime", "parallelism", "trigger", "source", "target")
_WINDOW, _GRADUAL_WINDOW, _SPIKE, _MOSTLY = 30, 10, 3.5, 0.8


@dataclass(frozen=True)
class Subject:
    """A row of the drift table, with its job's runs (`family`) and the analysis of those."""

    verdict: dict[str, Any]
    family: pl.DataFrame
    drift: Drift

    @cached_property
    def runs(self) -> pl.DataFrame:
        """The series' comparable runs, oldest first, with what was expected of each."""
        is_own = (pl.col(name).eq_missing(self.verdict[name]) for name in SERIES)
        number = self.drift.verdicts.filter(is_own)["series"][0]
        own = self.drift.runs.filter(series=number).fill_nan(None)
        expected, noise = pl.col("expected").cast(pl.Float64), pl.col("noise")
        since: datetime | None = self.verdict["since"]
        is_far = (pl.col("duration_s").log() - expected).abs() > _SPIKE * noise
        if self.verdict["verdict"] == "slow_lately":
            # The fit may already follow the slow runs, but they are judged by the level before.
            is_before, before = pl.col("at") < since, pl.lit(self.verdict["before_s"]).log()
            expected, is_far = (
                pl.when(is_before).then(expected).otherwise(before),
                is_far & is_before,
            )
        return own.hstack(self.family.select(*SERIES, "scope", "run_id")[own["row"]]).select(
            *(*SERIES, "scope", "run_id"),
            started_at="at",
            duration_s="duration_s",
            expected_s=expected.exp(),
            expected_low_s=(expected - BAND * noise).exp(),
            expected_high_s=(expected + BAND * noise).exp(),
            without_drift_s=(expected - pl.col("drift")).exp(),
            volume=pl.when(self.verdict["measure"] is not None).then("volume"),
            measure=pl.lit(self.verdict["measure"], pl.String),
            period=pl.when(pl.col("at") < since).then(pl.lit("before")).otherwise(pl.lit("after"))
            if since
            else pl.lit(None, pl.String),
            is_spike=is_far.fill_null(False),
        )

    @cached_property
    def _compared(self) -> pl.DataFrame:
        """The last runs before the change and the latest ones, each with all its steps."""
        count = _WINDOW if self.verdict["shape"] == "sudden" else _GRADUAL_WINDOW
        usual = self.runs.drop_nulls("period").filter(~pl.col("is_spike"))
        heads = pl.concat([usual.filter(period=name).tail(count) for name in ("before", "after")])
        heads = heads.select("scope", "run_id", "period", heads=pl.len().over("period"))
        family = self.family.with_row_index("row")
        roots = family.join(heads, on=["scope", "run_id"], how="semi")["root_run_id"]
        family = family.filter(pl.col("root_run_id").is_in(roots.implode())).join(
            self.drift.runs.select("row", "load"), on="row", how="left", maintain_order="left"
        )
        return with_chain(family, heads).join(
            heads.rename({"run_id": "head"}), on=["scope", "head"]
        )

    def split(self) -> pl.DataFrame:
        """The seconds that each step and phase adds to a run, the most first.

        Only time on the chain that sets a run's length counts, so parallel steps do not count
        twice. Unless volume is the verdict, each step is first scaled to today's volume.
        """
        load = pl.col("load").fill_nan(None).fill_null(0) * (self.verdict["verdict"] != "more_data")
        seconds = _seconds(self._compared.with_columns(scale=(-load).exp()))

        def mean_in(period: str) -> pl.Expr:
            return (pl.col("seconds") / pl.col("heads")).filter(period=period).sum().round(3)

        added = pl.col("added_s")
        direction = -1 if self.verdict["verdict"] == "faster" else 1
        return (
            seconds.group_by("step", "item", "phase")
            .agg(before_s=mean_in("before"), after_s=mean_in("after"))
            .filter(pl.max_horizontal("before_s", "after_s") >= 0.05)
            .with_columns(added_s=(pl.col("after_s") - pl.col("before_s")).round(3))
            .with_columns(
                share_rate=(added * direction).clip(0) / (added * direction).clip(0).sum()
            )
            .fill_nan(None)
            .sort(-direction * added, "step", "item", "phase")
        )

    def changes(self) -> pl.DataFrame:
        """Parameters, attributes and settings that held one value before and hold another now."""
        runs = self._compared.filter("last_attempt")
        place = ("step", "item")
        kept = (*place, "depth", "period", "run_id")
        values = settings_of(runs, *kept)
        runs_in = runs.group_by(*place, "period").agg(runs=pl.len(), depth=pl.col("depth").min())
        # A setting that a run lacks is a value too.
        grid = (
            values.select(*place, "setting")
            .unique()
            .join(runs.select(*place, "period", "run_id"), on=place, nulls_equal=True)
        )
        held = (
            grid.join(
                values.select("run_id", "setting", "value"), on=["run_id", "setting"], how="left"
            )
            .group_by(*place, "period", "setting", pl.col("value").fill_null("(not set)"))
            .len()
            .join(runs_in, on=[*place, "period"], nulls_equal=True)
            .filter(pl.col("len") >= _MOSTLY * pl.col("runs"), pl.col("runs") >= 2)
        )
        before, after = (
            held.filter(period=name).select(*place, "depth", "setting", pl.col("value").alias(name))
            for name in ("before", "after")
        )
        return (
            before.join(after, on=[*place, "setting"], nulls_equal=True)
            .filter(pl.col("before") != pl.col("after"))
            .sort("depth", *place, "setting")
            .unique(["setting", "before", "after"], keep="first", maintain_order=True)
            .select(*place, "setting", "before", "after")
        )


def settings_of(runs: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """A row for each parameter, attribute and setting that a run has: `setting` and `value`."""
    settings = runs.select(*kept, pl.col(_SETTINGS).cast(pl.String)).unpivot(
        index=kept, variable_name="setting"
    )
    entries = (_entries(runs, kind, kept) for kind in ("parameter", "attribute"))
    return pl.concat([*entries, settings]).drop_nulls("value")


def _entries(runs: pl.DataFrame, kind: str, kept: tuple[str, ...]) -> pl.DataFrame:
    entries = runs.select(*kept, entry=pl.col(f"{kind}s").map.entries()).explode("entry")
    key, value = (pl.col("entry").struct.field(name) for name in ("key", "value"))
    return entries.select(*kept, setting=f"{kind} " + key, value=value).drop_nulls("value")


def _seconds(runs: pl.DataFrame) -> pl.DataFrame:
    """The length of each head, cut into pieces: `step`, `item`, `phase` and `seconds`."""
    kept = ("step", "item", "period", "heads")
    duration, is_step = pl.col("duration_s"), pl.col("head") != pl.col("run_id")
    # A copy or data flow queues for its runtime after it has started. Other steps queue before.
    queues_inside = (
        ~is_step | pl.col("runtime").is_not_null() | pl.col("transfer_s").is_not_null()
    ) & ((pl.col("queue_s") <= duration).all().over("step", "item"))
    chain = runs.filter("on_chain").with_columns(
        queue_s=pl.when(queues_inside).then("queue_s"),
        queued_s=pl.when(is_step & ~queues_inside & (pl.col("attempt") == 1)).then("queue_s"),
        retry_s=pl.when(is_step & (pl.col("attempt") > 1)).then("waited_s"),
    )
    below = (
        chain.filter(is_step)
        .group_by("scope", run_id="parent_run_id")
        .agg(below_s=total(duration) + pl.col("retry_s").sum() + pl.col("queued_s").sum())
    )
    is_whole, is_replaced = pl.col("below_s").is_null(), is_step & ~pl.col("last_attempt")
    own = pl.when(is_whole & ~is_replaced)
    phases = {phase: own.then(pl.col(name).clip(0, duration)) for name, phase in _PHASES.items()}
    # Volume stretches the transfer, or else what is left: never the queue.
    to_today = duration * (pl.col("scale") - 1)
    rest = duration - pl.sum_horizontal(*phases.values())
    pieces = {
        **phases,
        "queue": pl.coalesce(phases["queue"], "queued_s"),
        "transfer": phases["transfer"] + to_today,
        "other": own.then(rest + to_today * pl.col("transfer_s").is_null()),
        RETRIES: pl.sum_horizontal("retry_s", duration * (is_whole & is_replaced)),
        BETWEEN: duration - pl.col("below_s"),
    }
    is_phased = pl.col("phase").is_in(["first byte", "transfer"]).any().over("step", "item")
    return (
        chain.join(below, on=["scope", "run_id"], how="left")
        .select(*kept, **pieces)
        .unpivot(index=kept, variable_name="phase", value_name="seconds")
        .drop_nulls("seconds")
        .with_columns(phase=pl.when(is_phased | (pl.col("phase") != "other")).then("phase"))
    )
