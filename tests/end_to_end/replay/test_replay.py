"""Forks that are answered from the recording."""

import socket
import uuid

import pytest

from tests.support.product import Run, replace
from tests.support.samples import HELLO, HOLD_REFUND, STRICT, agent, ran, said


def sources(run):
    return [call["source"] for call in run.calls()]


def with_result(run, nth, *edits, **options):
    path = f"{run.path}/calls/{run.calls()[nth]['id']}/fork"
    return Run(run.product, run.product.ask("POST", path, {"edits": edits, **options}, 201))


@pytest.fixture
def mailed(case):
    return case("replaying.stamps", {"trail": ["a@b"]}).wait("finished")


def test_a_fork_under_reuse_reuses_an_identical_call_and_makes_a_new_one(mailed):
    same = mailed.fork(0).wait("finished")
    assert (same.output, ran(same), sources(same)) == (mailed.output, ["a", "z"], ["recorded", "recorded"])
    other = mailed.fork(0, replace("/trail/0", "c@d"), tools="reuse").wait("finished")
    assert ran(other) == ["a", "mail c@d", "z"] and sources(other) == ["recorded", "live"]
    assert sources(mailed.fork(0, tools="live").wait("finished")) == ["live", "live"]
    assert ran(other.fork(1, replace("/trail/0", "a@b")).wait("finished")) == ["a", "z"]  # from the grandparent


def test_each_recorded_call_is_used_once_and_the_nearest_ancestor_comes_first(case):
    first = case("replaying.rolls", {"trail": []}).wait("finished")
    second = first.fork(first.before("b"), tools="live").wait("finished")
    assert second.fork(0).wait("finished").output == second.output != first.output
    stopped = first.fork(0, paused=True).wait("paused")
    for _ in range(2):
        stopped.do("step").wait("paused")
    later = stopped.fork(stopped.before("b")).wait("finished")
    assert later.output == first.output and ran(later) == []


def test_a_fork_inside_a_tool_reuses_the_calls_inside_it(case):
    run = case("replaying.delegating").wait("finished")
    fork = run.fork(run.before("b")).wait("finished")
    assert ran(fork) == [] and fork.output == run.output
    assert with_result(run, 2, replace("", "edited")).wait("finished").output["trail"][1] == "edited"


def test_identical_calls_side_by_side_each_get_their_own_result(case):
    run = case("replaying.racing").wait("finished")
    strict = run.fork(0, **STRICT).wait("finished")
    assert strict.output == run.output and strict["departure"] is None


@pytest.mark.parametrize(("config", "tool"), [({"user": "bob"}, "balance"), ({"bank": "south"}, "branch")])
def test_a_tool_that_reads_other_settings_asks_first(case, config, tool):
    run = case("replaying.balances", user="ann", bank="north").wait("finished")
    fork = run.fork(0, config=config).wait("waiting")
    assert [(it["kind"], it["tool"]) for it in fork.questions()] == [("unrecorded", tool)]
    fork.do("cancel")


def test_a_new_uuid_and_the_clock_make_no_other_call_but_another_time_does(case):
    run = case("replaying.reminders", {"trail": [10]}).wait("finished")
    paused = run.fork(1, paused=True).wait("paused").do("step").wait("paused")
    assert sources(paused.fork(2).wait("finished")) == ["recorded"]  # its uuid is from another process
    assert sources(run.fork(2, replace("/trail/0", 0), tools="reuse").wait("finished")) == ["live"]


def test_a_call_that_failed_runs_again_under_reuse_and_not_if_strict(case):
    run = case("replaying.stamps", {"trail": ["nobody"]}).wait("finished")
    assert "mail nobody" in ran(run.fork(0, tools="reuse").wait("finished"))
    strict = run.fork(0, **STRICT).wait("finished")
    assert ran(strict) == ["a", "z"] and strict.output == run.output and strict["departure"] is None


def test_one_tool_can_be_stubbed_or_asked_about(mailed):
    stubbed = mailed.fork(0, by_tool={"mail": {"stub": {"id": 7}}, "stamp": "live"}).wait("finished")
    assert stubbed.output["trail"][-2] == {"id": 7} and sources(stubbed) == ["live", "stub"]
    assert sources(stubbed.fork(0).wait("finished")) == ["recorded", "stub"]
    asked = mailed.fork(0, by_tool={"mail": "ask"}).wait("waiting")
    assert "mail a@b" in ran(asked.decide("approve").wait("finished"))
    assert "Did you mean 'mail'" in mailed.refusal(0, by_tool={"mial": "ask"})
    assert "not live, reuse" in mailed.refusal(0, by_tool={"mail": "never"})


def test_an_artifact_a_command_and_writes_to_the_store_replay_whole_under_new_ids(case):
    for tool in ("quote", "hand_over"):
        run = case("replaying.new_ids", HELLO, tool=tool, item=uuid.uuid4().hex).wait("finished")
        fork = run.fork(0).wait("finished")
        _, asking, result, _ = fork.output["messages"]
        assert ran(fork) == [] and said(fork) == said(run) and ran(run) == [tool]
        assert result["tool_call_id"] == asking["tool_calls"][0]["id"] != run.output["messages"][2]["tool_call_id"]
        assert tool == "hand_over" or said(fork) == "{'price': Decimal('3.10')} {'price': 3}"

    edited = run.fork(1, replace("/messages/0/content", "edited")).wait("waiting")
    assert edited.questions()[0]["kind"] == "unrecorded" and "reads state" in edited.questions()[0]["description"]
    assert edited.decide("approve").wait("finished").output["messages"][0]["content"] == "edited"


