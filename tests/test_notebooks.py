"""The notebooks run, on the demo and the public API alone."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT
from tests.ui.browser import FIX_THE_DEMO

FINDS = {
    "1-tour": "load-inventory has failed",
    "2-the-step-behind-a-slowdown": "ir-selfhosted-01",
    "3-outage-post-mortem": "ORA-12541",
    "4-your-own-table": "slower",
    "5-what-it-means-and-what-comes-next": "CFO dashboard",
}


def test_every_notebook_is_run():
    assert {path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} == set(FINDS)


@pytest.mark.parametrize(("name", "finding"), FINDS.items())
def test_a_notebook_is_kept_with_small_outputs_that_need_no_script(name, finding):
    path = ROOT / "notebooks" / f"{name}.ipynb"
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert finding in str([cell.outputs for cell in cells]), "Run `make notebooks`."
    for cell in cells:
        kinds = {kind for output in cell.outputs for kind in output.get("data", ())}
        assert ("image/png" in kinds) == ("dilog.charts." in cell.source)
    assert not re.search(r"<script|/tmp/|/home/|/Users/|site-packages", path.read_text("utf-8"))
    assert path.stat().st_size < 250_000


@pytest.mark.parametrize(("name", "finding"), FINDS.items())
def test_a_notebook_runs_and_finds_its_story(name, finding):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not re.search(r"from dilog|import dilog\.|\._", "".join(cell.source for cell in cells))
    notebook.cells.insert(0, nbformat.v4.new_code_cell(FIX_THE_DEMO))
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in cells for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert finding in str(outputs)
