"""The copy of a smolagents model's call that a fork changes."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable
from typing import Any

from smolagents import models

from forkpoint.errors import InvalidError
from forkpoint.integrations import model_attributes
from forkpoint.integrations.smolagents import providers
from forkpoint.overrides import prompt_parts
from forkpoint.recording.requests import CallRequest

_TOOLS = "tools_to_call_from"
# How the stock templates show a tool or a managed agent, to a CodeAgent and to a ToolCallingAgent.
_LISTINGS = (
    r'(?ms)^def {0}\([^\n]*\n +""".*?^ +"""\n*',
    r"(?ms)^- {0}: .*?^ +(?:- )?Returns an output of type: [^\n]*\n?",
)


class ModelDraft:
    def __init__(
        self,
        model: Any,
        messages: Any,
        args: Any,
        kwargs: dict[str, Any],
        describe: Callable[[ModelDraft], CallRequest],
    ) -> None:
        self.model, self.prompt, self.args, self._describe = (
            model,
            list(map(_copy_of_message, messages)),
            args,
            describe,
        )
        self.options = {name: it for name, it in kwargs.items() if name != _TOOLS}
        self._has_tools, self._is_moved = _TOOLS in kwargs, False
        if kwargs.get(_TOOLS):
            self.options["tools"] = list(map(_copy_of_tool, kwargs[_TOOLS]))

    @property
    def kwargs(self) -> dict[str, Any]:
        options = dict(self.options)
        return {_TOOLS: options.pop("tools", None), **options} if self._has_tools else options

    def send(self, original: Any) -> Any:
        """`original` is a method of the agent's own model."""
        method = inspect.unwrap(getattr(type(self.model), original.__name__)) if self._is_moved else original
        return method(self.model, self.prompt, *self.args, **self.kwargs)

    def messages(self) -> list[prompt_parts.MessageTexts]:
        return prompt_parts.messages_in(self.prompt)

    def drop_tool(self, name: str) -> bool:
        """The prompt lists the tools too. For a CodeAgent it is all that tells the model of them."""
        was_there = prompt_parts.drop_tool(self.options, name)
        for text in (text for it in self.messages() if it.role in ("system", "user") for text in it.texts):
            for listing in _LISTINGS:
                rest, count = re.subn(listing.format(re.escape(name)), "", text.value, count=1)
                text.set(rest)
                was_there |= bool(count)
        return was_there

    def set_options(self, options: dict[str, Any]) -> None:
        """A model's own options come before those of the call."""
        if not isinstance(own := getattr(self.model, "kwargs", None), dict):
            self.options = {name: it for name, it in {**self.options, **options}.items() if it is not None}
            return
        self.model = copy.copy(self.model)
        self.model.kwargs = {
            **own,
            **{name: models.REMOVE_PARAMETER if it is None else it for name, it in options.items()},
        }

    def set_model(self, name: str, provider: str | None) -> bool:
        old = self.model
        if provider:
            self.model, self._is_moved = providers.new_model(name, provider), True
            if (temperature := getattr(old, "kwargs", {}).get("temperature")) is not None:
                self.model.kwargs["temperature"] = temperature
            return True
        is_local = model_attributes.is_providers(type(old)) and not isinstance(old, models.ApiModel)
        if is_local or not getattr(old, "model_id", None):
            kind = type(old).__name__
            raise InvalidError(f"{kind} does not choose its model by a name. Give a provider with the model {name}.")
        self.model = copy.copy(old)
        self.model.model_id = name
        if isinstance(old, models.InferenceClientModel):  # its client has the name
            self.model.client = copy.copy(old.client)
            self.model.client.model, self.model.client_kwargs = name, {**old.client_kwargs, "model": name}
        return True

    def request(self) -> CallRequest:
        return self._describe(self)


def _copy_of_message(message: Any) -> Any:
    message = copy.copy(message)
    fields = message if isinstance(message, dict) else vars(message)
    if isinstance(parts := fields.get("content"), list):
        fields["content"] = list(map(copy.copy, parts))
    return message


def _copy_of_tool(tool: Any) -> Any:
    """With its own attributes for what its class may have."""
    tool = copy.copy(tool)
    vars(tool).update(name=tool.name, description=tool.description, inputs=copy.deepcopy(tool.inputs))
    return tool
