"""Runs the notebooks and saves their outputs, with charts as pictures, which GitHub can show.

The set-up is not saved, so whoever runs a notebook gets today's demo and interactive charts.
"""

import base64
import io
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

SET_UP = """
import functools, altair, dilog.demo
altair.renderers.enable("png")
dilog.demo.history = functools.partial(dilog.demo.history, end="2026-03-18T06:00")
"""


def with_fewer_colours(png: str) -> str:
    smaller, picture = io.BytesIO(), Image.open(io.BytesIO(base64.b64decode(png)))
    picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(smaller, "PNG")
    return base64.b64encode(smaller.getvalue()).decode()


def renew(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    metadata = notebook.metadata.copy()
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SET_UP))
    NotebookClient(notebook, timeout=300, record_timing=False).execute()
    del notebook.cells[0]
    notebook.metadata = metadata
    for number, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
        cell.execution_count = number
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = number
            if "text/html" in output.get("data", ()):
                output.data.pop("text/plain", None)  # the same table again
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = with_fewer_colours(output.data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in [*map(Path, sys.argv[1:])] or sorted(Path(__file__).parent.glob("*.ipynb")):
        renew(path)
