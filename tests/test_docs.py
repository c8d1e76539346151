"""The manual's links lead somewhere, and its commands and examples work on the demo."""

import inspect
import re
import shlex
import shutil

import click
import pytest
from markdown_it import MarkdownIt

import dilog
from dilog.cli import dilog as commands
from tests.support import ROOT, T0, cli

PAGES = {
    str(path.relative_to(ROOT)): MarkdownIt().enable("table").parse(path.read_text("utf-8"))
    for path in [
        ROOT / "README.md",
        *sorted((ROOT / "docs").rglob("*.md")),
        ROOT / "tests" / "cases" / "manual-0.1.0.md",
    ]
}
# Other tests run these, against a server of their own or at a smaller size.
RUN_ELSEWHERE = re.compile(r"dilog (?:ui|serve|consume|adf|oci|run)\b|.*(?:://|--watch|--lines)")
PLACES = {"s3://logs/oci/": "logs/oci", "exports/*.csv": "logs/**/*.csv", "exports/": "logs"}


def blocks(page, *languages):
    code = (token for token in PAGES[page] if token.type in ("fence", "code_block"))
    return [token.content for token in code if token.info in languages]


def typed(page):
    text = "".join(blocks(page, "", "console", "sh")).replace("\\\n", "")
    return [] if page == "docs/cli.md" else re.findall(r"(?m)^(?:[$>] )?(dilog [^\n|>]*)", text)


def on_the_demo(text):
    for place, here in PLACES.items():
        text = text.replace(place, here)
    return text


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    dilog.Store(folder / ".dilog").load(dilog.demo.write(folder / "logs", days=15, end=T0))
    return folder


@pytest.fixture
def in_demo(demo, tmp_path):
    shutil.copytree(demo / ".dilog", tmp_path / ".dilog")
    (tmp_path / "logs").symlink_to(demo / "logs")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    inline = (child for token in PAGES[page] for child in token.children or ())
    for link in filter(None, (token.attrs.get("href", token.attrs.get("src")) for token in inline)):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / file).resolve() if file else ROOT / page
            assert target.exists(), link
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", [*filter(typed, PAGES)])
def test_commands_are_understood_and_those_on_local_files_run(page, in_demo):
    for line in map(on_the_demo, typed(page)):
        command, words = commands, shlex.split(line, comments=True)[1:]
        rest = list(words)
        while isinstance(command, click.Group):
            command = command.commands[rest.pop(0)]
        given = command.make_context("dilog", rest).params
        is_the_readers_own = given.get("run_id") or given.get("finding_id")
        has_files = all(source.startswith("logs") for source in given.get("sources", ()))
        if has_files and not is_the_readers_own and not RUN_ELSEWHERE.match(line):
            result = cli(*words, *["--now", "latest"] * ("now" in given))
            assert result.exit_code in (0, 1), f"{line}\n{result.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, in_demo):
    names = {"dilog": dilog, "history": dilog.Store().history().at("latest")}
    for code in blocks(page, "python"):
        exec(on_the_demo(code), names)
    assert names["history"].runs().height


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_settings_examples_are_accepted(page, in_demo, tmp_path):
    for text in blocks(page, "toml"):
        if not text.startswith("[auth]"):  # Streamlit's
            (tmp_path / "shown.toml").write_text(text, "utf-8")
            result = cli("check", "logs/oci", "--settings", "shown.toml", "--no-alerts")
            assert result.exit_code in (0, 1), result.stderr


def test_the_library_page_names_only_methods_that_exist():
    tables = re.findall(r"(?m)^\|.*", (ROOT / "docs/python.md").read_text("utf-8"))
    named = set(re.findall(r"`(\w+)[(`]", "".join(tables)))
    assert named - set(dict(inspect.getmembers(dilog.History))) == set()
    assert len(named) > 30
