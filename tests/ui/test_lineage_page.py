"""The Lineage page, and lineage on a job's and a run's page."""

from datetime import UTC, datetime, timedelta

import polars as pl

MARKUP = "<b>![x](http://example.com/x)"


def write_estate(path):
    """A failed load, a chain after it, and 300 readers of one table."""
    jobs = [
        ("stage", 0, "erp.orders", "stg.orders"),
        ("people", 0, "crm.people", "stg.people"),
        ("fact", 1, "stg.orders, stg.people, dw.fact", "dw.fact"),
        (MARKUP, 2, "dw.fact", "mart.finance"),
        *((f"extract_{n}", 3, "dw.fact", f"out.extract_{n}") for n in range(300)),
    ]
    now = datetime.now(UTC)
    rows = [
        {
            "run_id": f"{job}-{day}",
            "job": job,
            "status": "failed" if (job, day) == ("stage", 0) else "succeeded",
            "started_at": now - timedelta(days=day, hours=5 - hour),
            "ended_at": now - timedelta(days=day, hours=4.5 - hour),
            "source": source,
            "target": target,
        }
        for job, hour, source, target in jobs
        for day in range(3)
    ]
    pl.DataFrame(rows).write_csv(path)
    return path


def test_the_drawing_shows_what_is_stale_and_leads_on(serve, visit, tmp_path):
    visitor = visit(serve(write_estate(tmp_path / "runs.csv"))).open("lineage")
    drawing = visitor.main.get_by_test_id("stVegaLiteChart")
    assert "stage failed: 303 tables are stale" in visitor.text
    words = drawing.locator("text").all_text_contents()
    assert {"✕ failed · stage", "! stale · fact", "+ 291 more, 291 in trouble"} <= set(words)

    visitor.click(drawing.get_by_text("dw.fact", exact=True))
    assert "name=table%3Adw.fact" in visitor.page.url
    visitor.click(drawing.get_by_text("✓ fresh · people"))
    assert "/job?" in visitor.page.url
    assert "Nothing is stale because of people" in visitor.text
    card = visitor.main.locator("svg.marks text", has_text="· people")
    assert card.count()
    visitor.open("run?id=people-2")
    assert not card.count()
    visitor.click(visitor.main.get_by_text("The drawing"))
    card.first.wait_for()
    visitor.open("run?id=stage-0")
    assert "stage failed: 303 tables are stale" in visitor.text
    assert visitor.main.locator("svg.marks text", has_text="stg.orders").count()
    visitor.open("lineage?name=table:mart.finance")
    assert MARKUP in visitor.text
    visitor.open("lineage?name=stg.order")
    assert "The nearest is 'stg.orders'" in visitor.text
