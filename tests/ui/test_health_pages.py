def test_a_missed_night_leads_to_its_job_and_its_schedule(demo):
    demo.open("timeliness")
    assert "1 job missed a run in this period: load-exchange-rates" in demo.text
    for view, text in {
        "Tables": "stage.shipments",
        "Deadlines and limits": "Nothing was broken",
        "Late and missed": "missed",
    }.items():
        demo.click(demo.main.get_by_role("radio", name=view))
        assert text in demo.text
    demo.click("load-exchange-rates")
    assert "daily at 04:15" in demo.text


def test_completeness_names_the_missing_table_and_charts_the_chosen_asset(demo):
    demo.open("completeness")
    assert "missing: stage.shipments" in demo.text
    assert "Loaded no rows" in demo.text
    demo.click("extract-stock")
    assert "load-inventory · extract-stock" in demo.text
