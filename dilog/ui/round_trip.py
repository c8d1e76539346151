"""What Streamlit forgets on the way to an OIDC provider and back: the page, and what went wrong."""

import re
from urllib.parse import quote, unquote, urlsplit

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response

_PAGE, _OUTCOME = "dilog-page", "dilog-sign-in"
_LONGEST_PAGE, _SIGN_IN_S, _RETURN_S = 1000, 3600, 60


def remember(request: HTTPConnection, answer: MutableHeaders) -> None:
    """Add to the headers of Streamlit's answer, if the request is part of signing in or out."""
    path, asked = request.scope["path"], request.query_params
    if path.endswith("/auth/login"):
        left = urlsplit(request.headers.get("referer", ""))
        page = quote(f"{left.path.rpartition('/')[2]}?{left.query}".removesuffix("?"), safe="")
        _set(answer, _PAGE, page if len(page) <= _LONGEST_PAGE else "", _SIGN_IN_S)
    elif path.endswith("/auth/logout"):
        _set(answer, _OUTCOME, "", 0)
    elif path.endswith("/oauth2callback") and ("code" in asked or "error" in asked):
        error = re.fullmatch("[a-z_]{1,40}", asked.get("error", ""))
        _set(answer, _OUTCOME, error[0] if error else "no_valid_token", _RETURN_S)
        if "location" in answer:  # relative, so that it can only be a page of this dashboard
            page = unquote(request.cookies.get(_PAGE, ""))
            name, mark, query = page.partition("?")
            answer["location"] = f"./{quote(name, safe='')}{mark}{quote(query, safe='=&%+')}"
            _set(answer, _PAGE, "", 0)


def failure() -> str | None:
    """For a visitor who is not signed in: why not, if they have just come back from trying."""
    outcome = st.context.cookies.get(_OUTCOME)
    told = f"The provider did not sign you in ({outcome}). The server's log says more."
    return told if outcome else None


def _set(answer: MutableHeaders, name: str, value: str, seconds: int) -> None:
    carrier = Response()
    carrier.set_cookie(name, value, seconds, httponly=True)
    answer.append("set-cookie", carrier.headers["set-cookie"])
