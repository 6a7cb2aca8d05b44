"""An edit to one copy within a reply reaches the other, as the provider's real client then sends it."""

import json
import re

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from provider_calls import PROVIDERS, Rating, chat, pay

from forkpoint.edits import json_patch, operations
from forkpoint.errors import EditError
from forkpoint.values import shapes
from tests.support.product import add, remove, replace
from tests.support.providers_stand_in import Providers

AMOUNT = "/reply/tool_calls/0/args/amount"
NEW_CALL = {"name": "pay", "args": {"amount": 66}, "id": "call_2", "type": "tool_call"}


@pytest.fixture(scope="module")
def providers():
    with Providers() as running:
        yield running


def look(value):
    shape = shapes.shape(value)
    if shape.kind in ("scalar", "list"):
        return shape.parts if shape.kind == "scalar" else list(map(look, shape.parts))
    return {**({"$type": shape.type} if shape.type else {}), **{key: look(it) for key, it in shape.parts.items()}}


def edited(reply, *edits):
    state = {"reply": reply.model_copy(deep=True)}
    json_patch.apply(state, operations.parse(list(edits)), {}, look)
    return state["reply"]


def amounts_sent(providers, model, reply):
    results = [ToolMessage("paid it", tool_call_id=call["id"], name="pay") for call in reply.tool_calls]
    model.invoke([HumanMessage("hi"), reply, *results, HumanMessage("go on")])
    return [int(it) for it in re.findall(r'amount\\?": ?(\d+)', providers.take()[-1][1].decode())]


def amounts_in(reply):
    return {int(it) for it in re.findall(r"amount\W+(\d+)", repr(reply.model_dump()))}


@pytest.mark.parametrize("way", ["invoke", "stream", "v1"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_changed_an_added_and_a_removed_call_are_sent_as_edited(providers, provider, way):
    model = chat(provider, providers.url, **({"output_version": "v1"} if way == "v1" else {}))
    first, *rest = model.bind_tools([pay]).stream("hi") if way == "stream" else [model.bind_tools([pay]).invoke("hi")]
    reply = sum(rest, first)
    assert amounts_sent(providers, model, reply) == [40]
    for edit, amounts in (
        (replace(AMOUNT, 55), [55]),
        (add("/reply/tool_calls/-", NEW_CALL), [40, 66]),
        (replace("/reply/tool_calls", [NEW_CALL]), [66]),
        (remove("/reply/tool_calls/0"), []),
    ):
        changed = edited(reply, edit)
        assert amounts_in(changed) == set(amounts)
        assert amounts_sent(providers, model, changed) == amounts


@pytest.mark.parametrize(
    ("provider", "edit", "amounts"),
    [
        ("anthropic", replace("/reply/content/0/input/amount", 55), [55]),
        ("anthropic", remove("/reply/content/0"), []),
        ("anthropic", replace("/reply", "Paying now."), [40]),
        (
            "bedrock",
            add("/reply/content/-", {"type": "tool_use", "id": "b", "name": "pay", "input": {"amount": 1}}),
            [40, 1],
        ),
        ("responses", replace("/reply/content/0/arguments", '{"amount": 55}'), [55]),
        ("gemini", replace("/reply/additional_kwargs/function_call/arguments", '{"amount": 55}'), [55]),
    ],
)
def test_the_tool_calls_follow_the_providers_own_copy(providers, provider, edit, amounts):
    reply = chat(provider, providers.url).bind_tools([pay]).invoke("hi")
    assert [call["args"]["amount"] for call in edited(reply, edit).tool_calls] == amounts


def test_raw_tool_calls_follow_also_when_the_reply_is_replaced_whole():
    raw = {"id": "a", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 40}'}}
    reply = AIMessage("", id="reply", additional_kwargs={"tool_calls": [raw]})
    whole = {**look(reply), "tool_calls": [{**NEW_CALL, "id": "a"}]}
    assert amounts_in(edited(reply, replace("/reply", whole))) == {66}
    assert amounts_in(edited(reply, replace("/reply/additional_kwargs/tool_calls", []))) == set()
    assert edited(reply, replace("/reply/tool_calls", [])).additional_kwargs == {}


@pytest.mark.parametrize("provider", ["openai", "responses"])
def test_parsed_and_the_text_follow_each_other(providers, provider):
    reply = chat(provider, providers.url).with_structured_output(Rating, include_raw=True).invoke("hi")["raw"]
    assert edited(reply, replace("/reply", '{"stars": 5}')).additional_kwargs["parsed"] == Rating(stars=5)
    assert json.loads(edited(reply, replace("/reply/additional_kwargs/parsed/stars", 4)).text) == {"stars": 4}
    assert reply.additional_kwargs["parsed"] == Rating(stars=2)
    for text, reason in (("five", "must be JSON"), ('{"stars": "many"}', "Rating refuses it")):
        with pytest.raises(EditError, match=reason):
            edited(reply, replace("/reply", text))


def test_copies_that_cannot_agree_are_refused(providers):
    reply, arguments = chat("responses", providers.url).bind_tools([pay]).invoke("hi"), "/reply/content/0/arguments"
    with pytest.raises(EditError, match="must be a JSON object"):
        edited(reply, replace(arguments, "{"))
    with pytest.raises(EditError, match="Edit one of them"):
        edited(reply, replace(arguments, '{"amount": 1}'), replace(AMOUNT, 2))
    assert amounts_in(edited(reply, replace(arguments, '{"amount":2}'), replace(AMOUNT, 2))) == {2}
