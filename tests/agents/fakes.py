"""The only fakes in the tests: models whose replies follow from their prompt."""

import json
import os
import time

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk


def wait_for(path):
    """Holds a step until the test creates the file."""
    while path and not os.path.exists(path):
        time.sleep(0.01)


def text(message):
    return message.text if isinstance(message.text, str) else message.text()  # a method before langchain-core 1.0


class Chat(BaseChatModel):
    """Calls its tools once each, then repeats all that it was told. `wait@PATH` stops it mid-reply."""

    model_config = {"defer_build": True}  # most processes that import it never make one
    calls: list = []
    model_name: str = "fake chat"
    streaming: bool = False

    @property
    def _llm_type(self):
        return "fake"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **options):
        usage = {"input_tokens": len(messages), "output_tokens": 3, "total_tokens": len(messages) + 3}
        if self.calls and not any(message.type == "tool" for message in messages):
            chunks = [
                {"name": name, "args": json.dumps(args), "id": f"call{at}", "index": at}
                for at, (name, args) in enumerate(self.calls)
            ]
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=chunks, usage_metadata=usage))
            return
        yield ChatGenerationChunk(message=AIMessageChunk("You said: "))
        wait_for(text(messages[-1]).partition("wait@")[2])
        said = " | ".join(text(message) for message in messages if message.type != "ai")
        yield ChatGenerationChunk(message=AIMessageChunk(said, usage_metadata=usage))
