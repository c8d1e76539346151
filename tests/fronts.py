"""One question put to every front: the command, the Overview and the report."""

import re
from functools import cache
from html import unescape

from streamlit.components.v2 import manifest_scanner
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from dilog.ui import served
from tests.support import ROOT, cli

# Every AppTest would read the metadata of all installed packages again.
manifest_scanner.scan_component_manifests = cache(manifest_scanner.scan_component_manifests)

CASES = ROOT / "tests" / "cases"
_SCRIPT = f"""
from pathlib import Path
from dilog.ui import frame
frame.show(Path({str(ROOT / "pages")!r}))
"""


class Overview:
    """The page, drawn in this process on SOURCEs or the store. `query` is in its address."""

    def __init__(self, monkeypatch, *sources, demo=False, **query):
        monkeypatch.setenv("DILOG_UI_LAUNCH", "{}")
        served.Launch([str(source) for source in sources], demo).announce()
        served.served.clear()
        self.app = AppTest.from_string(_SCRIPT, default_timeout=120)
        self.app.query_params.update(query)
        self.app.run()

    def open(self, page, **query):
        """Go on to any other page."""
        self.app._page_hash = calc_hash(page)  # switch_page knows only files beside the script
        self.app.query_params = query
        self.app.run()
        return self

    @property
    def markup(self):
        bodies = [element.proto.body for element in self.app.main.get("html")]
        errors = [error.message for error in self.app.exception]
        return "\n".join([body for body in bodies if body.startswith("<div")] + errors)

    @property
    def text(self):
        return unescape(re.sub("<[^>]*>", "", self.markup))

    def click(self, label):
        next(button for button in self.app.button if button.label == label).click().run()
        return self

    def decide(self, label, note=""):
        self.click(label).app.text_input[0].set_value(note)
        return self.click("Save")


def said(monkeypatch, *sources, now="latest", job=None):
    """The exit code of `check`, and what it, the Overview and the report say."""
    options = [*sources, "--now", now, *(["--job", job] if job else [])]
    check, report = cli("check", *options), cli("report", *options)
    page = Overview(monkeypatch, *sources, now=now, **({"job": job} if job else {}))
    return check.exit_code, [check.output, page.text, report.output.replace("\\", "")]
