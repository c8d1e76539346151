def test_the_drift_page_leads_from_the_list_to_the_cause(demo):
    demo.open("drift").click("load-sales")
    for words in ("slowed for the same data", "most of it in load-fact-sales", "BATCH_SIZE"):
        assert words in demo.text
