"""The screens, in Chromium."""

import re
import uuid

from playwright.sync_api import expect

from tests.support.pages import HOSTILE, edit, opened_run, row, say, start_fork, value_at
from tests.support.product import Product, replace
from tests.support.samples import ONE_NODE

KEEP_SOCKETS = """
window.sockets = [];
WebSocket = class extends WebSocket { constructor(...given) { super(...given); sockets.push(this); } };
"""


def numbers(page):
    return page.eval_on_selector_all("[data-checkpoint]", "rows => rows.map(row => Number(row.dataset.checkpoint))")


def test_a_graph_is_started_watched_edited_and_forked(page, product, tmp_path):
    product.finished("chat", {"messages": ["the last input"]})
    page.get_by_role("link", name="Agents", exact=True).click()
    page.get_by_role("link", name=re.compile("^chat")).click()
    expect(page.get_by_role("textbox", name="message", exact=True)).to_have_value("the last input")
    page.get_by_role("textbox", name="message", exact=True).fill(f"wait@{tmp_path}/go")
    page.get_by_role("button", name="Start run").click()
    expect(page.locator(".stream")).to_have_text("You said:")
    page.evaluate("window.sameLoad = true")
    expect(row(page, 2)).to_have_count(0)
    (tmp_path / "go").touch()
    expect(row(page, 2)).to_contain_text("You said: wait@")
    assert page.evaluate("window.sameLoad")

    row(page, 1).click()
    page.get_by_role("button", name="Fork from here").click()
    expect(page.locator(".frame")).to_have_id("shown-1-state")
    edit(page, "/messages/0/content", "something else")
    expect(page.locator("#preview ins")).to_have_text('"something else"')
    start_fork(page)
    expect(page.locator("#outcome .said")).to_have_text("You said: something else")
    expect(page.locator("#family a")).to_have_text(["original", re.compile('content .* → "something else" +@1')])


def test_an_agent_is_started_watched_edited_and_forked(page, product):
    page.goto("/agents/?agent=sales-analyst")
    page.get_by_role("textbox", name="task", exact=True).fill("Which region sold the most in Q3?")
    page.get_by_label("Start paused").check()
    page.get_by_role("button", name="Start run").click()
    expect(page.locator("#status")).to_have_text("paused")
    page.evaluate("window.sameLoad = true")
    page.get_by_role("button", name="Step", exact=True).click()
    expect(row(page, 1)).to_contain_text("First I load the sales")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#outcome")).to_contain_text("North, with $5,400")
    assert page.evaluate("window.sameLoad") and numbers(page) == list(range(10))

    row(page, 4).click()  # four clicks: the row, the tab, the value, the button
    page.get_by_role("link", name="State").click()
    expect(page.locator(".frame")).to_have_id("shown-4-state")
    edit(page, "/variables/rates/EUR", "1.2")
    start_fork(page)
    expect(page.locator("#outcome")).to_contain_text("Europe, with $6,000")


def test_code_is_edited_in_a_code_editor(page, coder):
    page.goto(f"{coder('x = 1', 'final_answer(x)').wait('finished').path}/?at=1&tab=changes")
    value_at(page, "/action").locator("[data-act=edit]").click()
    expect(page.get_by_label("Code to run")).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.type("234")
    expect(page.locator("#preview ins")).to_have_text('"x = 1234"')
    page.keyboard.press("Control+Enter")
    expect(page.locator("#outcome")).to_contain_text("1234")


def test_a_wrong_edit_shows_its_error_in_place_and_keeps_what_was_typed(page, case, product):
    page.goto(f"{case('typed').wait('finished').path}/?at=2&tab=state")
    edit(page, "/ratio", "0.75")
    edit(page, "/line/count", "{broken")
    expect(value_at(page, "/line/count").locator(".problem")).to_contain_text("not valid JSON")
    page.get_by_label("New value for /line/count").fill("-5")
    expect(value_at(page, "/line/count").locator(".problem")).to_contain_text("greater than 0")
    expect(page.get_by_role("button", name="Start fork")).to_be_disabled()

    page.reload()
    expect(page.get_by_label("New value for /ratio")).to_have_value("0.75")
    page.get_by_label("New value for /line/count").fill(str(2**70))
    value_at(page, "/by_number").locator("[data-act=add]").first.click()
    value_at(page, "/by_number").get_by_label("New key").fill("2")
    page.get_by_label("New value for /by_number").fill('"two"')
    value_at(page, "/tags/0").locator("[data-act=remove]").click()
    start_fork(page)
    seen = opened_run(page, product).wait("finished").output["seen"]
    assert (seen["ratio"], seen["by_number"], seen["tags"]) == ("0.75", "{1: 'one', 2: 'two'}", "set()") and str(
        2**70
    ) in seen["line"]


