"""Commands for what is getting slower."""

from typing import TYPE_CHECKING, Any

import click

from dilog.cli.query import Query, query
from dilog.cli.terminal import print_table, say, warn

if TYPE_CHECKING:
    import polars as pl

_VERDICTS = ("slow_lately", "slower", "more_data", "faster", "stable", "too_few_runs")
_COLUMNS = (
    *("verdict", "workspace", "job", "step", "item", "change_pct", "since", "shape", "before_s"),
    *("after_s", "lost_per_day_s", "runs", "caveat"),
)
_TOLD, _SPLIT_ROWS = 10, 6


@query(needs_all=True)
@click.option(
    "--verdict",
    multiple=True,
    type=click.Choice(_VERDICTS),
    help="Only this verdict; may be repeated.",
)
@click.option("--why", is_flag=True, help="Split each change by step, and show what else changed.")
def drift(asked: Query, verdict: tuple[str, ...], why: bool) -> None:
    """Tell "more data" from "really slower" for each job and step, the most time lost first."""
    import polars as pl

    from dilog.history.drift import sentences

    everything = asked.history.drift()
    found = everything.filter(pl.col("verdict").is_in(verdict or _VERDICTS))
    changed = found.filter("is_lead") if found["is_lead"].any() else found.drop_nulls("since")
    if asked.format != "table":
        asked.show(_splits(asked, changed) if why else found)
        return
    if not why:
        _show_verdicts(asked, found, is_chosen=bool(verdict))
    if everything.height:
        say(sentences.overall(everything))
    for episode in asked.history.slowed_together().head(_TOLD).to_dicts():
        say(sentences.episode(episode, asked.timezone))
    limit = asked.options["limit"] if why and asked.options["limit"] is not None else _TOLD
    told = changed.head(limit) if limit else changed
    for row in told.to_dicts():
        say("\n" * why + f"{sentences.name(row)}: {row['sentence']} {row['note'] or ''}".rstrip())
        if why:
            _say_why(asked, row)
    if why and told.height < changed.height:
        warn(f"Showing {told.height} of {changed.height:,} changes; --limit 0 shows all.")
    elif told.height and not why:
        warn("--why splits each change by step and shows what else changed.")


def _show_verdicts(asked: Query, found: "pl.DataFrame", *, is_chosen: bool) -> None:
    from dilog.history.drift import sentences

    judged = found if is_chosen else found.filter(found["verdict"] != "too_few_runs")
    if judged.height or not found.height:
        change = sentences.change_column(judged)
        asked.show(
            judged.rename({"change_pct": change}),
            [change if name == "change_pct" else name for name in _COLUMNS],
            empty="No jobs match.",
            keep=[change, "before_s", "after_s"],
        )
    if judged.height:
        say()
    if rest := found.height - judged.height:
        series = "1 job or step" if rest == 1 else f"{rest:,} jobs and steps"
        say(f"Too few runs to judge: {series}; --verdict too_few_runs lists them.")


def _say_why(asked: Query, row: dict[str, Any]) -> None:
    split, changes = asked.history.drift_split(row), asked.history.drift_changes(row)
    if split.height > 1:
        print_table(split.filter(split["share_rate"] >= 0.01).head(_SPLIT_ROWS))
    for change in changes.to_dicts():
        where = f" in {change['step']}" if change["step"] else ""
        say(f"Changed then{where}: {change['setting']}, {change['before']} -> {change['after']}")


def _splits(asked: Query, changed: "pl.DataFrame") -> "pl.DataFrame":
    """A row for each change and piece of it; `part` is the step in which the time was spent."""
    import polars as pl

    from dilog.model.schema import SERIES

    heads = changed.select(*SERIES, "verdict", "since")
    parts = [
        heads.slice(number, 1).join(
            asked.history.drift_split(row).rename({"step": "part", "item": "part_item"}),
            how="cross",
        )
        for number, row in enumerate(heads.to_dicts())
    ]
    return pl.concat(parts) if parts else heads


@query(needs_all=True)
@click.argument("run_id")
@click.option(
    "--against",
    metavar="RUN_ID",
    help="Compare with this run instead, or with `previous`, the last success before it.",
)
def explain(asked: Query, run_id: str, against: str | None) -> None:
    """Say whether a run took unusually long, and which steps set its length."""
    import polars as pl

    columns = ["step", "item", "status", "duration_s"]
    if against:
        rows = asked.history.compare(run_id, against)
        volume = "rows_read" if rows["rows_read"].count() else "rows_written"
        columns += ["other_duration_s", "difference_s", "change_pct", volume, f"other_{volume}"]
        columns += ["differences"]
        ids = pl.DataFrame({n: [rows[n][0], rows[f"other_{n}"][0]] for n in ("scope", "run_id")})
        summary = (
            f"{' against '.join(asked.with_typable_ids(ids)['run_id'])}. {rows['sentence'][0]}"
        )
    else:
        rows = asked.history.explain(run_id)
        columns += ["expected_s", "extra_s", "unusual", "on_chain"]
        summary = f"{rows['name' if rows['depth'][0] else 'job'][0]}: {rows['sentence'][0]}"
    if asked.format == "table":
        say(summary + "\n")
        rows = rows.with_columns(pl.col("step").fill_null("(the whole run)"))
    asked.show(rows, columns)


COMMANDS = [drift, explain]
