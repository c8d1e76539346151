"""When each target table was last loaded, and whether it should have been since."""

from datetime import datetime

import polars as pl

from dilog.analysis.runs.keys import among, job_key, key_of, place
from dilog.analysis.timeliness import Timeliness
from dilog.analysis.timeliness.cadence.clocks import instant
from dilog.analysis.timeliness.declared import holidays_of
from dilog.analysis.timeliness.expected import CANNOT_TELL, MISSED, OVERDUE
from dilog.analysis.timeliness.gaps import usual_gaps
from dilog.analysis.timeliness.roster import SOURCE
from dilog.analysis.timeliness.verdicts import RETIRED
from dilog.model.datasets import WRITE
from dilog.model.schema import TIME, happened_at
from dilog.model.status import is_failed, is_succeeded

STALE, FRESH, NEVER_LOADED = "stale", "fresh", "never loaded"
WRITE_FAILED = "its last write failed"
NOT_WRITTEN, LONG_GAP = "its job ran without writing it", "not loaded for longer than usual"

_RECENT_WRITES = 200
# A table that its job writes on this share of its turns is due on every one.
_EVERY_TURN, _FEWEST_TURNS = 0.97, 3
_ABOUT = (*SOURCE, "environment", "application", "job", "step", "item", "run_id", "rows_written")
_age, _loaded, _t, _turn = pl.col("age_s"), pl.col("loaded_at"), pl.col("t"), pl.col("turn")


def writes(runs: pl.LazyFrame, uses: pl.DataFrame) -> pl.DataFrame:
    """A row per run or step and `table` that it wrote or should have, oldest first."""
    tables = uses.filter(direction=WRITE).select(
        "said", "dataset", table="name", key=key_of(*SOURCE, "dataset")
    )
    rows = runs.select(
        *_ABOUT,
        "said",
        writer=job_key,
        t=happened_at.dt.epoch("s").clip(0, 2**33),
        loaded_at=pl.when(is_succeeded).then(pl.coalesce("ended_at", "last_seen_at")),
        failed_at=pl.when(is_failed).then(pl.coalesce("ended_at", "last_seen_at")),
    )
    return rows.collect().join(tables, on="said", maintain_order="left")


