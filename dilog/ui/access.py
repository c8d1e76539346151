"""Who may see the dashboard (this machine, a token's holders, a login), and who may change what."""

import hashlib
import hmac
import os
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import parse_qs, urlencode, urlsplit

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dilog.model import errors
from dilog.model.errors import DilogError
from dilog.model.loopback import is_loopback
from dilog.settings import Settings
from dilog.ui import round_trip
from dilog.ui.text import notice, say, title

TOKEN = "DILOG_UI_TOKEN"
Right = Literal["decide", "remove"]
_RIGHTS = {
    "decide": "acknowledge, retire or accept a finding",
    "remove": "remove from the store, or change how its files are read",
}
_COOKIE_DAYS, _LONGEST_FORM = 30, 4096
_HEADERS = {
    # Should log text ever become markup, it still cannot make the browser call out.
    "Content-Security-Policy": "img-src 'self' data: blob:; font-src 'self' data:; "
    "media-src 'self'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
}
_NOT_SHARED = (
    "This dashboard answers only on its own machine. "
    f"To share it, set {TOKEN} to an access token or set up an OIDC login."
)
_SIGN_IN = """<!doctype html><html lang="en"><meta charset="utf-8"><title>dilog</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<body style="font: 16px system-ui; max-width: 22rem; margin: 20vh auto"><h1>dilog</h1>
<form method="post"><p>{}</p><p><label>Access token<br>
<input name="token" type="password" size="30" required autofocus></label></p>
<button>Open the dashboard</button></form></html>"""


def uses_oidc() -> bool:
    """Whether Streamlit's secrets have an [auth] section."""
    return st.secrets.load_if_toml_exists() and "auth" in st.secrets


def is_shared() -> bool:
    """Whether visitors may be other people than the one who started the server."""
    return bool(os.environ.get(TOKEN)) or uses_oidc()


class Guard:
    """ASGI middleware in front of every page, upload, download and websocket."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.token = os.environ.get(TOKEN, "")
        # The cookie proves the token without holding it. Its name differs between dashboards,
        # because browsers do not tell cookies apart by port.
        self.proof = hmac.new(self.token.encode(), b"dilog", hashlib.sha256).hexdigest()
        self.cookie = f"dilog-{hashlib.sha256(self.proof.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer in the app's place, unless the visitor may pass."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                round_trip.remember(HTTPConnection(scope), MutableHeaders(scope=message))
            await send(message)

        answer: ASGIApp = self.app
        if scope["type"] == "websocket":
            connection = HTTPConnection(scope)
            if not (self._admits(connection) and _is_own_origin(connection)):
                answer = WebSocketClose(1008)
        elif scope["type"] == "http" and not _is_health_check(scope):
            answer = await self._instead(Request(scope, receive)) or self.app
        await answer(scope, receive, send_with_headers)

    def _admits(self, visit: HTTPConnection) -> bool:
        if self.token:
            return _equal(visit.cookies.get(self.cookie, ""), self.proof)
        # The Host header too: a proxy, or a site that rebinds its name, also arrives on loopback.
        address, _ = visit.scope.get("server") or ("", None)
        is_proxied = "x-forwarded-for" in visit.headers or "forwarded" in visit.headers
        is_local = is_loopback(address) and is_loopback(visit.url.hostname) and not is_proxied
        return is_local or uses_oidc()

    async def _instead(self, request: Request) -> Response | None:
        offered = request.query_params.get("token") if self.token else None
        if offered is None and self._admits(request):
            return None
        if not self.token:
            return PlainTextResponse(_NOT_SHARED, 403)
        if offered is None and request.method == "POST":
            offered = await _posted_token(request)
        if offered is None:
            return HTMLResponse(_SIGN_IN.format("Ask whoever runs it for the token."), 401)
        if not _equal(offered.strip(), self.token):
            return HTMLResponse(_SIGN_IN.format("That is not the token."), 401)
        query = urlencode(
            [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        )
        page = request.url.path.rpartition("/")[2]
        response = RedirectResponse(f"./{page}?{query}".removesuffix("?"), 303)
        is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            self.cookie, self.proof, _COOKIE_DAYS * 86400, secure=is_secure, httponly=True
        )
        return response


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _is_health_check(scope: Scope) -> bool:
    base = st.get_option("server.baseUrlPath").strip("/")
    return bool(scope["path"].strip("/") == f"{base}/_stcore/health".strip("/"))


def _is_own_origin(visit: HTTPConnection) -> bool:
    """Streamlit checks this too, but asks an outside service for our address to do so."""
    origin = visit.headers.get("origin")
    return (
        origin is None
        or urlsplit(origin).netloc == visit.headers.get("host")
        or origin in st.get_option("server.corsAllowedOrigins")
    )


async def _posted_token(request: Request) -> str:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LONGEST_FORM:
            return ""
    return parse_qs(body.decode(errors="replace")).get("token", [""])[0]


def is_allowed(email: str, settings: Settings) -> bool:
    """Whether `dashboard.allow` lists this address. Without the setting, every login counts."""
    return _lists(settings.checked.get("dashboard", {}).get("allow", ["*"]), email)


def may(right: Right, settings: Settings) -> bool:
    """Whether this visitor may do so for everyone. A token tells nobody apart: only `*` fits it."""
    if not is_shared():
        return True
    if uses_oidc() and not st.user.get("is_logged_in"):
        return False
    return _lists(settings.checked.get("dashboard", {}).get(f"may_{right}", []), _email())


def refusal(right: Right) -> str:
    """What a visitor without this right is told."""
    return (
        f"On this shared dashboard you may not {_RIGHTS[right]}. "
        f"Whoever runs it can allow that with may_{right} under [dashboard] in dilog.toml."
    )


def require(right: Right, settings: Settings) -> None:
    """Call it just before the action, whatever buttons were drawn."""
    if not may(right, settings):
        raise DilogError(refusal(right))


def _lists(patterns: list[str], email: str) -> bool:
    return any(fnmatchcase(email.lower(), pattern.lower()) for pattern in patterns)


def _email() -> str:
    """Empty without a login, or if the provider has not verified it."""
    is_known = uses_oidc() and st.user.get("email_verified") is not False
    return str(st.user.get("email") or "") if is_known else ""


def login() -> str | None:
    """Who is signed in, where there is a login."""
    who = uses_oidc() and (st.user.get("email") or st.user.get("name"))
    return str(who) if who else None


def require_login(settings: Settings) -> None:
    """With OIDC set up, end the page unless an allowed visitor is signed in."""
    if not uses_oidc():
        return
    if not st.user.get("is_logged_in"):
        title("dilog")
        errors.require("authlib", "oidc")
        if failure := round_trip.failure():
            notice(failure, tone="bad")
        say("Sign in to see this dashboard.")
        st.button("Sign in", type="primary", on_click=st.login)
        st.stop()
    if not is_allowed(email := _email(), settings):
        notice(f"{email or 'This account'} may not see this dashboard.", tone="bad")
        if not email:
            say("The provider gave no verified email address for it in the ID token.")
        st.button("Sign out", on_click=st.logout)
        st.stop()
