"""Who gets in. Every server here is on loopback; other addresses are only named to a stub app."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from dilog import DilogError, Settings
from dilog.ui import access
from tests.support import cli
from tests.ui import adf_logs


def answer(kind="http", *, address="127.0.0.1", path="/", query="", **headers):
    """The guard's first message to a visitor, or "let in"."""
    sent = []

    async def app(scope, receive, send):
        sent.append("let in")

    async def send(message):
        sent.append(message)

    headers = {"host": "localhost:8501", **headers}
    scope = {
        "type": kind,
        "method": "GET",
        "scheme": "http",
        "server": (address, 8501),
        "path": path,
        "query_string": query.encode(),
        "headers": [(k.replace("_", "-").encode(), v.encode()) for k, v in headers.items()],
    }
    # Playwright keeps an event loop running in this thread.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, access.Guard(app)(scope, None, send)).result()
    return sent[0]


@pytest.mark.parametrize("host", ["localhost:8501", "127.0.0.1:8501", "[::1]:8501"])
def test_this_machine_needs_no_token(host):
    assert answer(host=host) == answer("websocket", host=host, origin=f"http://{host}") == "let in"


@pytest.mark.parametrize(
    "arrival",
    [{"address": "192.0.2.7"}, {"host": "dilog.example"}, {"x_forwarded_for": "192.0.2.7"}],
)
def test_without_a_token_or_login_nobody_else_gets_in(arrival):
    assert answer(**arrival)["status"] == 403
    assert answer("websocket", **arrival)["type"] == "websocket.close"


def test_a_websocket_from_another_site_never_reaches_the_app():
    assert answer("websocket", origin="http://other.example")["type"] == "websocket.close"


def test_the_token_buys_a_cookie_that_lets_a_visitor_in_on_any_address(monkeypatch):
    monkeypatch.setenv(access.TOKEN, "sesame")
    remote = {"address": "192.0.2.7", "host": "dilog.example"}
    assert answer(**remote)["status"] == answer(query="token=wröng", **remote)["status"] == 401
    assert answer("websocket", **remote)["type"] == "websocket.close"
    assert answer(path="/_stcore/health", **remote) == "let in"

    headers = dict(answer(path="/runs", query="q=a&token=sesame", **remote)["headers"])
    assert headers[b"location"] == b"./runs?q=a"
    assert b"HttpOnly" in headers[b"set-cookie"]
    assert b"sesame" not in headers[b"set-cookie"]
    cookie = headers[b"set-cookie"].decode().partition(";")[0]
    assert (
        answer(cookie=cookie, **remote) == answer("websocket", cookie=cookie, **remote) == "let in"
    )

    monkeypatch.setenv(access.TOKEN, "changed")
    assert answer(cookie=cookie, **remote)["status"] == 401


@pytest.mark.parametrize(("address", "has_token"), [("0.0.0.0", True), ("127.0.0.1", False)])
def test_the_command_makes_a_token_for_any_address_but_loopback(monkeypatch, address, has_token):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("streamlit.web.cli.main", lambda *_, **__: None)
    monkeypatch.setattr("dilog.cli.ui._say_where", lambda host: None)
    told = cli("ui", "--demo", "--address", address).stderr
    assert (access.TOKEN in os.environ) == has_token
    assert os.environ.get(access.TOKEN, "") in told


def test_the_command_reports_a_wrong_source_before_it_starts():
    result = cli("ui", "nowhere")
    assert result.exit_code == 2
    assert "nowhere" in result.stderr


def test_a_shared_dashboard_asks_for_the_token_and_takes_no_paths(serve, visit, tmp_path):
    logs = adf_logs.write(tmp_path / "logs.json", adf_logs.run("payroll"))
    url = serve(logs, **{access.TOKEN: "sesame"})
    for path in ("runs", "media/x.csv", "_stcore/host-config"):
        with pytest.raises(HTTPError, match="401") as refusal:
            urlopen(Request(url + path))
        refusal.value.close()

    visitor = visit(url, bypass_csp=False)
    page = visitor.page
    page.goto(url + "runs?q=pay")
    for token, outcome in (("wrong", "That is not the token"), ("sesame", "payroll")):
        page.get_by_label("Access token").fill(token)
        page.get_by_role("button").click()
        page.get_by_text(outcome).first.wait_for()
    assert page.url == url + "runs?q=pay"
    assert "Drop logs" in visitor.open("sources").text
    assert not visitor.main.get_by_role("textbox").count()
    assert visitor.menu("Overview").main.locator("svg.marks").count() == 2


def test_a_misspelt_allow_list_lets_nobody_in():
    with pytest.raises(DilogError, match="'alow' is not a setting"):
        access.is_allowed("ann@example.com", Settings({"dashboard": {"alow": []}}))