def test_a_late_preview_moves_nothing_under_the_pointer_but_uncovers_what_is_typed(page, case):
    page.goto(f"{case('typed').wait('finished').path}/?at=2&tab=state")
    page.set_viewport_size({"width": 1440, "height": 820})
    late = []
    page.route(re.compile("preview"), lambda route: late.append(route))
    value_at(page, "/by_number").locator("[data-act=add]").first.click()
    value_at(page, "/by_number").get_by_label("New key").fill("2")
    typed = page.get_by_label("New value for /by_number")
    typed.fill('"two"')
    typed.evaluate("box => box.scrollIntoView({block: 'end'})")
    remove = value_at(page, "/tags/0").locator("[data-act=remove]")
    remove.hover()
    place = remove.bounding_box()
    page.unroute_all()
    expect(page.locator("#preview ins")).to_have_text('"two"')
    page.evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    assert remove.bounding_box() == place

    edit(page, "/ratio", "0.75")
    typed = page.get_by_label("New value for /ratio")
    typed.evaluate("box => box.scrollIntoView({block: 'end'})")
    expect(page.locator("#preview ins")).to_have_count(2)
    expect(typed).to_be_in_viewport(ratio=0.9)


def test_the_panel_offers_to_route_again(page, case):
    page.goto(f"{case('routed', {'value': 1}).wait('finished').path}/?at=2&tab=state")
    edit(page, "/value", "99")
    page.get_by_label(re.compile("Route again.*high")).check()
    expect(page.locator("#preview dd > strong")).to_contain_text("high")
    page.reload()
    expect(page.get_by_label(re.compile("Route again"))).to_be_checked()
    start_fork(page)
    expect(page.locator("#outcome")).to_contain_text("seen=high")


def test_an_edit_to_a_whole_value_cannot_hide_an_edit_to_its_part(page, case):
    page.goto(f"{case('typed').wait('finished').path}/?at=2&tab=state")
    edit(page, "/box/side", "9")
    value_at(page, "/box").get_by_role("button", name="JSON").first.click()
    expect(page.locator("#toast")).to_contain_text("overlaps your edit to /box/side")
    expect(page.get_by_label("New value for /box/side")).to_be_visible()


def test_rows_of_parallel_branches_say_whose_they_are(page, product):
    run = product.start("graph", {"trail": []}, config={"shape": "sends_to_subgraphs"}, breakpoints=["b", "c"])
    while run.rest()["status"] == "paused":
        run.do("resume")
    page.goto(f"{run.path}/")
    expect(page.locator(".whose")).to_contain_text(["in 2"])


def test_a_reload_a_dropped_socket_and_a_second_tab_miss_and_double_nothing(page, product, tmp_path):
    run, sockets = product.start("counter", {"to": 4, "gates": str(tmp_path)}), []
    page.add_init_script(KEEP_SOCKETS)
    page.on("websocket", lambda socket: sockets.append(socket.url))
    page.goto(f"{run.path}/")
    other = page.context.new_page()
    other.goto(f"{run.path}/")
    (tmp_path / "1").touch()
    expect(row(page, 2)).to_be_visible()
    page.evaluate("sockets.at(-1).close()")
    (tmp_path / "2").touch()
    expect(row(page, 3)).to_be_visible()
    assert numbers(page) == [0, 1, 2, 3] and sockets[-1].endswith("after=2")
    (tmp_path / "3").touch()
    page.reload()
    (tmp_path / "4").touch()
    for tab in (page, other):
        expect(tab.locator("#status")).to_have_text("finished")
        assert numbers(tab) == list(range(7))


