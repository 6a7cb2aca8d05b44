"""The examples' model: a script that reads its prompt, or any OpenAI-compatible server.

FORKPOINT_EXAMPLE_MODEL=llama3.2@http://localhost:11434/v1    a model on that server
FORKPOINT_EXAMPLE_MODEL=gpt-4o-mini                           OPENAI_BASE_URL, or else OpenAI
"""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from smolagents import Model, OpenAIServerModel
from smolagents.models import (
    ChatMessageStreamDelta,
    ChatMessageToolCallFunction,
    ChatMessageToolCallStreamDelta,
    agglomerate_stream_deltas,
)
from smolagents.monitoring import TokenUsage

NAME, _, SERVER = os.environ.get("FORKPOINT_EXAMPLE_MODEL", "").partition("@")
LABEL = "" if NAME else "scripted model"
SECONDS_PER_WORD = 0.02


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


Prompt = list[tuple[str, str]]  # the role and the text of each message
Script = Callable[[Prompt], Reply]


def chat_model(script: Script) -> BaseChatModel:
    if not NAME:
        return ScriptedChatModel(script=script, streaming=True)
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=NAME, streaming=True, stream_usage=True, **_server("base_url"))


def agent_model(script: Script) -> Any:
    return OpenAIServerModel(NAME, **_server("api_base")) if NAME else ScriptedAgentModel(script)


def _server(address: str) -> dict[str, Any]:
    """A local server needs no key, but the client insists on one."""
    return {address: SERVER, "api_key": os.environ.get("OPENAI_API_KEY", "none")} if SERVER else {}


def _words(text: str) -> Iterator[str]:
    for word in re.findall(r"\s*\S+\s*", text):
        time.sleep(SECONDS_PER_WORD)
        yield word


def _count(prompt: Prompt, reply: Reply) -> tuple[int, int]:
    """A script has no tokenizer, so it counts words."""
    return sum(len(text.split()) for _, text in prompt), len(reply.text.split()) + 2 * len(reply.arguments)


class ScriptedChatModel(BaseChatModel):
    script: Script
    streaming: bool = False
    model_name: str = "scripted model"

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> Iterator[ChatGenerationChunk]:
        prompt = [(message.type, str(message.text)) for message in messages]
        reply = self.script(prompt)
        for word in _words(reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        read, written = _count(prompt, reply)
        call: Any = {"name": reply.tool, "args": json.dumps(reply.arguments), "id": f"call_{len(messages)}", "index": 0}
        usage: Any = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        yield ChatGenerationChunk(
            message=AIMessageChunk(content="", tool_call_chunks=[call] if reply.tool else [], usage_metadata=usage)
        )


class ScriptedAgentModel(Model):  # type: ignore[misc]
    def __init__(self, script: Script) -> None:
        super().__init__(model_id="scripted model")
        self.script = script

    def generate(self, messages: list[Any], **options: Any) -> Any:
        return agglomerate_stream_deltas(list(self.generate_stream(messages)))

    def generate_stream(self, messages: list[Any], **options: Any) -> Iterator[Any]:
        prompt = [
            (message.role.value, "".join(part.get("text", "") for part in message.content)) for message in messages
        ]
        reply = self.script(prompt)
        for word in _words(reply.text):
            yield ChatMessageStreamDelta(content=word)
        function = ChatMessageToolCallFunction(json.dumps(reply.arguments), reply.tool)
        calls = (
            [ChatMessageToolCallStreamDelta(0, f"call_{len(messages)}", "function", function)] if reply.tool else None
        )
        yield ChatMessageStreamDelta(tool_calls=calls, token_usage=TokenUsage(*_count(prompt, reply)))
