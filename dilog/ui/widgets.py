"""Widgets whose value is a parameter of the URL.

Streamlit's own binding keeps a value for each page, and puts an option's label in the URL.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import streamlit as st

from dilog.model.moments import zone
from dilog.ui.links import Value, param, params

Options = Sequence[str] | Mapping[str, str]
"""Values, or values with their labels."""


def change(**changes: Value) -> None:
    """Set parameters as one step of the browser's history, and go back to each first page."""
    kept: dict[str, Value] = {
        name: params(name) for name in st.query_params if not name.endswith("page")
    }
    given = {name: value for name, value in {**kept, **changes}.items() if value}
    st.query_params.from_dict({n: str(v) if isinstance(v, int) else v for n, v in given.items()})


def bound(name: str, value: Any, write: Callable[[Any], None] | None = None) -> dict[str, Any]:
    """The arguments that make a widget show `value` and write its changes to the URL."""
    key = f"url-{name}"
    st.session_state[key] = value
    store = write or (lambda chosen: change(**{name: chosen}))
    return {"key": key, "on_change": lambda: store(st.session_state[key])}


def _labelled(options: Options, chosen: Sequence[str] = ()) -> dict[str, str]:
    """A value from a pasted link stays visible, even if this history does not have it."""
    labels = dict(options) if isinstance(options, Mapping) else {value: value for value in options}
    return labels | {value: value for value in chosen if value not in labels}


def select(
    label: str, name: str, options: Options, default: str | None = None, **layout: Any
) -> str | None:
    """One of a list, else `default`. The options may be log text."""
    labels = _labelled(options)
    value = param(name) if param(name) in labels else default
    index = None if default is None else 0
    st.selectbox(label, labels, index, labels.__getitem__, **bound(name, value), **layout)
    return value


def multiselect(label: str, name: str, options: Options, **layout: Any) -> list[str]:
    """Any of a list. The options may be log text."""
    values = params(name)
    labels = _labelled(options, values)
    layout = {"placeholder": "All", "select_all": False, "filter_mode": "contains", **layout}
    st.multiselect(label, labels, format_func=labels.__getitem__, **bound(name, values), **layout)
    return values


def choice(
    label: str, name: str, options: Options, default: str | None = None, **layout: Any
) -> str:
    """One of a few buttons, else `default` or the first. Their labels are Markdown: no log text."""
    labels = _labelled(options)
    value = next((known for known in labels if known == param(name)), default or next(iter(labels)))
    st.segmented_control(
        label,
        list(labels),
        required=True,
        format_func=labels.__getitem__,
        **bound(name, value),
        **{"label_visibility": "collapsed", **layout},
    )
    return value


def toggle(label: str, name: str, **layout: Any) -> bool:
    """A switch that is off by default."""
    is_on = param(name) is not None
    st.toggle(label, **bound(name, is_on, lambda on: change(**{name: int(on)})), **layout)
    return is_on


def text_input(label: str, name: str, **layout: Any) -> str | None:
    """A line of text; None when it is empty."""
    st.text_input(label, **bound(name, param(name) or ""), **layout)
    return param(name)


def search_box(placeholder: str, **layout: Any) -> str | None:
    """The page's search words, which the URL keeps as `q`."""
    return text_input("Search", "q", placeholder=placeholder, icon=":material/search:", **layout)


def time_input(label: str, name: str, time: datetime, timezone: str) -> None:
    """A date and time, typed in `timezone`. The URL gets it with its offset."""

    def write(typed: datetime | None) -> None:
        change(**{name: typed.replace(tzinfo=zone(timezone)).isoformat() if typed else None})

    shown = time.astimezone(zone(timezone)).replace(tzinfo=None, second=0, microsecond=0)
    st.datetime_input(
        label,
        None,
        min_value=min(shown, shown.replace(year=2000, day=1)),
        max_value=shown + timedelta(days=3650),
        format="YYYY-MM-DD",
        width=200,
        **bound(name, shown, write),
    )
