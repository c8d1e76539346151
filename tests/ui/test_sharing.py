"""The manual's ways to share the dashboard, with a real nginx and a real OIDC provider."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, free_port, missing, wait_for_port
from tests.ui import adf_logs

NGINX = """daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; scgi_temp_path unused; uwsgi_temp_path unused;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}"""


def example(language, word):
    """The one block of the manual that is in this language and has this word."""
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    blocks = re.findall(rf"^```{language}\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if word in block)
    return block


@pytest.fixture
def start():
    """Runs a program until the test ends, and waits for its port."""
    with ExitStack() as programs:

        def run(port, *command):
            program = programs.enter_context(subprocess.Popen([*map(str, command)]))
            programs.callback(program.kill)
            wait_for_port(port)

        yield run


@pytest.fixture
def behind_nginx(start, serve, tmp_path):
    """Starts the dashboard and nginx as the manual does. Its `url` is known beforehand."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not nginx:
        missing("nginx")
    port = free_port()

    def run(*arguments, token):
        variables = dict(re.findall(r"(\w+)=(\S+)", example("sh", "BASE_URL_PATH")))
        inner = urlsplit(serve(*arguments, **variables | {"DILOG_UI_TOKEN": token})).port
        location = example("nginx", "proxy_pass").replace(":8501", f":{inner}")
        (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, location=location))
        start(port, nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")

    run.url = f"http://127.0.0.1:{port}/dilog/"
    return run


@pytest.fixture
def provider(start, behind_nginx, tmp_path):
    """Starts the provider, and writes the manual's secrets.toml for it."""
    find = ["node", "-e", "require.resolve('oidc-provider')"]
    if not shutil.which("node") or subprocess.run(find, capture_output=True).returncode:
        missing("npm's oidc-provider, in NODE_PATH,")
    if not find_spec("authlib"):
        missing("the oidc extra")
    port, callback = free_port(), behind_nginx.url + "oauth2callback"
    start(port, "node", Path(__file__).with_name("oidc_provider.cjs"), port, callback)
    secrets = example("toml", "[auth]")
    for name, value in {
        "redirect_uri": callback,
        "client_id": "dilog",
        "client_secret": "secret",
        "server_metadata_url": f"http://127.0.0.1:{port}/.well-known/openid-configuration",
    }.items():
        secrets = re.sub(f"{name} = .*", f'{name} = "{value}"', secrets)
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text(secrets)


def test_behind_nginx_the_token_pages_links_uploads_and_downloads_work(
    behind_nginx, visit, tmp_path
):
    url = behind_nginx.url
    behind_nginx(adf_logs.write(tmp_path / "logs.json", adf_logs.run("payroll")), token="sesame")
    with urlopen(url + "_stcore/health") as health:
        assert health.status == 200

    visitor = visit(url, bypass_csp=False)
    page, failed = visitor.page, []
    assert page.goto(url + "runs?q=pay").status == 401
    page.on("response", lambda answer: answer.status >= 400 and failed.append(answer.url))
    page.get_by_label("Access token").fill("sesame")
    visitor.click(page.get_by_role("button"))  # a page can only come over the websocket
    assert page.url == url + "runs?q=pay"
    with page.expect_download() as download:
        visitor.main.get_by_role("button", name="CSV").click()
    assert "payroll" in download.value.path().read_text()
    assert visitor.click("payroll").page.url.startswith(url)

    # Larger than the 1 MB that nginx takes by default.
    large = adf_logs.write(tmp_path / "large.json", adf_logs.run("upload", text="x " * 400_000))
    assert large.stat().st_size > 1 << 20
    visitor.menu("Sources").drop(large)
    expect(visitor.main).to_contain_text("large.json")
    assert "upload" in visitor.menu("Runs").text
    assert [address for address in failed if "/runs/_stcore/" not in address] == []


@pytest.mark.usefixtures("provider")
def test_a_provider_signs_in_and_the_list_says_who_gets_further(behind_nginx, visit, tmp_path):
    (tmp_path / "dilog.toml").write_text(example("toml", "allow = "))
    behind_nginx(adf_logs.write(tmp_path / "logs.json", adf_logs.run("payroll")), token="")
    visitor = visit(behind_nginx.url, bypass_csp=False).open("runs?q=pay")
    page, button = visitor.page, lambda name: visitor.page.get_by_role("button", name=name)

    def sign_in(user, choice="Continue"):
        assert "payroll" not in page.content()
        button("Sign in").click()
        page.locator("[name=user]").fill(user)
        visitor.click(button(choice))

    def sign_out():
        button("Sign out").click()
        visitor.click(button("Leave"))

    sign_in("", "Cancel")
    assert "The provider did not sign you in (access_denied)" in visitor.text

    for user, refusal in {
        "eve@example.com.other.example": "eve@example.com.other.example may not see",
        "unverified@example.com": "gave no verified email address",
    }.items():
        sign_in(user)
        assert refusal in visitor.text
        assert "payroll" not in visitor.open("jobs").page.content()
        sign_out()

    visitor.open("runs?q=pay")
    sign_in("Ann@Example.com")
    assert page.url == behind_nginx.url + "runs?q=pay"
    assert "payroll" in visitor.text
    sign_out()
    assert "Sign in to see" in visitor.open("runs").text
    assert "did not sign you in" not in visitor.text
