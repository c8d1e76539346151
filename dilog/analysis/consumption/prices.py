"""The `[prices]` section: what an hour, a billing unit or another currency costs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from dilog.model.costs import currency_name

HOUR = "hour"


def _plain(unit: str) -> str:
    """`DIUHours` and `billed_diu_hours` are one unit; so are `GB billed` and `GB`."""
    return re.sub(r"[\W_]|billed|^per(?=[\W_])", "", currency_name(unit).lower()).removesuffix("s")


@dataclass(frozen=True)
class Prices:
    """Each price by its system, or None for every system, and its unit."""

    currency: str | None = None
    amounts: Mapping[tuple[str | None, str], float] = field(default_factory=dict)

    @classmethod
    def of(cls, section: Mapping[str, Any]) -> Self:
        """From the validated settings, where a table holds the prices of one system."""
        amounts: dict[tuple[str | None, str], float] = {}
        for key, value in section.items():
            if isinstance(value, dict):
                amounts |= {(key.lower(), _plain(unit)): price for unit, price in value.items()}
            elif key != "currency":
                amounts[None, _plain(key)] = value
        currency = section.get("currency")
        return cls(currency and currency_name(currency), amounts)

    def of_unit(self, system: str, unit: str | None) -> float | None:
        """The system's own price, else the general one."""
        name = _plain(unit or "units")
        return self.amounts.get((system.lower(), name), self.amounts.get((None, name)))
