"""The import rules of docs/architecture.md, and the packaging."""

import ast
import tomllib

import pytest

from tests.support import ROOT

LAYERS = ("model", "wording", "sources", "parsing", "readers", "store", "analysis", "charts")
APPLICATION = ("report", "settings", "history", "ingest", "actions", "alerts", "demo")
FRONTS = ("dilog/cli", "dilog/ui", "dilog/api", "pages", "app.py")


def imports(path):
    """The parts of dilog that a file imports, such as `model` or `history`."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return {f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "dilog"}


def offenders(files, is_forbidden):
    found = {
        str(path.relative_to(ROOT)): set(filter(is_forbidden, imports(path))) for path in files
    }
    assert found
    return {file: parts for file, parts in found.items() if parts}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_itself_the_model_and_the_wording(layer):
    files = (ROOT / "dilog" / layer).rglob("*.py")
    below = (layer, "model", "wording", *(["parsing"] if layer == "readers" else []))
    assert offenders(files, lambda part: part not in below) == {}


@pytest.mark.parametrize("folder", APPLICATION)
def test_a_folder_of_the_application_imports_none_that_comes_after_it(folder):
    after = APPLICATION[APPLICATION.index(folder) + 1 :]
    assert offenders((ROOT / "dilog" / folder).rglob("*.py"), lambda part: part in after) == {}


def test_nothing_but_a_front_imports_a_front():
    fronts = [ROOT / name for name in (*FRONTS, "dilog/__main__.py")]
    files = [p for p in (ROOT / "dilog").rglob("*.py") if not any(map(p.is_relative_to, fronts))]
    assert offenders(files, lambda part: part in ("cli", "ui", "api")) == {}


@pytest.mark.parametrize("front", FRONTS)
def test_a_front_imports_only_the_application_the_charts_and_the_model(front):
    files = [ROOT / front] if front.endswith(".py") else (ROOT / front).rglob("*.py")
    assert offenders(files, lambda part: part in set(LAYERS) - {"model", "wording", "charts"}) == {}


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = (
        path for ending in ("py", "sql", "css") for path in (ROOT / "dilog").rglob(f"*.{ending}")
    )
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in files}
    assert set(listed) - {"dilog._app", "dilog._app.pages"} == found
