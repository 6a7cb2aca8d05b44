"""The copy of a request to a model's API that a fork changes."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from forkpoint.errors import InvalidError
from forkpoint.integrations.http.model_apis.protocol import ModelApi
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.overrides import prompt_parts
from forkpoint.overrides.prompt_parts import MessageTexts, Text
from forkpoint.recording.requests import CallRequest

_MODEL_IN_PATH = re.compile(
    r"(/(?:deployments|models?|tunedModels)/)(.+?)(:\w+|/(?:chat/completions|converse|invoke)[\w-]*)/?$"
)
_TUNING_IN = {"Gemini": "generationConfig", "Bedrock Converse": "inferenceConfig", "Ollama": "options"}
_AT_THE_TOP = ("think", "format", "keep_alive")  # of Ollama's
_ONE_PROTOCOL = (
    "This call is made with a provider's own SDK, which reads only the replies of {}, so it cannot go to {}. Leave out"
    " the provider, or give the override a `node` that makes no such call."
)


class _Placed(str):
    """A text that knows where the body has it, wherever a protocol then puts it in the prompt."""

    place: Text


class RequestDraft:
    def __init__(self, outgoing: Outgoing, api: ModelApi, describe: Callable[[Outgoing], CallRequest]) -> None:
        self._outgoing, self._api, self._describe = outgoing, api, describe
        self.options: dict[str, Any] = copy.deepcopy(outgoing.content["json"])  # all of the body

    def outgoing(self) -> Outgoing:
        return self._outgoing.with_content({"json": self.options})

    def messages(self) -> list[MessageTexts]:
        prompt = self._api.prompt(self._outgoing.target, _placed(self.options))
        assert prompt
        return [
            replace(message, texts=[getattr(it.holder[it.key], "place", it) for it in message.texts])
            for message in prompt_parts.messages_in(prompt.messages)
        ]

    def drop_tool(self, name: str) -> bool:
        return prompt_parts.drop_tool(self.options, name)

    def set_options(self, options: dict[str, Any]) -> None:
        """Some protocols keep the temperature and its like in an object of their own."""
        inner = next((key for name, key in _TUNING_IN.items() if self._api.name.startswith(name)), None)
        for name, value in options.items():
            is_inner = inner and not (name in self.options or name in _AT_THE_TOP or name == inner)
            holder = self.options
            if inner and is_inner:
                holder = self.options[inner] = self.options.get(inner) or {}
            holder[name] = value
            if value is None:
                del holder[name]

    def set_model(self, name: str, provider: str | None) -> bool:
        if provider:
            raise InvalidError(_ONE_PROTOCOL.format(self._api.name, provider))
        if "model" in self.options:
            self.options["model"] = name
        address = self._outgoing.address
        path = _MODEL_IN_PATH.sub(lambda found: found[1] + quote(name, safe="@") + found[3], address.path)
        if path != address.path:
            self._outgoing = replace(self._outgoing, url=address._replace(path=path).geturl())
        return True

    def request(self) -> CallRequest:
        return self._describe(self.outgoing())


def _placed(holder: Any) -> Any:
    def item(key: Any) -> Any:
        if not isinstance(value := holder[key], str):
            return _placed(value)
        text = _Placed(value)
        text.place = Text(holder, key)
        return text

    if isinstance(holder, dict):
        return {key: item(key) for key in holder}
    return list(map(item, range(len(holder)))) if isinstance(holder, list) else holder
