"""The Sources page manages the store, and a shared dashboard lets only some visitors change it."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import dilog
from dilog import DilogError, Settings, Upload
from dilog.ui import access, mapping
from tests.ui import adf_logs


def table(job, *days, status="ok"):
    rows = "".join(f"{job},{status},2026-03-{day:02} 02:00\n" for day in days)
    return f"job,status,started_at\n{rows}"


def written(name, job, *days, **how):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(table(job, *days, **how))
    return name


def jobs():
    return set(dilog.Store().history().runs()["job"])


def test_files_are_dropped_saved_and_taken_back_after_a_preview(serve, visit):
    me = visit(serve()).open("sources")
    dialog, sidebar = me.page.get_by_role("dialog"), me.page.get_by_test_id("stSidebar")

    def press(name):
        me.click(dialog.get_by_role("button", name=name))

    Path("empty").mkdir()
    for path, said in (("empty", "There are no files in empty."), ("nowhere", "nowhere")):
        (box := me.main.get_by_role("textbox", name="Or read a folder")).fill(path)
        with me.redrawing():
            box.press("Enter")
        expect(me.main.locator(".notice")).to_contain_text(said)
    me.drop(*(written(f"{job}.csv", job, 1) for job in "abc"))
    me.click(me.main.locator(".st-key-own").get_by_role("button", name="Remove").last)
    assert "See their 2 runs" in me.text
    me.click(me.main.get_by_role("button", name="Save to the store"))
    expect(me.main.locator("tr", has_text="Undo")).to_contain_text("a.csv, b.csv")
    assert "Refresh" not in sidebar.inner_text()

    me.click("Forget file b.csv")
    expect(dialog).to_contain_text("b.csv: 1 file, records of 1 run")
    press("Cancel")
    assert jobs() == {"a", "b"}
    me.click("Forget file b.csv")
    press("Forget the file")
    assert jobs() == {"a"}

    dilog.Store().load(Path(written("logs/d.csv", "d", 1)).parent)
    me.open("sources").click("Forget source")
    assert "Refresh" in sidebar.inner_text()
    written("logs/e.csv", "e", 1)
    dilog.Store().load()
    expect(me.main).to_contain_text("What load 3 brought")
    expect(dialog).not_to_contain_text("e.csv")
    press("Forget the source")
    expect(dialog).to_contain_text("nothing was removed")
    expect(dialog).to_contain_text("e.csv")
    assert jobs() == {"a", "d", "e"}
    press("Cancel")
    me.click("Undo load 3")
    press("Undo the load")
    me.click("Stop refreshing source")
    press("Stop refreshing")
    assert (jobs(), dilog.Store().can_refresh()) == ({"a", "d"}, False)


def test_a_preview_is_stale_once_a_file_has_other_content_with_the_same_counts():
    store = dilog.Store()
    store.load(written("a.csv", "a", 1))

    def overwrite(_):
        store.load(written("a.csv", "a", 1, status="failed"))
        return True

    with pytest.raises(DilogError, match="changed meanwhile"):
        store.forget("a.csv", confirm=overwrite)
    assert jobs() == {"a"}


def test_an_upload_is_listed_and_forgotten_by_its_own_name_alone():
    store = dilog.Store()
    store.load(
        Upload("a.csv", table("up", 1, 2).encode()), Upload("uploads", table("b", 1).encode())
    )
    store.load(written("a.csv", "disk", 1))
    assert store.loads()["sources"][1].to_list() == ["a.csv", "uploads"]
    assert store.files(1).select("file", "records", "runs").rows() == [
        ("a.csv", 2, 2),
        ("uploads", 1, 1),
    ]
    store.forget_file("uploads")
    assert jobs() == {"up", "disk"}
    store.forget_file("a.csv")
    assert jobs() == {"disk"}
    assert store.undo().sources == [str(Path("a.csv").absolute())]


def actions():
    """Calls each action as a button would, though no button for it is drawn."""
    import streamlit as st

    from dilog.history import History
    from dilog.ingest import correcting
    from dilog.ui import decision_views, removing, saving, visitor
    from dilog.ui.served import served

    history, step = visitor.catch_up(), st.session_state.pop("step", None)
    finding = history.check(set_aside=True).row(0, named=True)
    if step == "remove":
        removing._remove(served().store, (removing.LOAD, "1"), lambda _: True)
    elif step == "correct":
        key = correcting.tables_by_file(history, {})["key"][0]
        saving.save({key: correcting.dismissal("a.csv")})
    elif step == "undo":
        decision_views._undo(history, History.unack, finding["finding_id"])
    else:
        decision_views._form(history, "ack", finding)


@pytest.mark.parametrize("is_let", [False, True])
def test_on_a_shared_dashboard_each_action_itself_asks_the_settings(monkeypatch, is_let):
    from dilog.ui.served import served

    monkeypatch.setenv(access.TOKEN, "sesame")
    monkeypatch.delenv("DILOG_UI_LAUNCH", raising=False)
    Path("dilog.toml").write_text("[dashboard]\nmay_decide = true\nmay_remove = true\n" * is_let)
    store = dilog.Store()
    store.load(written("a.csv", "a", 1, status="failed"))
    served.clear()
    app = AppTest.from_function(actions, default_timeout=60)
    app.query_params["now"] = "latest"

    def do(step):
        app.session_state["step"] = step
        app.run()

    app.run().button[0].click().run()
    latest = store.history().at("latest")
    assert latest.acks().height == is_let
    latest.ack(latest.check(set_aside=True)["finding_id"][0], "7d")
    do("undo")
    assert latest.acks().height == (not is_let)
    do("correct")
    assert (len(store.saved_mappings()), len(jobs())) == (is_let, not is_let)
    if not is_let:
        do("remove")
        assert "may_remove" in app.exception[0].message
        assert jobs() == {"a"}
    served().cache.await_analysis()
    served.clear()


@pytest.mark.parametrize(
    ("listed", "user", "is_let"),
    [
        (["ann@example.com"], {"email": "Ann@example.com"}, True),
        (["ann@example.com"], {"email": "bob@example.com"}, False),
        (["ann@example.com"], {"email": "ann@example.com", "email_verified": False}, False),
        (True, {"is_logged_in": False}, False),
        (False, {"email": "ann@example.com"}, False),
    ],
)
def test_with_a_login_the_settings_can_name_who_may_remove(monkeypatch, listed, user, is_let):
    monkeypatch.setattr(access, "uses_oidc", lambda: True)
    monkeypatch.setattr("streamlit.user", {"is_logged_in": True, **user})
    settings = Settings({"dashboard": {"may_remove": listed}})
    assert (access.may("remove", settings), access.may("decide", settings)) == (is_let, False)


def test_the_form_names_its_own_boxes_and_no_option_of_a_command():
    history = dilog.scan(
        Upload("a.csv", b"job,started_at\na,01/02/2026 02:00\n"),
        Upload("b.csv", table("b", 1, status="zzz").encode()),
    )
    said = mapping.worded(" ".join(history.problems()["reason"]))
    assert "“Order of dates” set to dmy" in said
    assert "Give its meaning in the form" in said
    assert "--" not in said


def test_a_large_history_is_not_shown_late_once_its_files_are_deleted(monkeypatch, tmp_path):
    from dilog.ingest import cache

    monkeypatch.setattr(cache, "LARGE_ROWS", 0)
    monkeypatch.setattr(cache, "LAG_S", 3600)
    store = dilog.Store()
    store.load(*(adf_logs.write(tmp_path / job, adf_logs.run(job)) for job in ("a", "bb")))
    served = cache.Cache.of_store(store, lambda _: None)
    served.views()
    monkeypatch.setattr(served, "is_analysing", lambda: True)
    store.forget("bb", grace=False)
    assert set(served.views().get().logs()["job"]) == {"a"}
