"""A LangChain chat model's call, and the copy of it that a fork changes."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from forkpoint.errors import InvalidError
from forkpoint.integrations.langchain import providers
from forkpoint.overrides import prompt_parts
from forkpoint.recording.requests import CallRequest

_NAME_FIELDS = ("model_name", "model", "model_id")
_AZURE_CLIENTS = ("client", "async_client", "root_client", "root_async_client")


@dataclass
class ChatDraft:
    model: Any
    prompt: list[BaseMessage]
    stop: Any
    options: dict[str, Any]
    describe: Callable[[ChatDraft], CallRequest]
    needs_parsed: bool = False  # the agent's parser expects that of the reply, and another provider makes it

    def copy(self) -> ChatDraft:
        """The agent's own messages and tools must stay as they are."""
        prompt = [it.model_copy(update={"content": copy.deepcopy(it.content)}) for it in self.prompt]
        return replace(self, prompt=prompt, options=_copied(self.options))

    def messages(self) -> list[prompt_parts.MessageTexts]:
        return prompt_parts.messages_in(self.prompt)

    def drop_tool(self, name: str) -> bool:
        return prompt_parts.drop_tool(self.options, name)

    def set_options(self, options: dict[str, Any]) -> None:
        """One that the model's class has is set as its constructor would. Any other goes with the call."""
        declared = type(self.model).model_fields
        by_alias = {it.alias: name for name, it in declared.items()}
        for given, value in options.items():
            name = given if given in declared else by_alias.get(given, given)
            is_bound = self.options.pop(given, None) is not None
            if given in ("stop", "stop_sequences"):
                self.stop, name = value, by_alias.get("stop", name)
            if name in declared and not (is_bound and value is not None):
                self._update({name: declared[name].get_default(call_default_factory=True) if value is None else value})
            elif value is not None and given not in ("stop", "stop_sequences"):
                self.options[given] = value
            elif given in (own := getattr(self.model, "model_kwargs", None) or {}):
                self._update({"model_kwargs": {key: it for key, it in own.items() if key != given}})

    def set_model(self, name: str, provider: str | None) -> bool:
        if provider is None:
            if is_own := not any(map(_is_chat_model, vars(self.model).values())):
                self._rename(name)
            return is_own
        self.prompt = [providers.portable(it, provider) for it in self.prompt]
        old, self.model = self.model, providers.new_model(name, provider)
        self.needs_parsed |= isinstance(self.options.get("response_format"), type)
        self.options = providers.bound_again(self.model, self.options)
        kept = {it: getattr(old, it, None) for it in ("temperature", "output_version", "disable_streaming")}
        self._update({it: value for it, value in kept.items() if value is not None and hasattr(self.model, it)})
        self._fit_temperature()
        return True

    def request(self) -> CallRequest:
        return self.describe(self)

    def _rename(self, name: str) -> None:
        model, kind = self.model, type(self.model).__name__
        fields = [it for it in _NAME_FIELDS if isinstance(vars(model).get(it), str)]
        if getattr(model, "deployment_name", None):
            self.model = _on_deployment(model, name)
            return
        if not fields or hasattr(model, "llm"):  # ChatHuggingFace only labels its `llm` with the name
            raise InvalidError(f"{kind} does not choose its model by a name. Give a provider with the model {name}.")
        changes: dict[str, Any] = dict.fromkeys(fields, name)
        usual = getattr(model, "set_default_max_tokens", None)  # Anthropic's depends on the model
        if usual and usual({"model": getattr(model, fields[0])})["max_tokens"] == model.max_tokens:
            changes["max_tokens"] = usual({"model": name})["max_tokens"]
        self.options.pop("model", None)
        self._update(changes)
        if profile_of := getattr(self.model, "_resolve_model_profile", None):
            self._update({"profile": profile_of()})
        self._fit_temperature()

    def _fit_temperature(self) -> None:
        """Some of OpenAI's models refuse one, so its constructor leaves it out for them."""
        if type(self.model).__module__.startswith("langchain_openai") and hasattr(self.model, "validate_temperature"):
            settings = {key: it for key, it in vars(self.model).items() if it is not None}
            self._update({"temperature": self.model.validate_temperature(settings).get("temperature")})

    def _update(self, fields: dict[str, Any]) -> None:
        """The copy shares the agent's own client."""
        self.model = self.model.model_copy(update=fields)


def name_of(model: Any) -> str:
    named = (getattr(model, field, None) for field in _NAME_FIELDS)
    return next((it for it in named if isinstance(it, str)), type(model).__name__)


def _is_chat_model(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_is_chat_model, value))
    return isinstance(value.bound if isinstance(value, RunnableBinding) else value, BaseChatModel)


def _on_deployment(model: Any, name: str) -> Any:
    """On Azure the deployment decides the model, and it is a part of each client's address."""
    given = {it: getattr(model, it) for it in model.model_fields_set - {"profile", *_AZURE_CLIENTS}}
    return type(model).model_validate({**given, "deployment_name": name, "model_name": name})


def _copied(value: Any) -> Any:
    if isinstance(value, BaseTool):
        return value.model_copy()
    if isinstance(value, dict):
        return {key: _copied(it) for key, it in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value
