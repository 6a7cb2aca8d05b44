"""What a message sends besides its content is part of the request, wherever the message keeps it."""

from types import SimpleNamespace

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, ToolMessage

from forkpoint.integrations.langchain.model_requests import request_of
from forkpoint.values.codec import ValueCodec


class WithProperty(HumanMessage):
    @property
    def role(self):
        return "critic"


@pytest.mark.parametrize(
    ("message", "extras"),
    [
        (HumanMessage("Hi"), None),
        (AIMessage("Hi", additional_kwargs={"parsed": 1}), None),
        (HumanMessage("Hi", name="Ann"), {"name": "Ann"}),
        (HumanMessage("Hi", additional_kwargs={"cache": 0}), {"cache": 0}),
        (ChatMessage("Hi", role="critic"), {"role": "critic"}),
        (HumanMessage("Hi", role="critic"), {"role": "critic"}),
        (WithProperty("Hi"), {"role": "critic"}),
        (ToolMessage("No", tool_call_id="1", status="error"), {"is_error": True}),
        (AIMessage("", invalid_tool_calls=[{"name": "f", "args": "{"}]), {"invalid_tool_calls": [["f", "{"]]}),
    ],
)
def test_the_extras_of_a_message(message, extras):
    session = SimpleNamespace(codec=ValueCodec(lambda digests, new: {}), compares_only_tuning=lambda: False)
    _, rest = request_of(session, FakeListChatModel(responses=[]), [message], None, {}).identity
    assert rest.get("extras", {}).get("0") == extras


def test_a_message_that_is_changed_in_place_makes_another_request():
    session = SimpleNamespace(codec=ValueCodec(lambda digests, new: {}), compares_only_tuning=lambda: False)
    messages = [HumanMessage("Hi"), AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 120}, "id": "1"}])]

    def amount_asked():
        session.codec.encoder().exact(messages)  # as the checkpoint before the call does
        said, _ = request_of(session, FakeListChatModel(responses=[]), messages, None, {}).identity
        return said[1][2][0]["args"]["amount"]

    assert [amount_asked(), amount_asked()] == [120, 120]
    messages[1].tool_calls[0]["args"]["amount"] = 40
    assert amount_asked() == 40
    messages[1].tool_calls[0]["args"]["amount"] = 30
    said, _ = request_of(session, FakeListChatModel(responses=[]), messages, None, {}).identity
    assert said[1][2][0]["args"]["amount"] == 30
