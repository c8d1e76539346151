"""Whose each job and step is now, and which rows of a result are an owner's."""

from collections.abc import Callable, Sequence

import polars as pl

from dilog.analysis.runs.keys import among, job_key, key_of, root_key, run_key
from dilog.model.owners import all_owners, has_owner
from dilog.model.schema import JOB, SERIES

_owner, _step = pl.col("owner"), pl.col("step")
_PLACE = (*JOB, "environment")


Declared = Callable[[str, pl.DataFrame], pl.Series]
"""Gives the owner that the settings name for each `job` or `table`."""


def with_owners_of_jobs(runs: pl.LazyFrame, declared: Declared) -> pl.LazyFrame:
    """Put the owners that the settings give to jobs in place of the logged ones.

    A step keeps an owner of its own, such as a dbt model's. Of nested jobs, the inner decides.
    """
    kinds = runs.group_by(*_PLACE, "step", "owner").agg(
        pl.col("is_job").any(), name=pl.when(pl.col("depth") > 0).then("name").first()
    )
    found = kinds.collect()
    jobs = found.filter("is_job").group_by(*_PLACE, "step", "name").agg(logged="owner")
    jobs = jobs.with_columns(
        declared=declared("job", jobs.with_columns(job=pl.coalesce("name", "job")))
    )
    path = pl.col("step_right")
    is_within = path.is_null() | (_step + "/").str.starts_with(path + "/")
    key = key_of(*JOB, "step", "owner")
    changes = (
        found.join(jobs.drop_nulls("declared"), on=_PLACE, nulls_equal=True)
        .filter(is_within, _owner.is_null() | _owner.is_in("logged"))
        .sort(path.str.len_bytes())
        .select(key, "declared")
        .unique("key", keep="last")
    )
    if changes.is_empty():
        return runs
    return runs.with_columns(owner=key.replace_strict(*changes, default=_owner))


def with_owners_of_tables(runs: pl.LazyFrame, declared: Declared) -> pl.LazyFrame:
    """Give what writes a table to the table's owner. Its name may lack the database and schema."""
    place, written = ("system", "workspace", "environment"), pl.coalesce("target", "item")
    key, table = key_of(*place, written), pl.col("table")
    endings = (table.str.extract(rf"(?:[^.]+\.){{{dots}}}[^.]+$", 0) for dots in (0, 1))
    tables = (
        runs.select(*place, table=written)
        .unique()
        .with_columns(key_of(*place, table), table.str.split(", "))
        .explode("table", empty_as_null=False)
        .with_columns(table=pl.concat_list(*endings, table))
        .explode("table", empty_as_null=False)
        .drop_nulls("table")
        .collect()
    )
    owners = tables.select("key", declared("table", tables)).drop_nulls().unique("key", keep="last")
    return runs.with_columns(owner=key.replace_strict(*owners, default=_owner))


def present_owners(runs: pl.LazyFrame) -> pl.DataFrame:
    """A row per series of each job that has an owner anywhere, with the `owner` last named.

    A step that only had its job's owner follows the job, even if it has not run since. A job that
    another calls is there under its own name too.
    """
    owned = runs.filter(_owner.is_not_null()).select(job_key.unique()).collect()["key"]
    if owned.is_empty():
        return pl.DataFrame(schema=dict.fromkeys((*SERIES, "owner"), pl.String))
    runs = runs.filter(among(job_key, owned))
    last = (
        runs.select(
            *SERIES,
            "owner",
            called=pl.when(pl.col("is_job") & (pl.col("depth") > 0)).then("name"),
            root=pl.when(_owner.is_not_null()).then(root_key),
        )
        .group_by(SERIES)
        .agg(pl.col("owner", "called", "root").last(ignore_nulls=True))
        .collect()
    )
    roots = (
        runs.filter(pl.col("depth") == 0, among(run_key, last["root"]))
        .select(*SERIES, root=run_key, then="owner")
        .collect()
        .join(last.select(*SERIES, now="owner"), on=SERIES, nulls_equal=True)
        .select("root", "then", "now")
    )
    whole = last.filter(_step.is_null(), pl.col("item").is_null()).select(*JOB, of_job="owner")
    followed = pl.when(_step.is_not_null() & (_owner == pl.col("then"))).then("now")
    series = (
        last.join(roots, on="root", how="left")
        .join(whole, on=JOB, how="left", nulls_equal=True)
        .with_columns(owner=pl.coalesce(followed, "owner", "of_job"))
    )
    called = (
        series.drop_nulls("called")
        .group_by("system", "workspace", job="called")
        .agg(all_owners(_owner))
        .drop_nulls("owner")
    )
    every = pl.concat([series.select(*SERIES, "owner"), called], how="diagonal")
    return every.unique(SERIES, keep="first", maintain_order=True)


def owner_now(present: pl.DataFrame, columns: Sequence[str], *, anybody: bool = False) -> pl.Expr:
    """For the rows of any result about jobs, steps or items, their present owners.

    With `anybody`, a whole job also has those of its steps.
    """
    job = [name for name in JOB if name in columns]
    step = [pl.col(name) for name in ("step", "failed_step") if name in columns]
    parts = {name: pl.col(name).cast(pl.String) for name in (*job, "item") if name in columns}
    parts |= {"step": pl.coalesce(step).cast(pl.String)} if step else {}

    def looked_up(rows: pl.DataFrame, *by: str) -> pl.Expr:
        owners = rows.group_by(key_of(*by)).agg(all_owners(_owner).fill_null(""))
        key = key_of(*(parts[name] for name in by))
        return key.replace_strict(*owners, default=None, return_dtype=pl.String)

    levels = [
        pl.when(parts[by[-1]].is_not_null()).then(looked_up(present, *job, *by))
        for by in (("step", "item"), ("step",), ("item",))
        if parts.keys() >= set(by)
    ]
    whole = looked_up(present if anybody else present.filter(_step.is_null()), *job)
    return pl.coalesce(*levels, whole).replace("", None)


def owner_of_job(present: pl.DataFrame) -> pl.Expr:
    """For rows about whole jobs: the job's owners, else those of its steps."""
    return pl.coalesce(owner_now(present, JOB), owner_now(present, JOB, anybody=True))


def is_owned(names: Sequence[str], present: pl.DataFrame | None, columns: Sequence[str]) -> pl.Expr:
    """Whether a row is theirs: by the owner that it names, else by the present one.

    A result that is about no job, step or workspace is everybody's.
    """
    told = [has_owner(_owner.cast(pl.String), names)] if "owner" in columns else []
    if present is not None and {"job", "workspace"} & set(columns):
        told.append(has_owner(owner_now(present, columns, anybody=True), names))
    return pl.coalesce(told).fill_null(False) if told else pl.lit(True)