def last_loads(written: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """A row per table of each workspace, with its last load, or else its last write."""
    pauses = _loaded.drop_nulls().tail(_RECENT_WRITES).diff().dt.total_seconds().cast(pl.Float64)
    facts = (
        written.select("key", "loaded_at", "failed_at", row=pl.int_range(pl.len()))
        .group_by("key")
        .agg(
            pl.col("failed_at").max(),
            row=pl.coalesce(pl.col("row").get(_loaded.arg_max()), pl.col("row").last()),
            loads=_loaded.count(),
            usual_gap_s=pauses.median(),
        )
    )
    return (
        written.drop("failed_at")[facts["row"]]
        .hstack(facts.drop("key", "row"))
        .with_columns(
            last_loaded_at=_loaded,
            age_s=(pl.lit(now, TIME) - _loaded).dt.total_seconds().cast(pl.Float64),
        )
    )


def freshness(tables: pl.DataFrame, written: pl.DataFrame, analysis: Timeliness) -> pl.DataFrame:
    """Judge `last_loads` with their `max_age_s`: stale ones first, then the oldest.

    Without a declared age, a table is stale once a write has failed, or a turn of its job has
    passed without one. If its job has no schedule, or writes it only now and then, it is held to
    its own longest usual gap.
    """
    writers = analysis.roster.jobs.select(
        "id", "retired", "is_stopped", "is_quiet", "known_until", "absent_since", writer=job_key
    )
    tables = tables.join(writers, on="writer", how="left")
    tables = tables.join(_by_turns(tables, written, analysis), on="key", how="left")
    by_gap = _by_gaps(tables.filter(pl.col("turn_due").is_null()), written, analysis)

    limit, has_failed = pl.col("max_age_s"), pl.col("failed_at") > _loaded
    is_overdue = pl.col("gap_alarm") < pl.col("known_until")
    reason = (
        pl.when(limit.is_not_null()).then(pl.when(_age > limit).then(pl.lit("older than allowed")))
        .when(has_failed).then(pl.lit(WRITE_FAILED))
        .when("is_stopped").then(pl.lit("its job has stopped"))
        .when("was_absent").then(pl.lit("its job did not run"))
        .when("was_left_out").then(pl.lit(NOT_WRITTEN))
        .when(is_overdue).then(pl.lit(LONG_GAP))
    )  # fmt: skip
    has_reason, is_quiet = pl.col("reason").is_not_null(), pl.col("is_quiet").fill_null(False)
    is_watched = pl.col("is_by_turn") | pl.col("gap_alarm").is_not_null()
    verdict = (
        pl.when(_age.is_null()).then(pl.lit(NEVER_LOADED))
        .when(_age <= limit).then(pl.lit(FRESH))
        .when(limit.is_null(), "retired").then(pl.lit(RETIRED))
        .when(has_reason, limit.is_null() | ~is_quiet).then(pl.lit(STALE))
        .when(is_watched, ~is_quiet).then(pl.lit(FRESH))
        .otherwise(pl.lit(CANNOT_TELL))
    )  # fmt: skip
    due = pl.coalesce(
        _loaded.dt.epoch("s") + limit,
        "turn_due",
        pl.when("is_stopped").then("absent_since"),
        pl.when(has_failed).then(pl.col("failed_at").dt.epoch("s")),
        "gap_due",
    )
    found, order = pl.col("verdict"), pl.Enum([STALE, NEVER_LOADED, CANNOT_TELL, FRESH, RETIRED])
    return (
        tables.join(by_gap, on="key", how="left")
        .with_columns(reason=reason, is_by_turn=pl.col("turn_due").is_not_null())
        .with_columns(verdict=verdict)
        .sort(found.cast(order), -_age, "table", *SOURCE)
        .select(
            "table",
            "verdict",
            "last_loaded_at",
            pl.when(found.is_in([STALE, FRESH])).then(instant(due)).alias("due_at"),
            pl.when(found == STALE).then("reason").alias("reason"),
            *("age_s", "usual_gap_s", "max_age_s", "loads", *_ABOUT, "dataset"),
        )
    )


def with_stale(tables: pl.DataFrame, stale: pl.DataFrame) -> pl.DataFrame:
    """Overrule `freshness` for each `dataset` that lineage finds stale, and give its `why`.

    A declared age still allows for a lapse of the table's own writer, which `is_origin`.
    """
    is_allowed = pl.col("is_origin") & pl.col("max_age_s").is_not_null()
    is_overruled = pl.col("verdict").is_in([FRESH, CANNOT_TELL]) & ~is_allowed
    is_overruled &= pl.col("stale_since").is_not_null()
    changes = {"verdict": pl.lit(STALE), "reason": pl.col("why"), "due_at": pl.col("stale_since")}
    return (
        tables.join(stale.unique("dataset"), on="dataset", how="left", maintain_order="left")
        .with_columns(
            pl.when(is_overruled).then(value).otherwise(name).alias(name)
            for name, value in changes.items()
        )
        .sort(pl.col("verdict") != STALE, maintain_order=True)
        .select(tables.columns)
    )


def _by_turns(tables: pl.DataFrame, written: pl.DataFrame, analysis: Timeliness) -> pl.DataFrame:
    """For the tables that their job writes on every turn, the first turn after the last load."""
    expected, runs = analysis.expected, analysis.roster.runs
    # Steps may begin long after their run, so a write belongs to the last turn that had started.
    starts = expected.select(place(pl.coalesce("t", "opens"))).to_series()

    def with_turn(rows: pl.DataFrame) -> pl.DataFrame:
        turns = starts.search_sorted(rows.select(place("t")).to_series(), "right")
        return rows.with_columns(turn=turns.cast(pl.Int64) - 1)

    tables = tables.drop_nulls(["id", "loaded_at"]).join(expected, on="id", how="semi")
    tried = written.filter(pl.coalesce(_loaded, "failed_at").is_not_null())
    own = tried.select("key", "writer", "t").join(
        tables.select("key", "writer", "id"), on=["key", "writer"], maintain_order="left"
    )
    own = with_turn(own).filter(_turn >= 0)
    own = own.filter(pl.lit(expected["id"]).gather(_turn) == pl.col("id"))
    answered = pl.lit(expected["t"].is_not_null().cum_sum())
    recent = _turn.unique(maintain_order=True).tail(_RECENT_WRITES)
    habits = (
        own.group_by("key")
        .agg(turns=recent.len(), first=recent.min(), last=recent.max())
        .with_columns(of=answered.gather(pl.col("last")) - answered.gather(pl.col("first")) + 1)
        .filter(pl.col("turns") >= pl.max_horizontal(_FEWEST_TURNS, _EVERY_TURN * pl.col("of")))
    )
    following = (
        with_turn(tables.join(habits, on="key", how="semi"))
        .select("key", writer_id="id", turn=_turn + 1)
        .join(expected.with_columns(turn=pl.int_range(pl.len())), on="turn")
        .filter(pl.col("id") == pl.col("writer_id"))
    )
    under_way = runs.filter("is_open").select(place("t")).to_series()
    return following.select(
        "key",
        turn_due="due",
        was_absent=pl.col("outcome").is_in([MISSED, OVERDUE]),
        was_left_out=_t.is_not_null() & ~among(place("t"), under_way),
    )


def _by_gaps(tables: pl.DataFrame, written: pl.DataFrame, analysis: Timeliness) -> pl.DataFrame:
    """The `gap_due` and `gap_alarm` of each `key`, from the times of its own loads."""
    numbered = tables.select("key", job_id="id", id=pl.int_range(pl.len()))
    loads = (
        written.select("key", t=_loaded.dt.epoch("s"))
        .filter(_t.is_between(0, 2**33))
        .join(numbered, on="key")
        .select("id", "t")
        .sort(place("t"))
    )
    holidays = (
        holidays_of(analysis.roster.jobs).rename({"id": "job_id"}).join(numbered, on="job_id")
    )
    gaps = usual_gaps(loads, analysis.now, holidays)
    return gaps.join(numbered, on="id").select("key", "gap_due", "gap_alarm")
