"""The dashboard. Start it with `dilog ui`, or with `streamlit run app.py`."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from dilog.ui import frame
from dilog.ui.access import Guard
from dilog.ui.served import reading_ahead

PAGES = Path(__file__).parent / "pages"


def main() -> None:
    """Draw one page for one visitor."""
    frame.show(PAGES)


# As an App, so that a direct link to a page of a cold server also goes through `main`.
app = st.App(
    main, lifespan=reading_ahead, middleware=[Middleware(Guard)], on_script_error=frame.explain
)
