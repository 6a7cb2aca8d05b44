"""The timeline's folds and marks, the waterfall, the panes and the keyboard, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.pages import press, row, text_of, value_at


def shown(page):
    return page.locator("#rows .row:not(.tucked) .name")


def test_quiet_steps_fold_and_come_back_when_they_are_wanted(page, case, product):
    run = case("stepping.guarded", {"messages": ["hi"]}).wait("finished")
    page.goto(f"{run.path}/?at=0")
    loud = ["input", "score.before_agent", "model", "tools", "model", "report.after_agent"]
    expect(shown(page)).to_have_text(loud)
    assert page.locator("#rows [data-checkpoint]").count() == len(run.checkpoints())
    page.keyboard.press("j")
    expect(row(page, 2)).to_have_attribute("aria-current", "step")

    expect(row(page, 6)).to_be_hidden()
    page.locator("#slider").fill("6")
    expect(row(page, 6).locator(".name")).to_be_visible()
    expect(row(page, 6).locator(".name")).to_have_text(re.compile("^ModelCallLimit…after"))
    expect(row(page, 6).locator(".name")).to_have_attribute("title", "ModelCallLimitMiddleware.after_model")
    page.keyboard.press("m")
    page.locator("#note-dialog [name=text]").fill("look")
    page.keyboard.press("Control+Enter")
    expect(row(page, 6)).to_contain_text("look")
    row(page, 0).click()
    expect(shown(page)).to_have_count(len(loud) + 1)

    row(page, 10).click()
    row(page, 0).click()
    expect(row(page, 11).locator(".name")).to_be_visible()
    press(page, "Fold quiet")
    expect(row(page, 11)).to_be_hidden()

    page.goto(f"{run.fork(3).wait('finished').path}/?at=0")
    expect(row(page, 3).locator(".tag")).to_be_visible()


def test_names_lose_only_what_they_share(page):
    hooks = [f"{kind}CallLimitMiddleware.{when}_model" for kind in ("Model", "Tool") for when in ("before", "after")]
    names = [*hooks, "fetch_customer_records_from_europe", "fetch_customer_records_from_asia", "short", "x" * 40]
    script = """async (names) => {
      const { shortNames } = await import(new URL("names.js", document.querySelector("script[src$='page.js']").src));
      return names.map((name) => shortNames(names).get(name) ?? name);
    }"""
    short = page.evaluate(script, names)
    assert len(set(short)) == len(names) and short[-2:] == names[-2:] and max(map(len, short[:-1])) <= 24
    telling = ["Model.*before", "Model.*after", "Tool.*before", "Tool.*after", "europe", "asia"]
    assert all(re.search(words, name) for words, name in zip(telling, short, strict=False)), short


def test_the_third_identical_call_of_a_turn_is_a_loop(product, case):
    run = case("stepping.searching", {"trail": []}).wait("finished")
    fork = run.fork(3).wait("finished")
    run.do("continue", {"input": {"trail": []}}).wait("finished")
    with product.signed_in() as client:
        marks = [
            re.findall(r"(try\d) loop ×(\d)", text_of(client.get(f"{it.path}/rows/?first=0"))) for it in (run, fork)
        ]
    assert marks == [[("try3", "3"), ("try4", "4")] * 2, [("try3", "3"), ("try4", "4")]]


def test_the_waterfall_shows_parallel_calls_and_no_price_as_unknown(page, case):
    page.goto(f"{case('stepping.priced', {'rate': 7}).wait('finished').path}/")
    page.get_by_role("link", name="Waterfall").click()
    expect(page.locator("#bars .step")).to_contain_text(re.compile(r"work ×2\s+in parallel.*≥ \$0\.0000", re.S))
    expect(page.locator("#bars .model", has_text="home-made")).to_contain_text("unknown")
    page.locator("#bars .model a").first.click()
    expect(page.locator(".frame")).to_have_id("shown-2-calls")


def test_an_hours_wait_is_left_out_of_the_waterfall(page, product, case):
    run = case("asking.tools", {"messages": ["hi"]}, {"approve": {"tools": ["refund"]}}).wait("waiting")
    for table in ("runs_checkpoint", "runs_call", "runs_approval"):
        product.sql(f"update {table} set created_at = created_at - interval '1 hour' where run_id = %s", run.id)
    page.goto(f"{run.path}/waterfall/")
    run.decide("approve").wait("finished")
    expect(page.locator(".wait").first).to_contain_text(re.compile(r"Waiting for a person\s*(59|60) min"))
    expect(page.locator(".scale span").last).not_to_contain_text("min")


def test_panes_keep_their_sizes_and_stay_closed(page, product):
    page.goto(f"{product.finished('counter', {'to': 1}).path}/")
    divider = page.get_by_role("separator", name="Size of the timeline")

    def width():
        return page.locator("#timeline-pane").bounding_box()["width"]

    first, box = width(), divider.bounding_box()
    divider.hover()
    page.mouse.down()
    page.mouse.move(box["x"] + 104, box["y"] + 50)
    page.mouse.up()
    assert 95 < width() - first < 105
    divider.press("ArrowLeft")
    assert 60 < (chosen := width()) - first < 80
    press(page, "Close the graph")
    expect(page.get_by_role("button", name="Open the graph")).to_be_focused()
    page.reload()
    expect(page.locator("#graph")).to_be_hidden()
    assert width() == chosen
    page.keyboard.press("]")
    expect(page.locator("#graph svg")).to_be_visible()

    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#delete")).to_be_hidden()
    assert page.locator(".middle").bounding_box()["height"] > 440
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    press(page, "More actions")
    expect(page.locator("#delete")).to_be_in_viewport()


def test_the_keyboard_alone_edits_a_value_and_never_loses_its_place(page, product, tmp_path):
    run = product.start("counter", {"to": 2, "gates": str(tmp_path)}, paused=True).wait("paused")
    page.goto(f"{run.path}/")
    page.locator("#resume").press("Space")
    expect(page.locator("#pause")).to_be_focused()
    page.keyboard.press("Space")
    expect(page.locator("#resume")).to_be_focused()
    page.locator("#cancel").press("Space")
    expect(page.locator(".controls")).to_be_focused()

    page.goto(f"{product.finished('chat', {'messages': ['one']}).path}/?at=1")
    page.keyboard.press("f")
    messages, text = value_at(page, "/messages").locator("summary").first, value_at(page, "/messages/0/content")
    expect(messages).to_be_focused()
    page.keyboard.press("ArrowLeft")
    expect(text).to_be_hidden()
    for key in ("ArrowRight", "ArrowRight", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_label("New value for /messages/0/content")).to_be_focused()
    text.get_by_role("button", name="Undo").press("Space")
    expect(text.locator("span[data-act]")).to_be_focused()
    page.locator("#discard").press("Space")
    expect(page.locator("#fork-here")).to_be_focused()
    page.locator("#compare").press("Space")
    expect(page).to_have_url(re.compile("/compare/"))
