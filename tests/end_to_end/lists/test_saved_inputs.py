"""Start forms that are saved under a name."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.pages import HOSTILE, opened_run, press
from tests.support.product import Run
from tests.support.stored import everything_stored

SECRET = "saved-in-a-form-0123456789"


@pytest.fixture
def pages(product):
    product.finished("counter")
    with product.signed_in() as client:
        client.headers["HX-Request"] = "true"
        yield client
    product.sql("delete from runs_savedinput")


def saved_id(product, name):
    return str(product.sql("select id from runs_savedinput where name = %s", name)[0][0])


def started(product, response):
    assert response.status_code == 200, response.text
    return Run(product, {"id": response.headers["HX-Redirect"].split("/")[2]}).wait("finished")


def test_a_form_is_saved_loaded_started_replaced_and_deleted(page, product, pages):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/agents/?agent=counter")
    box, row = page.get_by_role("textbox", name="to", exact=True), page.locator(".saved")
    box.fill("2")
    page.get_by_label("Name to save this form under").fill(HOSTILE[:60])
    page.keyboard.press("Enter")
    expect(row.get_by_role("link")).to_be_focused()
    expect(row.locator("b")).to_have_text(HOSTILE[:60])
    box.fill("4")
    page.get_by_label("Name to save this form under").fill(HOSTILE[:60])
    press(page, "Save")
    expect(page.locator("#save-input .problem")).to_contain_text("is taken")
    row.get_by_role("button", name=re.compile("^Replace")).click()
    expect(row).to_contain_text("to=4")

    product.finished("counter", {"to": 1})
    page.goto("/agents/?agent=counter")
    expect(box).to_have_value("1")
    row.get_by_role("link").click()
    expect(box).to_have_value("4")
    row.get_by_role("button", name=re.compile("^Start")).click()
    assert opened_run(page, product).wait("finished").output["n"] == 4
    page.go_back()
    box.fill("7")
    row.get_by_role("button", name=re.compile("^Delete")).click()
    expect(row).to_have_count(0)
    expect(box).to_have_value("7")
    assert page.evaluate("document.activeElement !== document.body")


def test_secrets_are_sealed_and_still_reach_the_run(product, pages):
    config = {"case": "settings_seen", "api_key": SECRET}
    form = {"agent": "case", "config-json": json.dumps(config), "input-json": json.dumps({"value": f"use {SECRET}"})}
    address = pages.post("/agents/saved/", data={**form, "name": f"with {SECRET}"}).headers["HX-Redirect"]
    (key,), shown = product.sql("select id::text from runs_savedinput")[0], pages.get(address).text
    assert SECRET not in address + shown and "sealed:" not in shown and "••••••••" in shown
    assert started(product, pages.post(f"/agents/saved/{key}/start/")).output["seen"][-1] == len(SECRET)

    product.finished("case", config={**config, "api_key": "the-key-of-another-run"})
    form |= {"origin": key, "config-json": json.dumps({"configurable": {**config, "api_key": "••••••••"}})}
    assert started(product, pages.post("/agents/start/", data=form)).output["seen"][-1] == len(SECRET)
    assert pages.post(f"/agents/saved/{key}/replace/", data=form).status_code == 200
    assert "has since been replaced" in pages.post("/agents/start/", data=form).json()["detail"]
    (key,) = product.sql("select id::text from runs_savedinput")[0]
    assert started(product, pages.post(f"/agents/saved/{key}/start/")).output["seen"][-1] == len(SECRET)
    assert SECRET.encode() not in everything_stored(product)


def test_one_that_does_not_fit_is_named_and_loses_nothing(product, pages):
    form = {"agent": "counter", "name": "old", "input:number:to": "2", "paused": "on", "breakpoints": '["done"]'}
    pages.post("/agents/saved/", data=form)
    key = saved_id(product, "old")
    product.sql("""update runs_savedinput set input = '{"to": "two", "step": 5}', schemas = 'other'""")
    refusal = pages.post(f"/agents/saved/{key}/start/").json()["detail"]
    assert "The input has 'step'" in refusal and "input.to must be a number" in refusal
    shown = pages.get("/agents/?agent=counter&saved=old").text
    assert all(
        it in shown for it in ("no longer fits", "&quot;step&quot;: 5", 'name="paused" checked', "&quot;done&quot;")
    )
    refusal = pages.post(f"/agents/saved/{key}/replace/", data={"agent": "counter", "input-json": '{"step": 5}'})
    assert "takes no 'step'" in refusal.json()["detail"] and saved_id(product, "old") == key
    assert "Did you mean" in pages.get("/agents/?agent=counter&saved=olde").text
    assert "a name of 1 to 80" in pages.post("/agents/saved/", data={**form, "name": " "}).json()["detail"]
    product.sql("update runs_savedinput set format = 2")
    assert "newer release" in pages.post(f"/agents/saved/{key}/start/").json()["detail"]
