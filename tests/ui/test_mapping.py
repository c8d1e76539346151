"""The form, as a visitor uses it. The tests share one server, whose store each finds empty."""

import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

import dilog
from tests.support import ROOT
from tests.ui.browser import dashboard

CASES = ROOT / "tests" / "cases"
ORDERS = "order_id,customer,price,when\n1,Ann,3.5,2026-12-13 02:00\n"
SAVE, USE = "Save to the store", "Use this reading"


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("form")
    with dashboard(folder=folder) as started:
        started.folder = folder
        yield started


@pytest.fixture
def store(server):
    shutil.rmtree(server.folder / ".dilog", ignore_errors=True)
    return dilog.Store(server.folder / ".dilog")


@pytest.fixture
def me(visit, server, store):
    return Hands(visit(server.url).open("sources"))


class Hands:
    """What a visitor does on the Sources page and in the form."""

    def __init__(self, visitor):
        self.visitor, self.page, self.main = visitor, visitor.page, visitor.main
        self.form = self.page.get_by_role("dialog")
        self.rows = self.main.locator(".st-key-tables > *")

    def drop(self, *files):
        self.visitor.drop(*files)
        return self

    def type_in(self, path):
        field = self.main.get_by_role("textbox", name="Or read a folder")
        field.fill(str(Path(path).absolute()))
        with self.visitor.redrawing():
            field.press("Enter")
        return self

    def press(self, button, row=None):
        """In a table's row, else in the form if one is open."""
        place = self.form if self.form.count() else self.page
        place = self.rows.filter(has_text=row) if row else place
        self.visitor.click(place.get_by_role("button", name=button, exact=True))
        return self

    def field(self, label):
        title = self.page.get_by_test_id("stWidgetLabel").filter(has_text=label)
        return self.form.locator(".stSelectbox, .stMultiSelect").filter(has=title).first

    def choose(self, label, option):
        box = self.field(label).get_by_role("combobox")
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.get_by_text("How to read this table").click()  # closes the list
        return self

    def clear(self, label):
        self.field(label).locator("[aria-label^=Clear]").click()
        return self

    def value(self, label):
        return self.field(label).get_by_role("combobox")


def test_a_correction_is_asked_once_and_outlasts_a_restart(me, store, serve, visit):
    Path("again.csv").write_bytes((CASES / "nacht_kw50.csv").read_bytes().replace(b"2026", b"2025"))
    me.drop(CASES / "nacht_kw50.csv", "again.csv")
    expect(me.rows).to_have_count(1)
    me.press("Correct")
    expect(me.field("Job name")).to_contain_text("Prozess")
    expect(me.value("Duration")).to_have_value("Dauer")
    expect(me.form).to_contain_text("This gives 14 runs")
    me.choose("Duration is in", "min").press(USE)
    assert not store.path.exists()
    me.press(SAVE)
    assert store.history().runs()["duration_s"].min() == 600
    expect(me.press("Edit").form).to_contain_text("no longer at hand")
    expect(me.value("Duration is in")).to_have_value("min")
    me.press("Close")

    # Grown, and saved beside another file with no question answered.
    more = b"999;Kunden laden;20.12.2026 02:00;10,0;gut;1\n"
    Path("nacht_kw50.csv").write_bytes((CASES / "nacht_kw50.csv").read_bytes() + more)
    me.drop("nacht_kw50.csv", CASES / "execution.jsonl").press(SAVE)
    runs = store.history().runs().filter(file="nacht_kw50.csv")
    assert (runs.height, runs["duration_s"].min()) == (15, 600)

    later = Hands(visit(serve("--store", store.path)).open("sources"))
    expect(later.drop(CASES / "nacht_kw51.csv").rows).to_contain_text("corrected")
    assert "What was not read" not in later.visitor.text
    command = ["runs", CASES / "nacht_kw51.csv", "--store", store.path, "--format", "csv"]
    done = subprocess.run([sys.executable, "-m", "dilog", *command], capture_output=True, text=True)
    assert ",600.0," in done.stdout


def test_columns_are_joined_and_cleared_and_a_sheet_is_chosen(me):
    me.drop(CASES / "split.csv", CASES / "clear.csv", CASES / "feeds_cover.xlsx")
    me.press("Correct", "split.csv").clear("Start")
    expect(me.form.get_by_role("button", name=USE)).to_be_disabled()
    me.choose("Start", "Day").choose("Start", "Clock")
    expect(me.form.locator("table").last).to_contain_text("2026-12-02 15:15")
    me.choose("failed means", "cancelled")
    expect(me.form).to_contain_text("This gives 6 runs, 0 failed")

    me.press(USE).press("Correct", "clear.csv")
    expect(me.value("Step name")).to_have_value("Task")
    me.clear("Step name").press(USE).press("Edit", "clear.csv")
    assert "as the step" not in me.rows.filter(has_text="clear.csv").inner_text()
    expect(me.form).to_contain_text("This gives 3 runs")

    me.press(USE).press("Correct", "feeds_cover.xlsx")
    expect(me.field("Start")).to_contain_text("Kicked off")
    expect(me.form).to_contain_text("This gives 14 runs")
    me.value("Sheet").click()
    expect(me.page.get_by_role("option")).to_have_count(2)


