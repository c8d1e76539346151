"""Who may ask, and how much they may send."""

import hmac
import zlib
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dilog.loopback import is_loopback
from dilog.service.faults import RefusalError

__all__ = ["Guard", "is_loopback"]

_NOT_SHARED = "without DILOG_API_TOKEN, this server answers only its own machine"


class Guard:
    """ASGI middleware. Paths that start with one of `public` hold no data, and need no token."""

    def __init__(self, app: ASGIApp, token: str, max_body: int, public: Sequence[str]) -> None:
        self._app, self._token, self._max_body = app, token, max_body
        self._public = tuple(public)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on with its whole, unpacked body, or answer in the app's place."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            if not self._token:
                _require_local(scope)
            elif not scope["path"].startswith(self._public):
                self._require_token(Headers(scope=scope))
            unsent = [await self._body(Request(scope, receive))]
        except RefusalError as refusal:
            return await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return {"type": "http.request", "body": unsent.pop()} if unsent else await receive()

        return await self._app(scope, replay, send)

    def _require_token(self, headers: Headers) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise RefusalError(401, "Authorization", "send the token, after the word Bearer")
        if not hmac.compare_digest(given.strip().encode("latin-1"), self._token.encode()):
            raise RefusalError(401, "Authorization", "that is not the token")

    async def _body(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            self._require_small(body)
        if not body:
            return b""
        # A page of another site can post a form or plain text, but not JSON without asking first.
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind != "application/json" and not kind.endswith("+json"):
            raise RefusalError(415, "Content-Type", "it must be application/json")
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise RefusalError(415, "Content-Encoding", "it must be gzip, or left out")
        return self._inflated(body) if encoding == "gzip" else bytes(body)

    def _inflated(self, packed: bytearray) -> bytes:
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
        try:
            body = inflater.decompress(packed, self._max_body + 1)
        except zlib.error as error:
            raise RefusalError(400, "body", f"the gzip data is damaged ({error})") from error
        self._require_small(body)
        if not inflater.eof or inflater.unused_data:
            raise RefusalError(400, "body", "it is not one whole gzip stream")
        return body

    def _require_small(self, body: bytes | bytearray) -> None:
        if len(body) > self._max_body:
            reason = f"it is larger than {self._max_body >> 20} MB; split it, or raise --max-body"
            raise RefusalError(413, "body", reason)


def _require_local(scope: Scope) -> None:
    """A proxy, a site that rebinds its name and a page of another site all arrive on loopback."""
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    address, _ = scope.get("server") or ("", None)
    if not (is_loopback(address) and is_loopback(name.lower())):
        raise RefusalError(403, "Host", _NOT_SHARED)
    for header in ("Forwarded", "X-Forwarded-For"):
        if header in headers:
            raise RefusalError(403, header, _NOT_SHARED)
    if headers.get("origin") not in (None, f"http://{host}"):
        raise RefusalError(403, "Origin", "pages of other sites may not call this server")
