"""The steps of a run: a tree, with a bar for when each one ran."""

import polars as pl

from dilog import charts, ui
from dilog.charts.theme import STATUS_COLOURS
from dilog.history import lookups, page_of
from dilog.ui.links import Links, Row
from dilog.ui.tables import Layout, show_page
from dilog.ui.text import Html, tag
from dilog.wording.words import counted, duration

_STEPS_A_PAGE, _STEPS_DRAWN, _LANES, _DEEPEST_INDENT = 50, 4000, 20, 8
_COLUMNS = ("name", "item", "attempt", "status", "duration_s", "rows_written", "from_at")


def tree(family: pl.DataFrame, chosen: str) -> None:
    """Show the steps of `History.run`, open at the page that has the `chosen` one."""
    placed = lookups.with_spans(ui.history(filtered=False), family)
    start, end = placed.select(pl.col("from_at").min(), pl.col("to_at").max()).row(0)
    seconds = (end - start).total_seconds() if start and end else 0
    steps = placed.slice(1).with_columns(attempt=pl.when(pl.col("attempt") > 1).then("attempt"))
    links = Links()

    ui.heading(counted(steps.height, "step").capitalize())
    if steps.height > _STEPS_A_PAGE:
        if seconds:
            drawn = steps.top_k(_STEPS_DRAWN, by=["is_fault", "duration_s"])
            ui.chart(charts.gantt(drawn, ui.timezone(), _LANES), "When each step ran")
            if drawn.height < steps.height or steps["step"].n_unique() > _LANES:
                ui.note("The chart has the steps that failed and the longest. The table has all.")
        if steps["is_fault"].any() and ui.toggle("Only the failures", "failures"):
            steps = steps.filter("is_fault")

    def opens(row: Row) -> str:
        """A called job has a page of its own."""
        return links.run(row) + ("" if row["is_job"] else "#details")

    def name(row: Row) -> Html:
        indent = min(row["depth"] - family["depth"][0] - 1, _DEEPEST_INDENT)
        text = ui.link(row["name"] or "(unnamed)", opens(row))
        return tag("div", text, style=f"padding-left:{1.1 * indent}rem", title=row["step"])

    def bar(row: Row) -> Html | None:
        if not (seconds and row["from_at"]):
            return None
        offset = (row["from_at"] - start).total_seconds()
        length = (row["to_at"] - row["from_at"]).total_seconds()
        does_work = row["is_leaf"] and not row["is_container"]
        look = (
            f"margin-left:{offset / seconds:.2%};width:{length / seconds:.2%};"
            f"background:{STATUS_COLOURS[row['status']]};opacity:{1 if does_work else 0.4}"
        )
        told = f"Started {duration(offset)} into the run, at {ui.when(row['from_at'])}"
        return tag("div", tag("div", style=look), css="span", title=told)

    layout = Layout(
        _COLUMNS,
        key="steps",
        labels={"name": "Step", "from_at": f"Over {duration(seconds)}" if seconds else ""},
        cells={"name": name, "from_at": bar},
        links={"status": opens},
        is_marked=lambda row: row["run_id"] == chosen,
    )
    sort = layout.sort(steps.schema)
    place = 0 if sort else steps["run_id"].index_of(chosen) or 0
    show_page(page_of(steps, sort, layout.page(place // _STEPS_A_PAGE + 1), _STEPS_A_PAGE), layout)
