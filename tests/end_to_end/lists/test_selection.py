"""Selecting several runs in the list, to compare, export or delete them."""

import io
import json
import uuid
import zipfile

from playwright.sync_api import expect

from tests.support.pages import press


def test_runs_are_selected_with_the_keyboard_and_stay_so(page, product):
    word, keys = uuid.uuid4().hex, page.keyboard
    old, new = (product.finished("chat", {"messages": [f"{word} {it}"]}) for it in ("old", "new"))
    page.goto(f"/?text={word}")
    for key in ("j", "Space", "ArrowDown", "Space"):
        keys.press(key)
    product.finished("chat", {"messages": [f"{word} newest"]})
    expect(page.locator(".runs tbody .status")).to_have_text(["finished"] * 3)
    expect(page.locator(f"#pick-{old.id}")).to_be_focused()
    assert page.locator("[data-pick]:checked").evaluate_all("all => all.map(it => it.value)") == [new.id, old.id]
    keys.press("b")
    keys.press("Space")
    page.wait_for_url(f"/compare/?a={new.id}&b={old.id}")
    page.go_back()
    page.get_by_label("Find runs").fill(f"{word} old")
    expect(page.locator("#selected")).to_have_text("2 runs selected, 1 not shown")

    press(page, "Export…")
    with page.expect_download() as download:
        press(page, "JSON")
    with zipfile.ZipFile(download.value.path()) as files:
        assert [json.loads(files.read(name))["run"] for name in files.namelist()] == [new.id, old.id]
    expect(page.locator("#export-selected")).to_be_focused()


def test_deleting_counts_the_runs_and_names_one_that_cannot_go(page, product):
    word = uuid.uuid4().hex
    done, parent = (product.finished("chat", {"messages": [f"{word} {it}"]}) for it in ("done", "parent"))
    fork = parent.fork(1).wait("finished")
    paused = product.start("chat", {"messages": [f"{word} paused"]}, paused=True).wait("paused")
    page.goto(f"/?text={word}")
    page.check("#select-all")
    page.uncheck(f"#pick-{fork.id}")
    press(page, "Delete…")
    dialog = page.locator("#delete-dialog")
    expect(dialog.locator(".caution")).to_contain_text(f"{word} paused It is paused.")
    expect(dialog.get_by_role("button", name="Cancel")).to_be_focused()
    press(dialog, "Delete 2 runs")
    expect(page.locator("#report")).to_have_text("2 runs deleted.")
    expect(page.locator("#selected")).to_have_text("1 run selected")
    assert [product.send("GET", it.path).status_code for it in (done, parent, fork, paused)] == [404, 404, 200, 200]
    assert fork.state(0) and paused["status"] == paused.read()["status"]

    paused.do("cancel")
    press(page, "Delete…")
    press(dialog, "Delete 1 run")
    expect(page.locator("#selection")).to_be_hidden()
    expect(page.locator("#select-all")).to_be_focused()


def test_the_server_checks_each_run_again_and_refuses_a_bad_selection(product):
    done, paused = product.finished("counter"), product.start("counter", paused=True).wait("paused")
    with product.signed_in() as pages:
        pages.headers["HX-Request"] = "true"
        archive = pages.get("/runs/export/", params={"run": [done.id, paused.id], "format": "forkpoint"})
        assert len(zipfile.ZipFile(io.BytesIO(archive.content)).namelist()) == 2
        for given, cause in (([], "No run"), ([done.id, "x"], "'x' is not"), ([done.id] * 501, "At most 500")):
            assert cause in pages.post("/runs/delete/", data={"run": given}).json()["detail"]
        report = pages.post("/runs/delete/", data={"run": [paused.id, done.id, str(uuid.uuid4())]}).text
        assert all(it in report for it in ("1 run deleted", "It is paused", "1 run had been deleted already"))
        assert done.id in pages.get("/runs/export/", params={"run": [paused.id, done.id]}).json()["detail"]
    paused.do("cancel")