def test_a_live_update_takes_neither_the_selection_nor_typed_text(page, product, tmp_path):
    run = product.start("counter", {"to": 2, "gates": str(tmp_path)})
    page.goto(f"{run.path}/?tab=state")
    expect(page.locator(".frame")).to_have_id("shown-1-state")
    edit(page, "/to", "12")
    for number in "12":
        (tmp_path / number).touch()
    expect(page.locator("#status")).to_have_text("finished")
    expect(page.get_by_label("New value for /to")).to_be_focused()
    expect(page.get_by_label("New value for /to")).to_have_value("12")
    expect(row(page, 1)).to_have_attribute("aria-current", "step")


def test_keys_the_address_and_back_all_move_the_selection(page, product):
    run = product.finished("graph", {"trail": []}, config={"shape": "nested_twice"})
    page.goto(f"{run.path}/?at=2")
    page.keyboard.press("j")
    expect(page.locator(".frame")).to_have_id("shown-3-changes")
    expect(page.locator("#graph .next")).to_have_attribute("data-node", "inner")
    row(page, 1).click()
    page.get_by_role("link", name="Logs").click()
    expect(page).to_have_url(re.compile(r"\?at=1&tab=logs$"))
    page.go_back()
    page.go_back()
    expect(page.locator(".frame")).to_have_id("shown-3-changes")

    row(page, 3).locator("[data-fold]").click()
    expect(row(page, 5)).to_be_hidden()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".frame")).to_have_id("shown-9-changes")
    page.keyboard.press("/")
    page.keyboard.type("input\n")
    expect(page.locator(".frame")).to_have_id("shown-0-changes")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_a_long_run_loads_its_rows_as_they_are_needed(page, product):
    page.goto(f"{product.finished('counter', {'to': 720}).path}/")
    assert numbers(page) == list(range(600, 723))
    page.keyboard.press("Home")
    expect(row(page, 0)).to_be_in_viewport()
    assert numbers(page)[:50] == list(range(50))

    height = page.locator("#rows").bounding_box()["height"]
    for number in range(70, 600, 50):
        page.locator("#slider").fill(str(number))
        expect(row(page, number)).to_be_in_viewport()
    expect(row(page, 0)).to_have_count(0)
    assert len(numbers(page)) <= 500 and numbers(page) == sorted(set(numbers(page)))
    assert page.locator("#rows").bounding_box()["height"] == height
    page.locator("#timeline").evaluate("it => (it.scrollTop = 0)")
    expect(row(page, 0)).to_be_in_viewport()


def test_a_click_on_a_node_sets_a_breakpoint(page, product):
    page.goto("/agents/?agent=counter")
    page.get_by_role("textbox", name="gates", exact=True).fill("")
    page.get_by_role("textbox", name="to", exact=True).fill("2")
    page.get_by_role("button", name="Breakpoint on done").click()
    page.get_by_role("button", name="Start run").click()
    expect(page.locator("#pause-note")).to_contain_text("breakpoint on done")
    page.get_by_role("button", name="Breakpoint on count").click()
    expect(page.get_by_role("button", name="Breakpoint on count")).to_have_attribute("aria-pressed", "true")
    assert opened_run(page, product).read()["breakpoints"] == ["done", "count"]
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#status")).to_have_text("cancelled")


def test_a_question_takes_a_json_answer_and_a_finished_run_another_turn(page, case, product):
    page.goto(f"{case('asking', {'value': 'May I?'}).path}/")
    expect(page.locator(".approval")).to_contain_text("May I?")
    page.get_by_role("radio", name="JSON").check()
    page.get_by_role("textbox", name="Your answer").fill("yes")
    page.get_by_role("button", name="Respond").click()
    expect(page.locator(".approval").get_by_role("alert")).to_contain_text("not valid JSON")
    page.get_by_role("textbox", name="Your answer").fill('"yes"')
    page.get_by_role("button", name="Respond").click()
    expect(page.locator("#outcome")).to_contain_text("yes")

    page.goto(f"{product.finished('chat', {'messages': ['one']}).path}/")
    say(page, "two")
    expect(page.locator("#outcome .said")).to_have_text("You said: one | two")


