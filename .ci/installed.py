"""Installs dilog from its wheel and from a git URL, outside the checkout, and opens every page.

The environment gets no extras, so this also shows that a file-only user needs none.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.support import free_port, wait_for_port  # noqa: E402
from tests.ui.browser import Visitor, chromium  # noqa: E402

PAGES = sorted(page.stem for page in (ROOT / "pages").glob("*.py") if page.stem != "overview")


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, **options)


def open_pages(dilog, folder, pages):
    """The first of them is a direct link to a cold server."""
    port = free_port()
    command = [dilog, "ui", "--demo", "--port", str(port), "--no-browser"]
    with (
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server,
        chromium() as browser,
    ):
        try:
            wait_for_port(port)
            visitor = Visitor(browser, f"http://127.0.0.1:{port}/")
            for page in pages:
                assert (page or "overview").capitalize() in visitor.open(page).page.title(), page
            assert visitor.outside_requests == []
        finally:
            server.kill()


def main(work):
    os.environ.pop("PYTHONPATH", None)
    run("git", "clone", "--quiet", ROOT, work / "clone")
    run(
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--outdir",
        work / "dist",
        work / "clone",
        stdout=subprocess.DEVNULL,
    )
    [wheel] = (work / "dist").glob("*.whl")
    venv.create(work / "venv")
    python, dilog = work / "venv/bin/python", work / "venv/bin/dilog"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    for target, pages in (
        ([wheel], [*PAGES, ""]),
        (["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"], ["", *PAGES][::-1]),
    ):
        run(*install, *target, cwd=work)
        open_pages(dilog, work, pages)
        print(f"{target[-1]}: {len(pages)} pages served")
    run(dilog, "demo", "sample", cwd=work, stdout=subprocess.DEVNULL)
    for command in (
        ["load", "sample"],
        ["summary"],
        ["report", "--output", "report.html"],
        ["odi", "query"],
    ):
        run(dilog, *command, cwd=work, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
