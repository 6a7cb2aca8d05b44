"""A message is edited or retried from the end of its run, and the fork ends as the bare library would."""

import base64
import html
import io
import json
import re

import agent_shapes
import pytest
import talking
from langchain_core.messages import convert_to_messages
from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image

from tests.support.pages import text_of
from tests.support.people import join
from tests.support.product import Run

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def pages(product):
    with product.signed_in() as client:
        yield client


@pytest.fixture
def chat(case):
    def start(name, *turns, key="messages", **settings):
        run = case(f"talking.{name}", {key: [{"role": "user", "content": turns[0]}]}, **settings).wait("finished")
        for turn in turns[1:]:
            run.do("continue", {"input": {key: [{"role": "user", "content": turn}]}}).wait("finished")
        return run

    return start


def bare(name, *turns, key="messages", **settings):
    graph = getattr(talking, name)(settings, InMemorySaver())
    for turn in turns:
        state = graph.invoke({key: [{"role": "user", "content": turn}]}, THREAD)
    return [it.content for it in convert_to_messages(state[key])]


def said(run, key="messages"):
    return [it["content"] for it in run.output[key]]


def head(run):
    return run.checkpoints()[-1]["number"]


def proposal(pages, run, verb, index, role="model", at=None, part=0):
    query = {"at": head(run) if at is None else at, "index": index, "role": role, "part": part}
    return pages.get(f"{run.path}/messages/{verb}/", params=query, headers={"HX-Request": "true"}).json()


def forked(pages, run, plan, text=None, tools="reuse"):
    """Sends what the fork panel would."""
    edits = [{**it, "path": it["place"], "text": text} for it in plan["drafts"]]
    form = {"at": plan["at"], "edits": json.dumps(edits), "tools": tools, "config-json": json.dumps(run["config"])}
    started = pages.post(f"{run.path}/fork/", data=form)
    assert started.status_code == 200, started.text
    return Run(run.product, {"id": started.headers["HX-Redirect"].split("/")[2]}).wait("finished")


def edited(pages, run, index, role, text, **where):
    return forked(pages, run, proposal(pages, run, "edit", index, role, **where), text)


def conversation(pages, run, at=None):
    return pages.get(f"{run.path}/inspector/", params={"at": head(run) if at is None else at})


def versions(pages, run):
    return pages.get(f"{run.path}/messages/versions/").json()["items"]


@pytest.mark.parametrize(("name", "key"), [("desk", "messages"), ("nested", "messages"), ("plain", "history")])
def test_a_users_message_is_answered_anew_in_any_turn_and_when_inherited(pages, chat, name, key):
    run = chat(name, "yes", "yes", "three", key=key)
    second = edited(pages, run, 2, "user", "no")
    assert said(second, key) == bare(name, "yes", "no", key=key)
    places = [(it["key"][:2], it["position"], it["count"]) for side in (run, second) for it in versions(pages, side)]
    assert places == [("2-", 1, 2), ("2-", 2, 2)]
    assert said(edited(pages, second, 0, "user", "first"), key) == bare(name, "first", key=key)


@pytest.mark.parametrize("name", ["desk", "nested"])
def test_one_of_parallel_results_is_changed_where_it_was_written(pages, chat, name):
    run = chat(name, "look:a look:b", "thanks")
    fork = edited(pages, run, 3, "tool", "lost")
    graph = talking.desk({})
    earlier = graph.invoke({"messages": ["look:a look:b"]})["messages"][:4]
    earlier[3].content = "lost"
    assert said(fork) == [it.content for it in graph.invoke({"messages": earlier})["messages"]]
    assert [it["kind"] for it in fork.calls()] == ["model"]

    other_call = edited(pages, run, 1, "model", '{"what": "c"}', part=1)
    assert said(other_call)[2:4] == bare(name, "look:a look:c")[2:4]


@pytest.mark.parametrize("name", ["desk", "nested"])
def test_a_retry_calls_the_model_again_and_is_another_version(pages, chat, name):
    run = chat(name, "one", "look:a", "three")
    first, second = (forked(pages, run, proposal(pages, run, "retry", 5), tools="guarded") for _ in "ab")
    assert [(it["kind"], it["source"]) for it in first.calls()] == [("model", "live")]
    assert said(first) == bare(name, "one", "look:a")
    (middle,) = versions(pages, first)
    assert (middle["id"], middle["position"], middle["count"]) == (first.output["messages"][5]["id"], 2, 3)
    assert middle["previous"] == f"{run.path}/?at={run.before('__start__', 2) - 1}&message=5"
    assert middle["next"] == f"{second.path}/?message=5"


