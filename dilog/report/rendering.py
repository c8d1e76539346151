"""A document as HTML or Markdown. All text is escaped, and neither form loads or runs anything."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dilog.report.drawing import drawn


@dataclass(frozen=True)
class Heading:
    """The first one is the title."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Table:
    """Cells as they are to be read. The columns named in `numeric` align to the right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()


@dataclass(frozen=True)
class Figure:
    """An Altair chart. Markdown leaves it out, since ticket systems drop embedded pictures."""

    title: str
    chart: Any


Block = str | list[str] | Heading | Table | Figure
"""A str is a paragraph, and a list is one of bullets."""

_WIDTH, _SHORT = 600, 20
_NOT_DRAWN = "<p>This chart could not be drawn. A limit on virtual memory can cause that.</p>"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 58rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin-bottom: 0 } h2 { font-size: 1.15rem; margin: 2rem 0 .4rem }
table { border-collapse: collapse; width: 100% } th { color: #5b6675; font-weight: 600 }
th, td { padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #e2e6eb; vertical-align: top }
th, td[align=right] { white-space: nowrap } td:not([nowrap]) { min-width: 9rem }
li { margin: .25rem 0 } table + table { margin-top: 1.2rem }
figure { margin: 1.5rem 0; break-inside: avoid } figcaption { font-weight: 600; margin: .4rem 0 }
svg { max-width: 100%; height: auto }
"""
# An underscore inside a word is plain, and job names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.|^[-+=]")


def as_page(blocks: Sequence[Block]) -> str:
    """One HTML file that needs no network and no script."""
    title = next(block.text for block in blocks if isinstance(block, Heading))
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{_escaped(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body>{as_fragment(blocks)}</body></html>\n"
    )


def as_fragment(blocks: Sequence[Block]) -> str:
    """HTML for inside a page. The classes keep Jupyter from reading `$…$` as mathematics."""
    pictures = iter(drawn([_specification(b.chart) for b in blocks if isinstance(b, Figure)]))
    body = "\n".join(_html(block, pictures) for block in blocks)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html(block: Block, pictures: Iterator[str | None]) -> str:
    match block:
        case str():
            return f"<p>{_escaped(block)}</p>"
        case list():
            return "<ul>" + "".join(f"<li>{_escaped(item)}</li>" for item in block) + "</ul>"
        case Heading(text, level):
            return f"<h{level}>{_escaped(text)}</h{level}>"
        case Figure(title):
            picture = next(pictures) or _NOT_DRAWN
            return f"<figure><figcaption>{_escaped(title)}</figcaption>{picture}</figure>"
        case Table(headings, rows, numeric):
            sides = ["right" if heading in numeric else "left" for heading in headings]

            def row(tag: str, cells: Sequence[str]) -> str:
                pairs = zip(sides, map(_escaped, cells), strict=True)
                marked = (
                    f'<{tag} align="{side}"{" nowrap" * (len(cell) <= _SHORT)}>{cell}</{tag}>'
                    for side, cell in pairs
                )
                return f"<tr>{''.join(marked)}</tr>"

            return (
                f"<table>{row('th', headings)}{''.join(row('td', cells) for cells in rows)}</table>"
            )


def _specification(chart: Any) -> Any:
    import altair

    with altair.data_transformers.disable_max_rows():
        # The reader's font may be wider than the one that the labels were measured in.
        sized = chart.properties(
            width=_WIDTH, padding={"left": 24, "right": 8, "top": 5, "bottom": 5}
        )
        return _printable(sized.configure_view(stroke=None).to_dict())


def _printable(value: Any) -> Any:
    """With each character that XML forbids, or that steers a terminal, spelled as its escape."""
    if isinstance(value, dict):
        return {key: _printable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_printable, value)]
    if isinstance(value, str):
        return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], value)
    return value


def _escaped(text: str) -> str:
    return html.escape(_printable(text))


def as_markdown(blocks: Sequence[Block]) -> str:
    """GitHub-flavoured Markdown."""
    return "\n\n".join(filter(None, map(_markdown, blocks))) + "\n"


def _markdown(block: Block) -> str:
    match block:
        case str():
            return _plain(block)
        case list():
            return "\n".join(f"- {_plain(item)}" for item in block)
        case Heading(text, level):
            return f"{'#' * level} {_plain(text)}"
        case Figure():
            return ""
        case Table(headings, rows, numeric):
            rule = ["--:" if heading in numeric else "---" for heading in headings]
            lines = [map(_plain, headings), rule, *(map(_plain, cells) for cells in rows)]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _printable(" ".join(text.split())))
