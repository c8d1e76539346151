"""The headers of a table's cost column, and the currency or unit that they name."""

import re

CREDITS = "credits"

_CODES = "usd eur gbp chf cad aud nzd jpy inr brl sek nok dkk pln cny sgd mxn zar"
_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP"}
SIGN = f"[{''.join(_SIGNS)}]"
_COSTS = "cost total_cost run_cost job_cost estimated_cost est_cost compute_cost costs spend"
HEADERS = " ".join(
    [
        *(
            spelling
            for cost in _COSTS.split()
            for code in _CODES.split()
            for spelling in (f"{cost}_{code}", f"{cost}_in_{code}", f"{code}_{cost}")
        ),
        _COSTS,
        "kosten costo coste custo",
        "credits credits_used credits_consumed total_credits credits_attributed_compute",
    ]
)
"""Best first: money before credits."""


def currency_name(text: str) -> str:
    """`USD` for `$` or `usd`. Other names stay as they are."""
    return _SIGNS.get(text) or (text.upper() if text.lower() in _CODES.split() else text)


def unit_named(header: str) -> str | None:
    """`USD` for `cost_usd` or `Cost ($)`, `credits` for `CREDITS_USED`; else None."""
    letters, codes = re.sub(r"[\W_]", "", header.lower()), _CODES.replace(" ", "|")
    if found := re.search(f"^(?:{codes})|(?:{codes})$", letters) or re.search(SIGN, header):
        return currency_name(found[0])
    return CREDITS if letters.startswith(("credit", "totalcredit")) else None
