"""What Forkpoint needs to know of a model API's protocol."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

from forkpoint.store.calls import Tokens


@dataclass(frozen=True)
class Prompt:
    """A request to a model. Nothing of its body is left out, so two prompts are equal only if the requests are."""

    model: str
    messages: list[Any]  # JSON objects. Each has `role` and `content`, and the system prompt is the first
    options: dict[str, Any]  # the rest of the body, such as tools and temperature
    is_streamed: bool


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    args: Any  # JSON; a text if the model wrote none that is valid


@dataclass(frozen=True)
class Reply:
    """What a model said."""

    content: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    reasoning: str = ""
    tokens: Tokens | None = None


@dataclass(frozen=True)
class Body:
    """A response's body, in the chunks that a server would send."""

    content_type: str
    chunks: list[bytes]


class ReplyReader(Protocol):
    """Reads one successful response, streamed or not. No method raises, whatever it is given."""

    def feed(self, data: bytes) -> str:
        """Takes the next bytes of the body, cut anywhere. Gives the text that they add to a streamed reply."""

    def reply(self) -> Reply | None:
        """As far as it has come. None if the body is not of this protocol."""

    def error(self) -> str:
        """An error that the server reported inside a stream, or nothing."""


class ModelApi(Protocol):
    name: str  # such as `OpenAI chat`

    def prompt(self, path: str, body: Any) -> Prompt | None:
        """None if this POST, with this path and JSON body, is not a prompt of this protocol."""

    def reader(self, prompt: Prompt) -> ReplyReader: ...

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        """A response that the provider's own client reads as this reply.

        It keeps what an `original` body had besides the text and the tool calls, such as its id and signed reasoning.
        """


@dataclass(frozen=True)
class EmbeddingRequest:
    model: str
    texts: list[Any]
    options: dict[str, Any]
