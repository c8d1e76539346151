"""One record as an API, its command line and its SDKs spell it: `runId`, `run-id`, `run_id`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from dilog.model.schema import Schema

Style = Callable[[str], str]


def snake(name: str) -> str:
    """`runId` as `run_id`."""
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def kebab(name: str) -> str:
    """`runId` as `run-id`."""
    return snake(name).replace("_", "-")


def pascal(name: str) -> str:
    """`runId` as `RunId`."""
    return name[0].upper() + name[1:]


@dataclass(frozen=True)
class Spellings:
    """camelCase fields, and the other styles in which they may come."""

    camel: Schema
    styles: tuple[Style, ...]
    verbatim: tuple[str, ...] = ()
    """Fields whose inside is never respelled."""

    def of(self, *names: str) -> frozenset[str]:
        """Every spelling of these names."""
        return frozenset(style(name) for name in names for style in (str, *self.styles))

    def column(self, name: str) -> pl.Expr:
        """A text field of decoded records, however it was spelled."""
        return pl.coalesce(sorted(self.of(name)))

    @property
    def fields(self) -> Schema:
        """The fields to decode."""
        return self._widened(self.camel)

    def unified(self, records: pl.DataFrame) -> pl.DataFrame:
        """Decoded records with camelCase fields only."""
        return records.select("file", "line", *self._merged(records.get_columns(), self.camel))

    def _widened(self, fields: Mapping[str, Any]) -> Schema:
        return {
            spelling: dtype if name in self.verbatim else self._widened_type(dtype)
            for name, dtype in fields.items()
            for spelling in sorted(self.of(name))
        }

    def _widened_type(self, dtype: Any) -> Any:
        if isinstance(dtype, pl.Struct):
            return pl.Struct(self._widened(dtype.to_schema()))
        if isinstance(dtype, pl.List):
            return pl.List(self._widened_type(dtype.inner))
        if isinstance(dtype, pl.Map):
            return pl.Map(dtype.key, self._widened_type(dtype.value))
        return dtype

    def _merged(self, columns: Iterable[pl.Series], fields: Mapping[str, Any]) -> list[pl.Expr]:
        """Files mostly have one spelling, so the empty columns of the others are left out."""
        used = {column.name for column in columns if column.count()}
        merged = []
        for name, dtype in fields.items():
            value = pl.coalesce(sorted(self.of(name) & used) or name)
            merged.append(self._narrowed(value, name, dtype).alias(name))
        return merged

    def _narrowed(self, value: pl.Expr, name: str, dtype: Any) -> pl.Expr:
        if name in self.verbatim or not dtype.is_nested() or dtype == self._widened_type(dtype):
            return value
        element = pl.element()
        if isinstance(dtype, pl.List):
            return value.list.eval(self._narrowed(element, name, dtype.inner))
        if isinstance(dtype, pl.Map):
            member = self._narrowed(element.struct["value"], name, dtype.value)
            entries = value.map.entries().list.eval(pl.struct(element.struct["key"], value=member))
            return entries.cast(dtype)
        members = {
            key: self._narrowed(
                pl.coalesce(value.struct[s] for s in sorted(self.of(key))), key, inner
            )
            for key, inner in dtype.to_schema().items()
        }
        return pl.struct(member.alias(key) for key, member in members.items())