def test_the_system_prompt_is_edited_at_the_first_call_of_the_turn(pages, chat):
    run = chat("desk", "one", "look:a")
    first, asking, _ = (it["id"] for it in run.calls() if it["kind"] == "model")
    opened = [pages.get(f"{run.path}/messages/system/", params={"at": at}).url.path for at in (0, head(run))]
    assert opened == [f"{run.path}/calls/{it}/" for it in (first, asking)]


def test_a_reply_that_no_model_gave_cannot_be_retried(pages, case):
    run = case("talking.toned", {"messages": [["ai", "Hello"], ["user", "hi"]]}).wait("finished")
    assert "came with the input" in proposal(pages, run, "retry", 0)["detail"]
    assert "No model call was recorded" in proposal(pages, run, "retry", 2)["detail"]
    assert "no such message" in proposal(pages, run, "edit", 9)["detail"]


def test_a_summary_says_what_left_and_a_moved_message_is_still_found(pages, chat):
    settings = {"with": "summary"}
    run = chat("desk", "one", "two", "three", **settings)
    shown = text_of(conversation(pages, run))
    assert "system Be brief." in shown and "summary added by middleware" in shown
    assert "3 messages left this conversation" in shown
    assert said(edited(pages, run, 2, "user", "other")) == bare("desk", "one", "two", "other", **settings)
    assert "left this conversation" not in text_of(conversation(pages, run, 5))


def test_messages_that_the_model_was_not_sent_are_pointed_out(pages, chat):
    trimmed, whole = chat("desk", "one", "two", **{"with": "trim"}), chat("desk", "one", "two")
    assert "was sent 1 message, where this conversation had 3" in text_of(conversation(pages, trimmed))
    assert "changed on their way" in text_of(conversation(pages, chat("desk", "one", **{"with": "rewrite"})))
    assert "See the prompt" not in text_of(conversation(pages, whole))
    assert "system Be brief." in text_of(conversation(pages, whole, 0))


def test_each_subagent_is_linked_from_its_own_call(pages, chat):
    run = chat("desk", "ask:north ask:south", "thanks")
    links = re.findall(r'<b>ask</b>\((.*?)\).*?data-open="(\d+)"', conversation(pages, run).text, re.DOTALL)
    assert [html.unescape(arguments) for arguments, _ in links] == ['what="north"', 'what="south"']
    for (_, at), word in zip(links, ("north", "south"), strict=True):
        assert f"Inner. | {word}" in (inner := text_of(conversation(pages, run, at))) and "thanks" not in inner
    fork = edited(pages, run, 0, "user", "west", at=links[1][1])
    assert said(fork)[2:4] == bare("desk", "ask:north ask:west")[2:4]


def test_a_smolagents_task_code_and_observation_are_edited_and_a_reply_retried(pages, coder):
    lines = "x = 1\nprint(x)", "final_answer(x)"
    run = coder(*lines).wait("finished")
    assert edited(pages, run, 0, "user", "EDITED").output == agent_shapes.coder(*lines).run("EDITED")
    assert edited(pages, run, 1, "model", "x = 5").output == agent_shapes.coder("x = 5", lines[1]).run("Work.") == 5
    seen = edited(pages, run, 1, "output", "EDITED")
    assert (seen.output, seen.steps()) == ("EDITED", ["think", "act", "finish"])
    again = forked(pages, run, proposal(pages, run, "retry", 2))
    assert (again.output, [(it["kind"], it["source"]) for it in again.calls()]) == (1, [("model", "live")])
    assert sorted(it["key"][0] for it in versions(pages, run)) == ["0", "1", "1", "2"]

    run.do("continue", {"input": {"task": "More."}}).wait("finished")
    later = edited(pages, run, 3, "user", "EDITED")
    assert (later.output, later.state(head(later))["memory"][0]["task"]) == ("EDITED", "Work.")


def test_a_smolagents_agent_gets_an_attached_image(pages, product, tmp_path):
    lines, (ours, theirs) = ["final_answer(1)"], (tmp_path / it for it in "ab")
    run = product.finished("smol", {"task": "Work."}, config={"code": lines, "witness": str(ours)})
    (picture := Image.new("RGB", (7, 5))).save(png := io.BytesIO(), "png")

    def send(data):
        return pages.post(f"{run.path}/continue/", data={"message": "See."}, files={"files": ("a.png", data)})

    assert "not a whole PNG" in text_of(send(png.getvalue()[:40]))
    assert send(png.getvalue()).status_code == 204
    agent = agent_shapes.make({"configurable": {"code": lines, "witness": str(theirs)}})
    agent.run("Work.")
    agent.run("See.", images=[picture], reset=False)
    agent_shapes.make({"configurable": {"code": lines}})  # so that later tests have no witness
    assert run.wait("finished").state(head(run))["memory"][2]["task_images"][0]["size"] == [7, 5]
    assert ours.read_text() == theirs.read_text() and "See.<image>" in ours.read_text()
    assert "<img" in conversation(pages, run).text


