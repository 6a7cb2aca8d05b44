"""Search, breakpoints on an expression, blame, names and notes."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.product import API_KEY, replace, until
from tests.support.samples import suggested


def search(run, expect=200, **query):
    return run.product.ask("GET", f"{run.path}/checkpoints?{urlencode(query)}", expect=expect)


def found(run, field, **query):
    return {item["number"]: item[field] for item in search(run, **query)["items"]}


def changes(run, path, at=None):
    at = run.checkpoints()[-1]["number"] if at is None else at
    return run.product.items(f"{run.path}/checkpoints/{at}/changes?{urlencode({'path': path})}")


def story(run, path, at=None):
    return [(" or ".join(item["nodes"]) or item["cause"], item["value"]) for item in changes(run, path, at)]


def paused_at(run):
    return run.wait("paused").checkpoints()[-1]["number"]


def test_a_search_covers_inherited_checkpoints_and_hides_no_mistake(product):
    parent = product.finished("counter", {"to": 5})
    fork = parent.fork(5, replace("/n", 1)).wait("finished")  # n is 1 2 3 1 2 3 4 5 5 from checkpoint 2
    assert found(fork, "turns_true", where="state.n in [2, 3]") == {3: True, 4: False, 6: True, 7: False}
    assert found(fork, "inherited", where="state.n == 3 && 'count' in ran") == {4: True, 7: False}
    assert search(fork, where="state.too > 1") == {
        "items": [],
        "count": 0,
        "warnings": ["No checkpoint has 'too'. Did you mean 'to'?"],
    }
    assert "a type that it does not take" in search(fork, 422, where="state.n > '1'")["detail"]
    assert "not true or false" in search(fork, 422, where="state.n")["detail"]
    assert "column 10" in search(fork, 422, where="state.n >")["detail"]
    assert "It fails at 2 checkpoints, first at 2" in search(fork, where="6 / (state.n - 1) > 2")["warnings"][0]
    assert "an item has no 'b'" in search(fork, where="state.n == 1 || [{'a': 1}].exists(i, i.b)")["warnings"][0]
    assert found(fork, "found_in", text="COUNTING 3") == {4: ["logs"], 7: ["logs"]}


def test_text_is_found_where_it_arrives_and_a_secret_is_not_found(case):
    run = case("leaky").wait("finished")
    leak = run.before("leak") + 1
    assert set(found(run, "found_in", text="[secret SERVICE_API_KEY]")[leak]) >= {"state", "calls", "prompt", "logs"}
    assert list(found(run, "found_in", text="bearer [secret")) == [leak]
    assert search(run, text=API_KEY[8:])["count"] == 0
    assert search(run, where=f"state.value.header.contains('{API_KEY}')")["count"] == 0
    assert search(run, where="state.value.header.contains('[secret')")["count"] > 0


def test_a_run_and_its_fork_pause_each_time_that_the_expression_turns_true(product):
    run = product.start("counter", {"to": 7}, break_when="state.n in [2, 3, 5]")
    assert paused_at(run) == 3 and "turned true" in run["status_detail"]
    assert paused_at(run.do("resume")) == 6
    inheriting, own = run.fork(3), run.fork(3, break_when="state.n > 3")
    assert (paused_at(inheriting), paused_at(own)) == (6, 5)
    for each in (run, inheriting, own):
        each.do("resume").wait("finished")
    assert "no variable 'n'" in run.refusal(3, break_when="n > 3")
    product.ask("POST", "/runs", {"agent": "counter", "input": {}, "break_when": "state."}, 422)


def test_a_breakpoint_can_be_set_on_a_run_that_is_going_and_stops_inside_a_subgraph(product, case, tmp_path):
    run = product.start("counter", {"to": 3, "gates": str(tmp_path)})
    until(lambda: len(run.checkpoints()) == 2)
    assert product.ask("PUT", f"{run.path}/breakpoints", {"break_when": "state.n >= 2"})["break_when"]
    for gate in "123":
        (tmp_path / gate).touch()
    assert paused_at(run) == 3
    run.do("resume").wait("finished")

    run = case("blamed", shape="nested", options={"break_when": "state.total == 14"})
    assert run.checkpoint(paused_at(run))["ran"] == ["double"]
    run.do("cancel")


def test_blame_names_only_the_parallel_node_that_wrote_the_value(case):
    run = case("blamed", shape="side_by_side").wait("finished")
    assert (story(run, "/left"), story(run, "/right")) == ([("a", "L")], [("b", "R")])
    assert sorted(story(run, f"/log/{index}")[0] for index in range(3)) == [
        (name, f"from {name}") for name in ("a", "b", "sent")
    ]


def test_blame_keeps_scopes_apart_and_follows_a_value_into_and_out_of_a_subgraph(case):
    run = case("blamed", {"total": 1}, shape="nested").wait("finished")
    assert story(run, "/total") == [("input", 1), ("first", 7), ("shared", 14)]
    assert changes(run, "/total")[-1]["inside"]["nodes"] == ["double"]
    assert story(run, "/total", run.before("rest")) == [("input", 1), ("first", 7), ("double", 14)]
    assert story(run, "/total", run.before("scribble") + 1) == [("input", 0), ("scribble", 500)]
    fork = run.fork(run.before("double"), replace("/total", 8)).wait("finished")
    assert story(fork, "/total", fork.before("rest"))[1:] == [("first", 7), ("edit", 8), ("double", 16)]


def test_blame_follows_a_list_item_that_moves(case):
    run = case("blamed", shape="moving").wait("finished")
    assert story(run, "/queue/0/n") == [("fill", 0), ("shift", 1)]
    assert [item["path"] for item in changes(run, "/queue/0/n")] == ["/queue/1/n", "/queue/0/n"]
    assert (story(run, "/queue/1"), story(run, "/queue/2")) == ([("push", "y")], [("again", "y")])
    assert story(run, "/nothing/here") == []
    run.product.ask("GET", f"{run.path}/checkpoints/1/changes?path=queue", expect=422)


def test_blame_names_who_answered_and_each_fork_that_edited_one_checkpoint(case):
    run = case("blamed", shape="asking").wait("waiting").answer(3).wait("finished")
    first = run.fork(2, replace("/total", 4), paused=True)
    second = first.fork(2, replace("/total", 5)).wait("finished")
    answered, *edits = changes(second, "/total")
    (decision,) = answered["decisions"]
    assert (answered["value"], decision["decision"]) == (3, "respond") and decision["decided_by"]
    assert [(item["number"], item["value"], item["fork"]) for item in edits] == [
        (2, value, {"run": fork.id, "author": decision["decided_by"]}) for value, fork in ((4, first), (5, second))
    ]
    first.do("cancel")


def test_blame_names_the_call_and_who_supplied_its_result(product):
    run = product.finished("support-desk", suggested(product, "support-desk"))
    assert changes(run, "/messages/2/content")[-1]["call"] == {"kind": "tool", "name": "refund", "source": "live"}
    fork = run.fork(run.before("tools"), by_tool={"refund": {"stub": "No refund."}}).wait("finished")
    (change,) = changes(fork, "/messages/2/content")
    assert (change["call"]["source"], change["stubs"]) == ("stub", [{"name": "refund", "author": "owner"}])


def test_a_note_in_a_fork_leaves_its_parent_alone_and_a_name_can_be_found(product):
    def write(run, number, text, expect=200):
        product.ask("PUT", f"{run.path}/checkpoints/{number}/note", {"text": text}, expect)

    def notes(run):
        return {note["checkpoint"]: (note["text"], note["inherited"]) for note in product.items(f"{run.path}/notes")}

    parent = product.finished("counter")
    fork = parent.fork(3).wait("finished")
    for number in range(5):
        write(parent, number, f"p{number}")
    write(fork, 0, "")
    write(fork, 1, "mine")
    write(fork, 99, "nowhere", 404)
    write(fork, 1, "x" * 2001, 422)
    assert notes(fork) == {1: ("mine", False), 2: ("p2", True), 3: ("p3", True)}
    assert notes(parent) == {number: (f"p{number}", False) for number in range(5)}
    assert product.ask("PUT", f"{fork.path}/name", {"name": " Second\nthought "})["name"] == "Second thought"
    assert [run["id"] for run in product.items("/runs?text=second+thought")] == [fork.id]


def test_the_page_goes_from_a_search_to_blame_a_note_a_name_and_a_breakpoint(page, product):
    run = product.start("counter", {"to": 9}, break_when="state.n == 5").wait("paused")
    page.goto(f"{run.path}/?tab=state")
    page.locator("#find").fill("state.n = 2")
    page.keyboard.press("Enter")
    expect(page.locator("#find-report mark")).to_have_text("=")
    page.locator("#find").fill("state.n in [2, 4, 7]")
    page.keyboard.press("Enter")
    expect(page.locator(".frame")).to_have_id("shown-3-state")
    page.reload()
    expect(page.locator(".row.turn .number")).to_have_text(["3", "5"])
    page.keyboard.press("n")
    expect(page.locator(".frame")).to_have_id("shown-5-state")

    page.locator("""[data-path='"/n"'] .value""").press("b")
    expect(page.locator(".blamed .value")).to_have_text(["4", "3", "2", "1"])
    expect(page.locator("#fork")).to_be_hidden()
    page.locator(".blamed a").last.click()
    expect(page.locator(".frame")).to_have_id("shown-2-state")

    page.keyboard.press("m")
    page.keyboard.type("<b>began</b> here")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#row-2 .noted")).to_contain_text("<b>began</b> here")
    page.locator("#rename").click()
    page.keyboard.type("<i>Nine</i>\n")
    expect(page.locator("h1")).to_contain_text("<i>Nine</i>")

    page.locator("#break-when").click()
    expect(page.locator("#pauses-on")).to_contain_text("[2, 4, 7]")
    page.locator("#resume").click()
    expect(page.locator(".row.turn .number")).to_have_text(["3", "5", "8"])
    assert paused_at(run) == 8
    page.get_by_label("Remove the breakpoint").click()
    expect(page.locator("#pauses-on")).to_be_hidden()
    run.do("cancel")
