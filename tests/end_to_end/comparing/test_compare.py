"""Two runs, side by side."""

import pytest
from playwright.sync_api import expect

from forkpoint.store.postgres.connection import Database
from forkpoint.values.comparison import ValueComparer
from tests.support.pages import text_of
from tests.support.product import replace, until

QUESTION = "How many lamps should we reorder?"
TICKET = {"messages": [{"role": "user", "content": "Order 1042 arrived broken."}]}


def compared(product, a, b, part=""):
    return product.ask("GET", f"/compare{part}?a={a.id}&b={b.id}")


def rows(product, a, b):
    return product.items(f"/compare/rows?a={a.id}&b={b.id}")


@pytest.fixture(scope="module")
def desk(product):
    run = product.finished("support-desk", TICKET)
    return run, run.fork(run.before("decide"), replace("/order/amount", 40), tools="reuse").wait("finished")


def test_a_fork_first_differs_at_its_edit_and_pays_only_for_what_follows(product, desk):
    run, fork = desk
    found = compared(product, run, fork)
    first = compared(product, run, fork, f"/rows/{found['first_difference']}")
    assert first["b"]["number"] == fork["parent"]["checkpoint"] and found["same_output"] is False
    assert first["changes"] == [{"path": "/order/amount", "a": 120, "b": 40}]
    whole, own, inherited = found["a"]["own"], found["b"]["own"], found["b"]["inherited"]
    assert found["a"]["inherited"] is None and own["usage"] == fork["usage"]
    assert (inherited["model_calls"], inherited["tool_calls"], own["model_calls"], own["tool_calls"]) == (1, 1, 2, 1)
    assert inherited["steps"] + own["steps"] == whole["steps"] and 0 < inherited["seconds"] < whole["seconds"]


def test_two_runs_of_one_input_do_not_differ_for_their_message_ids(product, desk):
    again = product.finished("support-desk", TICKET)
    found = compared(product, desk[0], again)
    assert again.output != desk[0].output and (found["first_difference"], found["same_output"]) == (None, True)


def test_two_code_agents_do_not_differ_for_timings_or_addresses(product, coder):
    a, b = [coder("def f(): pass", "final_answer(1)") for _ in "ab"]
    assert compared(product, a.wait("finished"), b.wait("finished"))["first_difference"] is None
    assert " at 0x" in a.state(2)["memory"][1]["observations"]


def test_skipping_the_pages_of_a_long_list_misses_no_difference(product):
    database, likeness = Database(product.database), ValueComparer()
    for size, other, changed in ((33, 33, 32), (31, 70, 0), (1000, 1025, 999), (1100, 1090, 1060), (1100, 1090, 1060)):
        sides = list(range(size)), [-1 if item == changed else item for item in range(other)]
        found = likeness.differences(*(database.codec.read(database.codec.encoder().exact(side)) for side in sides))
        assert [int(change.path[0]) for change in found] == [changed, *range(*sorted((size, other)))]
    database.connection.close()


def test_parallel_branches_are_paired_whichever_ended_first(product, tmp_path):
    def raced(last):
        run = product.start("comparing", config={"kind": "racing", "last": last, "gate": str(tmp_path / last)})
        until(lambda: any(row["ran"] == ["second"] for row in run.checkpoints()))
        (tmp_path / last).touch()
        return run.wait("finished")

    found = rows(product, raced("x"), raced("y"))
    assert {row["likeness"] for row in found} == {"same"}
    assert any(row["a"]["number"] != row["b"]["number"] for row in found)


def test_the_same_job_in_both_styles_has_figures_and_no_verdict_on_state(product):
    graph = product.start("reorder-graph", {"messages": [{"role": "user", "content": QUESTION}]})
    agent = product.finished("reorder-agent", {"task": QUESTION})
    answers = {graph.wait("finished").output["messages"][-1]["content"], agent.output}
    assert answers <= {"Reorder 13 lamps.", "Reorder 38 lamps."}
    found = compared(product, graph, agent)
    assert [(found[side]["own"]["model_calls"], found[side]["own"]["tool_calls"]) for side in "ab"] == [(2, 1)] * 2
    assert found["b"]["own"]["usage"]["input_tokens"] > found["a"]["own"]["usage"]["input_tokens"] > 0
    assert found["first_difference"] is None and {row["likeness"] for row in rows(product, graph, agent)} == {None}


def test_a_wrong_run_or_row_is_refused_by_name(product, desk):
    known = f"a={desk[0].id}&b={desk[1].id}"
    assert "no run nope" in product.ask("GET", f"/compare?a={desk[0].id}&b=nope", expect=404)["detail"]
    assert "b is missing" in product.ask("GET", f"/compare?a={desk[0].id}", expect=422)["detail"]
    assert "no row 99" in product.ask("GET", f"/compare/rows/99?{known}", expect=404)["detail"]