def test_a_tool_calling_agents_call_is_edited_before_it_runs(pages, product):
    calls = [[["stamp", {"text": "a"}], ["stamp", {"text": "b"}]], agent_shapes.answer("done")]
    run = product.finished("smol", {"task": "Work."}, config={"calls": calls})
    fork = edited(pages, run, 1, "model", '{"text": "c"}', part=1)
    assert fork.state(head(fork))["memory"][1]["observations"] == "stamped a\nstamped c"
    assert re.search(r"answer done", text_of(conversation(pages, fork)))


def test_a_call_that_was_edited_on_approval_shows_what_ran(pages, case, product):
    given = {"messages": [{"role": "user", "content": "look:a look:b"}]}
    run = case("talking.desk", given, options={"approve": {"tools": ["look"]}}).wait("waiting")
    while asked := run.rest().questions():
        run.decide(
            **{"decision": "edit", "value": {"what": "c"}}
            if asked[0]["value"]["what"] == "a"
            else {"decision": "approve"}
        )
    shown = text_of(conversation(pages, run.wait("finished")))
    assert 'look(what="c") edited on approval found c' in shown and 'look(what="b") found b' in shown

    config = {"calls": [[["stamp", {"text": "a"}]], agent_shapes.answer("done")]}
    run = product.start("smol", {"task": "Work."}, config=config, approve={"tools": ["stamp"]}).wait("waiting")
    run.decide("edit", value={"text": "c"}).wait("finished")
    assert 'stamp(text="c") edited on approval stamped c' in text_of(conversation(pages, run))


def test_an_approval_in_a_fork_shows_the_message_as_it_was_edited(pages, case):
    given = {"messages": [{"role": "user", "content": "hello"}]}
    run = case("talking.desk", given).wait("finished")
    fork = run.fork(0, {"op": "replace", "path": "/messages/0/content", "value": "look:b"}).wait("waiting")
    fork.decide("approve")
    assert fork.product.items(f"/audit?run={fork.id}")[0]["request"] == "look:b"


def test_a_managed_agent_is_linked_from_the_code_that_called_it(pages, product):
    run = product.finished("smol", {"task": "Work."}, config={"shape": "managed"})
    (at,) = re.findall(r'data-open="(\d+)">↳ The conversation of junior', conversation(pages, run).text)
    assert "Inside junior" in (inner := text_of(conversation(pages, run, at))) and "answer stamped inner" in inner


def test_a_long_chat_and_a_huge_message_come_a_page_at_a_time(pages, case):
    given = [*(f"m{it}" for it in range(500)), "**a** " * 400_000]
    run = case("talking.toned", {"messages": given}).wait("finished")
    last = conversation(pages, run)
    assert len(last.content) < 300_000 and "more of 2 MB" in last.text and "earlier messages (472)" in last.text
    earlier = pages.get(f"{run.path}/messages/", params={"at": head(run), "stop": 472})
    assert re.findall(r"<p>m(\d+)", earlier.text) == [str(it) for it in range(412, 472)]


def test_an_svg_is_only_a_download_and_a_viewer_gets_no_controls(product, owner, case):
    svg = b"<svg xmlns='http://www.w3.org/2000/svg'><script>1</script></svg>"
    claimed = {"type": "image", "base64": base64.b64encode(svg).decode(), "mime_type": "image/png"}
    run = case("talking.desk", {"messages": [{"role": "user", "content": [claimed]}]}).wait("finished")
    viewer = join(owner, product, "vera", "viewer")
    seen, controls = viewer.get(f"{run.path}/").text, ("data-propose", "message-box", "Edit the system prompt")
    assert [it for it in controls if it in seen] == [] and all(it in owner.get(f"{run.path}/").text for it in controls)
    file = viewer.get(re.search(r'<img src="(/values/attachment/[^"]+)', seen)[1])
    assert (file.content, file.headers["content-type"]) == (svg, "application/octet-stream")
    assert file.headers["content-disposition"] == "attachment"
