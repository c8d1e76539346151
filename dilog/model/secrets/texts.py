"""Masks free text and names."""

import html
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TypeVar

import polars as pl

from dilog.model.secrets import names
from dilog.model.secrets.rules import CLUES, FAMILIES
from dilog.model.secrets.syntax import MARKS, Rule, for_polars
from dilog.model.secrets.words import HARMLESS_NAME, NAME

SECRET_NAME, _HARMLESS = for_polars(f"{NAME}$"), for_polars(f"{HARMLESS_NAME}$")
_NAME_CLUES, _NAME_CANDIDATE = for_polars(names.CLUES), for_polars(names.CANDIDATE)

_PERCENTS = {f"%{code:x}": chr(code) for code in range(0x20, 0x7F)}
_ENTITIES = {
    f"&{name};": html.unescape(f"&{name};")
    for name in ("quot", "apos", "lt", "gt", "amp", "#34", "#39", "#x22", "#x27")
}

_Text = TypeVar("_Text", pl.Series, pl.Expr)
Masking = Callable[[pl.Series], pl.Series]


def masked(text: _Text) -> _Text:
    """Free text with every secret in it replaced by `***`."""
    if isinstance(text, pl.Expr):
        return text.map_batches(masked, pl.String, is_elementwise=True)
    return _where(text, CLUES, _in_any_encoding)


def masked_text(text: str) -> str:
    """One string with its secrets masked. What is no Unicode, a lone surrogate, is escaped."""
    return str(masked(_series_of(text))[0])


def masked_names(text: pl.Series) -> pl.Series:
    """Ids or names, masked only for an explicit `key=value` or a known token. None are merged."""

    def each(candidates: pl.Series) -> pl.Series:
        return pl.Series([names.with_digests(name) for name in candidates])

    return _where(text, _NAME_CLUES, lambda some: _where(some, _NAME_CANDIDATE, each))


def masked_name(name: str) -> str:
    """The same, of one."""
    return str(masked_names(_series_of(name))[0])


def _series_of(text: str) -> pl.Series:
    return pl.Series([text.encode(errors="backslashreplace").decode()])


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a parameter or column of this name holds a secret."""
    return bool(are_secret_names(pl.Series([name]))[0])


def are_secret_names(keys: pl.Series) -> pl.Series:
    """The same, of many."""
    found = keys.str.contains(SECRET_NAME)
    return found & ~keys.str.contains(_HARMLESS) if found.any() else found


def _where(text: pl.Series, clue: str, masking: Masking) -> pl.Series:
    """Mask the text that holds a clue, each distinct value once."""
    suspects = text.filter(text.str.contains(clue)).unique()
    if suspects.is_empty() or (cleaned := masking(suspects)).equals(suspects):
        return text
    return text.replace(suspects, cleaned)


def _in_any_encoding(text: pl.Series) -> pl.Series:
    text = _where(text, "&(?:quot|apos|lt|gt|#3[49]|#x2[27]);", partial(_decoded, codes=_ENTITIES))
    return _where(_by_rules(text), "%[2-7][[:xdigit:]]", partial(_decoded, codes=_PERCENTS))


def _decoded(text: pl.Series, codes: dict[str, str]) -> pl.Series:
    """Text is decoded only if that shows a secret, which is then masked."""
    plain = text
    for _ in range(2):  # a URL inside a URL
        plain = plain.str.replace_many(codes, ascii_case_insensitive=True)
    cleaned = _by_rules(plain)
    return cleaned.zip_with(cleaned != plain, text)


def _by_rules(text: pl.Series) -> pl.Series:
    for clue, rules in FAMILIES.items():
        places = text.str.contains(clue).arg_true()
        if not places.is_empty():
            text = text.clone().scatter(places, _replaced(text.gather(places), rules))
    return text


def _replaced(text: pl.Series, rules: Sequence[Rule]) -> pl.Series:
    replaced = pl.first()
    for rule in rules:
        replaced = replaced.str.replace_all(*rule)
    return text.to_frame().select(replaced.str.replace_all(f"[{MARKS}]", "")).to_series()
