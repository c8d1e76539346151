from pathlib import Path

from playwright.sync_api import expect

LOG = """Protokoll
Nr;Prozess;Beginn;Dauer;Ergebnis
7;Umsatz;03/04/2026 02:00;61,5;gut
8;Lager;04/04/2026 02:00;4;gut
"""


def test_a_foreign_table_is_mapped_previewed_and_then_shown(visit, serve):
    Path("log.csv").write_text(LOG, encoding="utf-8")
    visitor = visit(serve()).open("sources").drop("log.csv")

    def choose(label, option):
        visitor.main.get_by_role("combobox", name=label).click()
        visitor.click(visitor.page.get_by_role("option", name=option, exact=True))

    choose("Job name", "Prozess")
    choose("Start", "Beginn")
    assert "whether the day or the month comes first" in visitor.text
    choose("Order of dates", "dmy")
    choose("Status", "Ergebnis")
    choose("means", "succeeded")
    assert "This gives 2 runs" in visitor.text
    assert '"gut" = "succeeded"' in visitor.text
    visitor.click(visitor.main.get_by_role("button", name="Use this mapping"))
    expect(visitor.main.get_by_role("link", name="See their 2 runs")).to_be_visible()