def test_a_first_drop_stays_on_what_was_not_read_and_a_dismissal_is_kept(me, store):
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write(CASES / "clear.csv", "clear.csv")
        archive.writestr("orders.csv", ORDERS)
        archive.writestr("sums.csv", "when,value\n2026-12-13 02:00,1\n")
    me.visitor.open().drop("all.zip")
    expect(me.main).to_contain_text("2 files could not be read")
    me.press("Correct", "sums.csv").press(USE).press("Not a run log", "orders.csv")
    expect(me.main).to_contain_text("See their 4 runs")
    me.press(SAVE)
    assert store.history().runs().height == 4

    Path("more.csv").write_text(ORDERS)
    expect(me.drop("more.csv").rows.filter(has_text="more.csv")).to_contain_text("not a run log")
    assert "could not be read" not in me.visitor.text


def test_a_typed_folder_keeps_its_corrections_and_the_store_follows_an_edit(me, store):
    Path("logs").mkdir()
    shutil.copy(CASES / "ambiguous_dates.csv", "logs")
    shutil.copy(CASES / "minutes_no_zone.csv", "logs")
    me.type_in("logs").press("Correct", "ambiguous").choose("Order of dates", "dmy").press(USE)
    me.press("Correct", "minutes").choose("Duration is in", "min")
    me.choose("Times are in", "America/New_York").press(USE).press(SAVE).press("Refresh")
    expect(me.main).to_contain_text("Nothing new")

    def latest(job):
        return store.history().runs().filter(job=job).select("started_at", "duration_s").row(0)

    assert latest("amb_job") == (datetime(2026, 11, 3, 2, tzinfo=UTC), 60)
    assert latest("tz_job") == (datetime(2026, 12, 14, 7, tzinfo=UTC), 420)
    me.press("Edit", "minutes").clear("Times are in").press(SAVE)
    assert latest("tz_job") == (datetime(2026, 12, 14, 2, tzinfo=UTC), 420)
    me.press("Remove", "minutes").press(SAVE)
    assert latest("tz_job") == (datetime(2026, 12, 14, 2, tzinfo=UTC), 7)


def test_a_vendors_export_is_asked_only_what_it_leaves_open(me):
    header = "SESS_NO,SESS_NAME,SESS_STATUS,SESS_BEG,SESS_END"
    Path("odi.csv").write_text(f"{header}\n7,LOAD,D,01/11/2026 02:00,01/11/2026 02:05\n")
    me.drop("odi.csv").main.get_by_role("combobox", name="Order of dates").click()
    me.visitor.click(me.page.get_by_role("option", name="dmy", exact=True))
    expect(me.press("Read it again").main).to_contain_text("See their 1 run")


def test_two_uploads_of_one_name_can_be_forgotten_apart(me, store):
    for job in ("first", "second"):
        Path("export.csv").write_text(f"job,status,started_at\n{job},ok,2026-12-13 02:00\n")
        me.drop("export.csv").press(SAVE)
    store.forget("export.csv")
    assert store.history().runs().select("job", "file").rows() == [("second", "export (2).csv")]


def test_on_a_shared_dashboard_a_correction_is_private_until_it_is_saved(serve, visit):
    Path("logs").mkdir()
    shutil.copy(CASES / "minutes_no_zone.csv", "logs")
    Path("logs/orders.csv").write_text(ORDERS)
    Path("dilog.toml").write_text("[dashboard]\nmay_remove = true\n")
    url = serve("logs", DILOG_UI_TOKEN="open")
    me, other = (Hands(visit(url).open("sources?token=open")) for _ in range(2))
    me.press("Correct", "orders.csv")
    expect(me.form).to_contain_text("stays closed")
    me.press("Close").drop(CASES / "minutes_no_zone.csv")
    me.press("Correct").choose("Duration is in", "min").press(USE)
    assert "7m" in me.visitor.click("See their 2 runs").text
    assert "7m" not in other.visitor.open("runs?since=all").text
    assert not Path(".dilog/mappings.json").exists()
    me.visitor.menu("Sources")
    me.press(SAVE)
    assert "7m" in other.visitor.open("runs?since=all").text