def test_a_held_tool_asks_before_it_is_reused(case):
    run = case("asking.tools", HELLO, HOLD_REFUND).wait("waiting").decide("approve").wait("finished")
    assert ran(run.fork(0).wait("waiting").decide("approve").wait("finished")) == []
    edited = run.fork(0).wait("waiting").decide("edit", value={"amount": 1, "orders": []})
    assert ran(edited.wait("finished")) == ["refund 1.0 []"]


def test_a_question_inside_a_recorded_tool_is_asked_again(case):
    run = (
        case("asking.tools", HELLO, calls=[("confirm", {"what": "go"})]).wait("waiting").answer("yes").wait("finished")
    )
    same, other = (run.fork(0).wait("waiting").answer(answer).wait("finished") for answer in ("yes", "no"))
    assert said(same).endswith("go yes") and ran(same) == []
    assert said(other).endswith("go no") and ran(other) == ["confirm go"]


def test_models_are_replayed_sync_async_and_streaming(case):
    run = case("replaying.models", {"trail": ["one"]}).wait("finished")
    strict = run.fork(0, **STRICT).wait("finished")
    assert strict.output == run.output and sources(strict) == ["recorded"] * 3
    assert strict["usage"]["output_tokens"] == 0 < run["usage"]["output_tokens"]
    edit = replace("/trail/0", "other")
    assert sources(run.fork(0, edit, models="reuse").wait("finished")) == ["live", "recorded", "recorded"]

    strict = run.fork(0, edit, **STRICT).wait("waiting")
    assert (strict.questions()[0]["kind"], strict.calls()) == ("unrecorded", [])
    assert [strict["departure"][key] for key in ("path", "recorded", "now")] == ["/messages/0/content", "one", "other"]
    assert strict.decide("respond", value="by hand").wait("finished").output["trail"][1] == "by hand"


def test_a_strict_replay_is_stepped_and_marks_the_first_effect_of_an_edit(product):
    run = agent(product, {}, code=["x = 1", "y = 2", "z = x + 1", "final_answer(stamp(str(y)))"]).wait("finished")
    strict = run.fork(run.before("think", 1), replace("/variables/x", 5), **STRICT, paused=True).wait("paused")
    for _ in range(3):
        assert strict.do("step").wait("paused")["departure"] is None
    departure = strict.do("step").wait("paused")["departure"]
    assert departure["checkpoint"] == run.before("think", 3) and departure["path"].startswith(
        ("/memory/3", "/variables/z")
    )


def test_a_strict_replay_stays_off_the_network(case):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = case("replaying.online", {"trail": []}, port=server.getsockname()[1]).wait("finished")
        server.accept()[0].close()
        server.setblocking(False)
        error = run.fork(0, **STRICT).wait("failed")["error"]
        assert all(part in error for part in ("fetch", f"127.0.0.1:{server.getsockname()[1]}", "replaying.py, line"))
        held = run.fork(0, **STRICT, approve={"nodes": ["fetch"]}).wait("finished")
        assert held.output == run.output and held["departure"] is None
        with pytest.raises(BlockingIOError):
            server.accept()
        assert run.fork(0, **STRICT, allow_network=True).wait("finished").output == run.output


def test_a_fork_is_answered_with_an_edited_reply_or_result(case, product, mailed):
    fork = with_result(mailed, 1, replace("", "bounced"), tools="live").wait("finished")
    assert fork.output["trail"][-2] == "bounced" and sources(fork) == ["recorded", "stub"]

    run = case("asking.tools", HELLO).wait("finished")
    assert product.ask("GET", f"{run.path}/calls/{run.calls()[1]['id']}")["result"]["content"] == "refunded 120"
    assert said(with_result(run, 1, replace("", "declined"))).endswith("declined")
    fork = with_result(run, 0, replace("/tool_calls/0/args/amount", 9)).wait("waiting")
    assert ran(fork.decide("approve").wait("finished")) == ["refund 9.0 [1042]"]
    path = f"{run.path}/calls/{run.calls()[0]['id']}/fork"
    assert "/contnt" in product.ask("POST", path, {"edits": [replace("/contnt", "")]}, 422)["detail"]

    for options in ({}, {"stream_outputs": True}):
        run = agent(product, {}, code=["final_answer(1)"], options=options).wait("finished")
        assert with_result(run, 0, replace("/content", "<code>final_answer(2)</code>")).wait("finished").output == 2


def test_a_call_that_failed_can_be_given_a_result(case):
    run = case("replaying.stamps", {"trail": ["nobody"]}).wait("finished")
    assert with_result(run, 1, replace("", "sent")).wait("finished").output["trail"][-2] == "sent"


def test_a_smolagents_models_stream_is_replayed_in_its_deltas(script):
    code = """
from smolagents import ChatMessage, MessageRole
import agent_shapes
model = agent_shapes.coder('final_answer(1)').model
out = [it.content for it in model.generate_stream([ChatMessage(MessageRole.USER, [{'type': 'text', 'text': 'hi'}])])]
"""
    run = script(code, imports="agent_shapes").wait("finished")
    replay = run.fork(1, models="strict").wait("finished")
    assert replay.output == run.output and len(run.output["seen"][0]) == 2
    assert [it["source"] for it in replay.calls()] == ["recorded"]
