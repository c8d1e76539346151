def test_a_cause_leads_to_its_failures_and_on_to_the_failed_step(demo):
    demo.open("failures")
    assert "still failing" in demo.text
    dots = demo.main.locator(".role-mark.mark-symbol path").all()
    places = [dot.bounding_box()["x"] for dot in dots]
    assert max(places) - min(places) > 300
    demo.click("*: invalid identifier")
    assert "cause=" in demo.page.url
    assert "BIN_LOCATION" in demo.text
    demo.click("merge-stock-levels")
    assert "/run?" in demo.page.url
    assert "ORA-00904" in demo.text


def test_each_view_shows_its_story(demo):
    demo.open("failures")
    for view, text in {
        "Each failure": "fixed by a retry",
        "Breakdown": "pl_crm_accounts",
        "Outcomes": "fixed by a rerun",
        "Bursts": "No listener",
        "Hidden trouble": "succeeded over a failed step",
    }.items():
        demo.click(demo.main.get_by_role("radio", name=view))
        assert text in demo.text


def test_consumption_can_be_regrouped_from_the_address(demo):
    demo.open("consumption?by=system&measure=bytes_read&per=week&count=steps&tz=Asia/Tokyo")
    assert "By system" in demo.text
    assert "steps at once" in demo.text
    assert demo.main.get_by_test_id("stVegaLiteChart").count() == 3
