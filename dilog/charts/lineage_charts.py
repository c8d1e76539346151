"""The neighbourhood of a job or table: a card for each table, in columns from source to reader."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

import altair as alt
import polars as pl

from dilog.charts.theme import BASELINE, STATUS_COLOURS, SUBJECT, WARNING, tooltips

Card = dict[str, Any]

_BAD, _WELL = STATUS_COLOURS["failed"], STATUS_COLOURS["succeeded"]
LINEAGE_LOOKS = {
    **dict.fromkeys(("failed", "cancelled"), (_BAD, "✕")),
    **dict.fromkeys(("empty", "late", "left out", "stale source"), (_BAD, "!")),
    "skipped": (WARNING, "»"),
    **dict.fromkeys(("stale", "ran on stale input", "not run since", "in doubt"), (WARNING, "!")),
    "cannot tell": (BASELINE, "?"),
    **dict.fromkeys(("caught up", "fresh", "not affected"), (_WELL, "✓")),
}
"""The colour and sign of each state, the worst first."""

_COLUMNS, _COLUMNS_UPSTREAM, _CARDS = 5, 2, 10
_ROW_PIXELS, _CARD_WIDTH, _CARD_HEIGHT, _LETTERS = 54, 0.78, 0.8, 130
_TOLD = ("name", "kind", "state", "stale_since", "caused_by", "job", "step", "last_run_at")
_RANKS = {state: rank for rank, state in enumerate(LINEAGE_LOOKS)}


def lineage(rows: pl.DataFrame, *, timezone: str = "UTC") -> alt.LayerChart:
    """From `History.lineage` or `impact`. Of many neighbours, those in trouble are drawn.

    A card opens its row's `link`, and its second line the job that writes it.
    """
    rows = rows.with_row_index("row")
    cards = _cards(rows)
    shown, rest = _arranged(cards)
    places = pl.DataFrame(shown, {"row": pl.UInt32, "x": pl.Float64, "y": pl.Float64})
    drawn = places.join(rows, on="row", maintain_order="left").with_columns(
        look=pl.Series([card["look"] for card in shown], dtype=pl.String)
    )
    first, last = min(card["x"] for card in shown), max(card["x"] for card in shown)
    columns = max(last - first + 1, 3)
    height = max(card["y"] for card in (*shown, *rest)) + 1
    x = alt.X(
        "x:Q",
        axis=None,
        scale=alt.Scale(domain=[first - 0.02, first + columns - 0.1], nice=False, zero=False),
    )
    y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[height, -0.1], nice=False, zero=False))
    notes = (
        alt.Chart(pl.DataFrame(rest, {"x": pl.Float64, "y": pl.Float64, "text": pl.String}))
        .mark_text(align="left", baseline="top", color="currentColor", fontSize=12)
        .encode(x, y, text="text:N")
    )
    layers = [_arrows(shown, x, y), *_card_layers(drawn, x, y, columns, timezone), notes]
    return alt.LayerChart(layer=layers, height=int(height * _ROW_PIXELS) + 20)


def _cards(rows: pl.DataFrame) -> list[Card]:
    """Tables and exposures, and the jobs that no table stands for."""
    hops, is_job = pl.col("hops"), pl.col("kind") == "job"
    if "direction" in rows:
        hops = pl.when(direction="upstream").then(-hops).otherwise(hops)
    writers = rows.filter(kind="table")
    has_card = pl.col("name").is_in(writers["job"].implode()) | pl.col("name").is_in(
        writers["step"].str.split("/").explode(empty_as_null=False).implode()
    )
    look = pl.when("is_origin", "is_stale").then("cause").otherwise("state")
    kept = rows.filter(~(is_job & has_card))
    cards = kept.select("row", "name", "kind", "job", "fed_by", x=hops, look=look).to_dicts()
    named, written = defaultdict(list), defaultdict(list)
    for card in cards:
        named[card["name"]].append(card)
        written[card["job"]].append(card)
        card["feeds"] = []
    for card in cards:
        inputs = (other for name in card["fed_by"] for other in named.get(name) or written[name])
        card["inputs"] = [other for other in inputs if other is not card]
        for other in card["inputs"]:
            other["feeds"].append(card)
    _spread_out(cards)
    return cards


def _spread_out(cards: list[Card]) -> None:
    """The tables of one job may feed each other, and then need several columns."""
    level = [c for c in cards if c["x"] == 0 and not any(i["x"] == 0 for i in c["inputs"])]
    seen, column = {card["row"] for card in level}, 0
    while level:
        column += 1
        ahead = {c["row"]: c for card in level for c in card["feeds"] if c["x"] >= 0}
        level = [card for row, card in ahead.items() if row not in seen]
        seen |= ahead.keys()
        for card in level:
            card["x"] = max(column, card["x"])


def _arranged(cards: list[Card]) -> tuple[list[Card], list[Card]]:
    """The cards that fit, each with its `y`; and notes on those that do not."""
    columns = defaultdict(list)
    for card in cards:
        columns[card["x"]].append(card)
    order = sorted(columns)
    start = max(0, min(sum(x < 0 for x in order) - _COLUMNS_UPSTREAM, len(order) - _COLUMNS))
    window = order[start : start + _COLUMNS]
    height = min(_CARDS, max(len(columns[x]) for x in window))
    shown, notes = [], []

    def beside(card: Card) -> list[float]:
        return [other["y"] for other in (*card["inputs"], *card["feeds"]) if "y" in other]

    for x in sorted(window, key=abs):
        column = sorted(columns[x], key=lambda c: (_RANKS[c["look"]], not beside(c), c["name"]))
        kept = sorted(column[:_CARDS], key=lambda card: fmean(beside(card) or [height]))
        for place, card in enumerate(kept):
            card |= {"x": window.index(x), "y": place + (height - len(kept)) / 2}
        shown += kept
        beyond = [
            c
            for other in order
            if (other < x == window[0]) or (other > x == window[-1])
            for c in columns[other]
        ]
        if left := [*column[_CARDS:], *beyond]:
            notes.append({"x": window.index(x), "y": height, "text": _left_out(left)})
    return shown, notes


def _left_out(cards: list[Card]) -> str:
    colours = Counter(LINEAGE_LOOKS[card["look"]][0] for card in cards)
    troubled = colours[_BAD] + colours[WARNING]
    return f"+ {len(cards):,} more" + (f", {troubled:,} in trouble" if troubled else "")


def _arrows(cards: list[Card], x: alt.X, y: alt.Y) -> alt.Chart:
    """A curve to each card from its inputs. One that leads backwards is dashed."""
    points, middle = [], _CARD_HEIGHT / 2
    pairs = ((a, b) for b in cards for a in b["inputs"] if "y" in a)
    for number, (a, b) in enumerate(pairs):
        is_back = b["x"] <= a["x"]
        start = a["x"] + _CARD_WIDTH * (b["x"] >= a["x"])
        end = b["x"] + _CARD_WIDTH * is_back
        turn = (start + end) / 2 + 0.12 * (a["x"] == b["x"])
        path = ((start, a["y"]), (turn, a["y"]), (turn, b["y"]), (end, b["y"]))
        points += [(number, n, at, down + middle, is_back) for n, (at, down) in enumerate(path)]
    schema = {
        "line": pl.Int64,
        "step": pl.Int64,
        "x": pl.Float64,
        "y": pl.Float64,
        "is_back": pl.Boolean,
    }
    dashes = alt.Scale(domain=[False, True], range=[[1, 0], [4, 3]])
    lines: alt.Chart = (
        alt.Chart(pl.DataFrame(points, schema, orient="row"))
        .mark_line(interpolate="basis", color=BASELINE, strokeWidth=1.2, opacity=0.8, aria=False)
        .encode(
            x,
            y,
            detail="line:N",
            order="step:Q",
            strokeDash=alt.StrokeDash("is_back:N", scale=dashes, legend=None),
        )
    )
    return lines


def _card_layers(
    cards: pl.DataFrame, x: alt.X, y: alt.Y, columns: int, timezone: str
) -> list[alt.Chart]:
    name, look, letters = pl.col("name"), pl.col("look"), _LETTERS // columns
    colour, sign = (
        look.replace_strict({state: looks[part] for state, looks in LINEAGE_LOOKS.items()})
        for part in (0, 1)
    )
    whose = pl.when(pl.col("kind") == "table").then("job").otherwise("kind")
    is_subject = pl.col("direction") == "itself" if "direction" in cards else pl.col("hops") == 0
    cards, tips = tooltips(cards, _TOLD, timezone)
    cards = cards.with_columns(
        x2=pl.col("x") + _CARD_WIDTH,
        y2=pl.col("y") + _CARD_HEIGHT,
        colour=colour,
        border=pl.when(is_subject).then(3).otherwise(1),
        # The end of a table's name says the most.
        title=pl.when(name.str.len_chars() > letters)
        .then("…" + name.str.tail(letters - 1))
        .otherwise(name),
        remark=pl.concat_str(sign + " " + look, whose, separator=" · ", ignore_nulls=True),
    )
    drawn = ("x", "y", "x2", "y2", "colour", "border", "title", "remark", "^tip_.*$")
    own = alt.Chart(cards.select(*drawn, "^link$")).encode(x, y, tooltip=tips)
    of_job = alt.Chart(cards.select(*drawn, "system", "workspace", "job")).encode(
        x, y, tooltip=tips
    )
    limit = alt.ExprRef(f"width / {columns} * {_CARD_WIDTH} - 12")
    text: dict[str, Any] = {"align": "left", "baseline": "top", "dx": 8, "limit": limit}
    return [
        own.mark_rect(cornerRadius=5, fillOpacity=0.14).encode(
            x2="x2",
            y2="y2",
            fill=alt.Fill("colour:N", scale=None),
            stroke=alt.Stroke("colour:N", scale=None),
            strokeWidth=alt.StrokeWidth("border:Q", scale=None),
        ),
        own.mark_text(dy=7, color=SUBJECT, fontSize=13, fontWeight=600, **text).encode(
            text="title:N"
        ),
        of_job.mark_text(dy=25, color="currentColor", fontSize=12, **text).encode(text="remark:N"),
    ]