def test_a_failure_leads_to_its_traceback(page, case):
    page.goto(f"{case('noisy', {'other': 0}).path}/")
    page.get_by_role("link", name="See the traceback").click()
    expect(page.locator(".log.traceback")).to_contain_text('1 / state["other"]')
    expect(page.locator(".log.output")).to_contain_text("from a subprocess")


def test_tables_images_big_lists_and_the_store_are_shown(page, case):
    page.goto(f"{case('rich').wait('finished').path}/?at=2&tab=state")
    expect(value_at(page, "/value/table").locator("td")).to_contain_text(["Oslo", "3", "Lima", "4"])
    assert value_at(page, "/value/picture").locator("img").evaluate("image => image.naturalWidth") == 40
    value_at(page, "/value/many").locator("summary").click()
    page.get_by_role("button", name="99950 more").click()
    expect(value_at(page, "/value/many/99")).to_contain_text("99")
    page.get_by_role("button", name="7,000 more characters").click()
    expect(value_at(page, "/value/long").locator(".value")).to_have_text("word " * 2000)

    page.goto(f"{case('remembering', {'value': 'noted'}, shelf='shown').wait('finished').path}/?tab=store")
    expect(page.locator(".tab")).to_contain_text("shown / noted")


def test_the_list_is_live_filters_and_puts_forks_under_their_parent(page, product):
    word = uuid.uuid4().hex
    page.get_by_label("Find runs").fill(word)
    expect(page.get_by_text("No run matches")).to_be_visible()
    parent = product.finished("chat", {"messages": [word]})
    product.finished("chat", {"messages": ["another"]})
    parent.fork(1, replace("/messages/0/content", "edited"))
    expect(page.locator(".runs tbody a")).to_have_text([word, re.compile('content .* → "edited" +@1')])
    expect(page.locator(".runs tbody .status")).to_have_text(["finished", "finished"])
    page.reload()
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_text_from_an_agent_stays_text(page, case):
    run = case("hostile", {"other": HOSTILE}, options={"paused": True}, text=HOSTILE).wait("paused")
    page.goto(f"{run.path}/")
    run.do("resume")
    expect(page.locator(".approval")).to_contain_text(HOSTILE)
    run.answer(HOSTILE)
    expect(page.locator("#failure")).to_contain_text(HOSTILE)
    row(page, 2).click()
    for tab in ("Changes", "State", "Calls", "Prompt", "Logs"):
        page.get_by_role("link", name=re.compile(f"^{tab}")).click()
        expect(page.locator(".frame")).to_have_id(f"shown-2-{tab.lower()}")
        expect(page.locator(".tab")).to_contain_text(HOSTILE)
        assert page.locator("#injected, main img").count() == 0
    page.goto("/")
    expect(page.locator(f"#run-{run.id}")).to_contain_text("<img src=x")
    assert page.locator("#injected, main img").count() == 0


def test_saving_a_file_refreshes_the_open_agent_page(chromium, tmp_path):
    (tmp_path / "flow.py").write_text("graph = (")
    with Product("flow.py:graph", data=tmp_path / "data") as product, chromium.new_context() as context:
        page = context.new_page()
        page.goto(product.link)
        page.get_by_role("link", name=re.compile("graph.*does not load")).click()
        expect(page.locator(".start .problem")).to_contain_text("SyntaxError")
        (tmp_path / "flow.py").write_text(ONE_NODE.format("first"))
        page.get_by_role("textbox", name="message", exact=True).fill("typed")
        page.get_by_text("Hold for approval").click()
        page.get_by_label("code", exact=True).check()
        (tmp_path / "flow.py").write_text(ONE_NODE.format(HOSTILE[:24]))
        expect(page.locator("#graph .step")).to_have_text(HOSTILE[:24])
        expect(page.get_by_role("textbox", name="message", exact=True)).to_have_value("typed")
        expect(page.get_by_label("code", exact=True)).to_be_checked()
        product.stop()
        expect(page.locator("#offline")).to_be_visible()
