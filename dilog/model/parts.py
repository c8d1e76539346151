"""Volumes that a tool reports piece by piece, as OpenLineage does for each dataset."""

import polars as pl

from dilog.model.schema import KEY, RANK, VOLUMES, total


def with_parts_summed(observations: pl.DataFrame) -> pl.DataFrame:
    """Replace the observations that name a `part` by one for each run, which holds their sum.

    A part may be reported many times and in any file. Its highest-ranking figure counts, once.
    """
    if "part" not in observations:
        return observations
    is_part = pl.col("part").is_not_null()
    volumes = [name for name in VOLUMES if name in observations]
    sums = (
        observations.select(*KEY, *RANK, "part", *volumes)
        .filter(is_part)
        .sort(*RANK, *volumes)
        .group_by(*KEY, "part")
        .agg(pl.col(*RANK, *volumes).last(ignore_nulls=True))
        .group_by(KEY)
        .agg(pl.col(*RANK).max(), *(total(pl.col(name)) for name in volumes), mention=True)
    )
    return pl.concat([observations.filter(~is_part).drop("part"), sums], how="diagonal")
