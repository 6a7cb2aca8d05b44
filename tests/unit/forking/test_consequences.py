"""What the fork panel points out about an edit: copies of an old value, and calls parted from their results."""

import copy
import json

import jsonpatch
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import Send

from forkpoint.forking import broken_pairs, pending_calls
from forkpoint.values import diff
from forkpoint.values.codec import ValueCodec

CODEC = ValueCodec(lambda digests, new: {digest: new[digest] for digest in digests})


def stored(value):
    return CODEC.read(CODEC.encoder().exact(value))


def asking(*calls, text=""):
    return AIMessage(text, id="ai", tool_calls=[{"name": "refund", "args": args, "id": key} for key, args in calls])


def stale(old, new, rest, sends=None):
    before, after = stored({"value": old, **rest}), stored({"value": new, **rest})
    is_agent = "action" in rest
    calls = pending_calls.of_agent(after) if is_agent else pending_calls.of_graph(after, sends and stored(sends), set())
    return pending_calls.stale(calls, list(diff.changes(before, after)))


def offered(old, new, rest):
    return [edit["value"] for offer in stale(old, new, rest) for edit in offer.edits]


@pytest.mark.parametrize(
    ("old", "new", "argument", "wanted"),
    [
        (120, 40, 120, [40]),
        (120, 40, 120.0, [40]),
        (120, 40, "120", ["40"]),
        (120, 40, {"lines": [7, 120]}, [40]),
        (120, 40, "pay $120 back", ["pay $40 back"]),
        ("Refund order A17, please", "Refund order B2, please", "A17", ["B2"]),
        ("Refund 120 dollars", "Refund 40 dollars", 120, [40]),
        (120, 40, "order 1200, or 120.5, or 3,120", []),
        (1, 2, True, []),
        (1, 2, "page 1", []),
        (True, False, True, []),
        (120, 120.0, 120, []),
    ],
)
def test_a_call_that_has_the_old_value_is_offered_the_new_one(old, new, argument, wanted):
    assert offered(old, new, {"messages": [asking(("a", {"amount": argument}))]}) == wanted


def test_only_calls_without_a_result_are_pending():
    messages = [asking(("a", {"amount": 120}), ("b", {"amount": 120})), ToolMessage("paid", tool_call_id="a")]
    (offer,) = stale(120, 40, {"messages": messages})
    assert offer.edits == [{"op": "replace", "path": "/messages/0/tool_calls/1/args/amount", "value": 40}]
    assert stale(120, 40, {"messages": [*messages, HumanMessage("Never mind.")]}) == []


def test_arguments_that_the_user_swapped_are_left_alone():
    before, after = (stored({"messages": [asking(("a", {"x": x, "y": y}))]}) for x, y in ((5, 6), (6, 5)))
    assert pending_calls.stale(pending_calls.of_graph(after, None, set()), list(diff.changes(before, after))) == []


def test_the_providers_own_forms_are_read():
    call = {"id": "a", "function": {"name": "refund", "arguments": '{"amount": 120, "order": 1200}'}}
    (text,) = offered(120, 40, {"messages": [{"role": "assistant", "content": None, "tool_calls": [call]}]})
    assert json.loads(text) == {"amount": 40, "order": 1200}
    block = {"type": "tool_use", "id": "a", "name": "refund", "input": {"amount": 120}}
    assert offered(120, 40, {"messages": [{"role": "assistant", "content": [block]}]}) == [40]


def test_a_send_is_pointed_out_unless_it_only_carries_a_call():
    message = asking(("a", {"amount": 120}))
    sends = [Send("tools", [message.tool_calls[0]]), Send("audit", {"sum": 120}), Send("mail", {"sum": 7})]
    texts = [offer.text for offer in stale(120, 40, {"messages": [message]}, sends)]
    assert texts == ["The call of refund still has 120.", "What is sent to audit still has 120."]


def test_only_the_literals_of_an_agents_code_change():
    code = "é = pay(120, x120)  # 120\nprint('''\n120''', -120, 120)"
    assert offered(120, 40, {"action": code}) == ["é = pay(40, x120)  # 120\nprint('\\n40', -120, 40)"]
    assert offered(120, 40, {"action": "pay(120"}) == []
    assert offered("Bonn", "Ulm", {"action": [{"name": "book", "arguments": {"city": "Bonn"}, "id": "a"}]}) == ["Ulm"]


def mended(messages, *removed):
    """The messages that are left once the offers have been taken."""
    edited = jsonpatch.apply_patch({"messages": messages}, [{"op": "remove", "path": path} for path in removed])
    before, after = stored({"messages": messages}), stored(copy.deepcopy(edited))
    offers = broken_pairs.find(before, after, list(diff.changes(before, after))).offers
    return jsonpatch.apply_patch(edited, [edit for offer in offers for edit in reversed(offer.edits)])["messages"]


def reply(*ids, text=""):
    return {"type": "ai", "content": text, "tool_calls": [{"name": "refund", "args": {}, "id": key} for key in ids]}


def result(key):
    return {"type": "tool", "content": "paid", "tool_call_id": key, "id": key}


HELLO = {"type": "human", "content": "Hello."}


@pytest.mark.parametrize(
    ("messages", "removed", "left"),
    [
        ([HELLO, reply("a", "b"), result("a"), result("b")], "/messages/1", [HELLO]),
        ([reply("a", "b"), result("a"), result("b")], "/messages/0/tool_calls/0", [reply("b"), result("b")]),
        ([reply("a", "b"), result("a"), result("b")], "/messages/1", [reply("b"), result("b")]),
        ([HELLO, reply("a"), result("a")], "/messages/2", [HELLO]),
        ([reply("a", text="One moment."), result("a")], "/messages/1", [reply(text="One moment.")]),
        ([HELLO, reply("a")], "/messages/0", [reply("a")]),
    ],
)
def test_a_call_and_its_result_go_together(messages, removed, left):
    assert mended(messages, removed) == left
