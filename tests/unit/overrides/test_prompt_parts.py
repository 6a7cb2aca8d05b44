from smolagents.models import ChatMessage, MessageRole

from forkpoint.overrides import prompt_parts
from forkpoint.values.codec import ValueCodec


def test_a_stored_prompt_has_the_same_texts_as_the_live_one():
    parts = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": "x"}, {"type": "text", "text": "b"}]
    live = [ChatMessage(MessageRole.SYSTEM, parts), ChatMessage(MessageRole.USER, "c")]
    for messages in (live, ValueCodec(lambda digests, new: {}).look(live)):
        found = [(it.role, [text.value for text in it.texts]) for it in prompt_parts.messages_in(messages)]
        assert found == [("system", ["a", "b"]), ("user", ["c"])]