def test_the_page_opens_at_the_first_difference_and_any_run_can_be_chosen(page, desk):
    page.goto(f"{desk[1].path}/")
    page.click("#compare-parent")
    expect(page.locator(".pair.first[aria-current]")).to_contain_text("research")
    expect(page.locator("#detail .change")).to_have_text("order.amount A 120 B 40", use_inner_text=True)
    expect(page.locator("#side-b")).to_contain_text("Refunded $40")
    page.click("#pair-0")
    expect(page.locator("#detail h2")).to_contain_text("The same state")
    page.go_back()
    expect(page.locator("#detail h2")).to_contain_text("The state differs")
    page.click("#side-b >> text=Change")
    page.click(f"#run-{desk[1].id} a")
    expect(page.locator("#side-b")).to_contain_text("Inherited")


def test_a_longer_loop_has_steps_of_its_own_and_loads_in_parts(product, page):
    run = product.finished("counter", {"to": 205}, config={"recursion_limit": 300})
    fork = run.fork(205, replace("/to", 207)).wait("finished")
    likeness = [row["likeness"] for row in rows(product, run, fork)]
    assert likeness == ["same"] * 205 + ["state"] * 2 + ["only_b"] * 2 + ["state"]
    page.goto(f"/compare/?a={run.id}&b={fork.id}")
    expect(page.locator("#pair-205.first")).to_be_in_viewport()
    for first in range(0, 150, 50):
        page.locator("#pairs").evaluate("(list, first) => list.scrollTo(0, 27 * first)", first)
        expect(page.locator(f"#pair-{first + 1}")).to_be_in_viewport()
    expect(page.locator("#pairs a.pair")).to_have_count(210)


def test_the_page_follows_a_running_side_and_moves_nothing(product, page, tmp_path):
    given, config = {"to": 110, "gates": str(tmp_path)}, {"recursion_limit": 200}
    gates = [tmp_path / str(number) for number in range(1, 111)]
    for gate in gates:
        gate.touch()
    done = product.finished("counter", given, config=config)
    gates[59].unlink()
    going = product.start("counter", given, config=config)
    until(lambda: len(going.checkpoints()) == 61)
    page.goto(f"/compare/?a={done.id}&b={going.id}&row=70")
    expect(page.locator("#verdict")).to_contain_text("so far")
    expect(page.locator("#detail h2")).to_contain_text("Only A has this step")
    place = page.locator("#pair-70").bounding_box()
    gates[59].touch()
    expect(page.locator("#verdict")).to_contain_text("same output")
    expect(page.locator("#side-b .status")).to_have_text("finished")
    expect(page.locator("#detail h2")).to_contain_text("The same state")
    assert page.locator("#pair-70.same[aria-current]").bounding_box() == place
    product.ask("DELETE", going.path, expect=204)
    expect(page.locator("#verdict")).to_contain_text("has been deleted")


def test_two_conversations_stand_side_by_side_with_where_they_part(product, page, tmp_path):
    said = [f"message {number}" for number in range(100)]
    run = product.finished("chat", {"messages": [*said, f"wait@{tmp_path}"]})
    fork = run.fork(1, replace("/messages/70/content", "**edited**"), paused=True).wait("paused")
    page.goto(f"/compare/?a={run.id}&b={fork.id}")
    page.get_by_role("link", name="Conversations", exact=True).click()
    first = page.locator("#parting + .talk")
    expect(first.locator(".spoken")).to_have_text(["message 70", "edited"], use_inner_text=True)
    expect(first).to_be_in_viewport()
    place, marks = first.bounding_box(), page.locator(".talk .mark")
    expect(marks).to_have_text(["="] * 10 + ["≠"] + ["="] * 30 + ["A"])
    fork.do("resume")
    expect(marks.last).to_have_text("≠")
    assert first.bounding_box() == place
    page.get_by_role("link", name="Earlier messages").click()
    expect(marks).to_have_text(["="] * 60)


def test_conversations_that_differ_only_in_ids_or_are_not_there_say_so(product, owner, desk, coder):
    def shown(a, b):
        return text_of(owner.get("/compare/", params={"a": a.id, "b": b.id, "view": "conversations"}))

    assert "The messages are the same." in shown(desk[0], product.finished("support-desk", TICKET))
    assert "B has no conversation." in shown(desk[0], product.finished("counter"))
    a, same, other = (coder("x = 1", f"final_answer({it})") for it in (1, 1, 2))
    assert "The messages are the same." in shown(a.wait("finished"), same.wait("finished"))
    assert "final_answer" in shown(a, other.wait("finished")).partition("They part here")[2]
