"""Puts a plain prompt to a model, through a client that the agent has or that its environment can make."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel

from forkpoint.errors import InvalidError, nearest
from forkpoint.integrations import token_usage
from forkpoint.integrations.agent_tools import instances_among
from forkpoint.integrations.langchain import drafts
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.overrides.providers import PROVIDERS
from forkpoint.store.calls import Tokens

Reply = tuple[str, Tokens | None]

_SDK_CLIENTS = {"openai": ("OpenAI", "AsyncOpenAI"), "anthropic": ("Anthropic", "AsyncAnthropic")}
_MOST_TOKENS = 2000  # Anthropic's API insists on a limit


@dataclass(frozen=True)
class PlainModel:
    name: str
    provider: str  # as a call has it
    ask: Callable[[str, str], Reply]  # takes the system prompt and the user's message


def find(name: str | None, provider: str | None, used: list[list[str]], kind: str, objects: list[Any]) -> PlainModel:
    """The model of that name, or else one of `used`. `kind` is the agent's, and its clients are in `objects`."""
    if provider and provider not in PROVIDERS:
        raise InvalidError(f"There is no provider {provider!r}. {nearest(provider, list(PROVIDERS))}")
    if name and provider:
        return _of_library(_library(kind).providers.new_model(name, provider), name)
    smolagents = sys.modules.get("smolagents")
    models = instances_among(objects, (BaseChatModel, smolagents.Model) if smolagents else (BaseChatModel,))
    places: list[tuple[str, str | None]] = [*((it[0], it[1]) for it in used), *([(name, None)] if name else [])]
    for known, server in sorted(places, key=lambda it: it[0] != name):
        for model in models:
            if drafts.name_of(model) == known and server in (None, token_usage.provider_of(model)):
                return _of_library(model if name in (None, known) else _renamed(model, str(name)), name or known)
        for sdk, client in _sdk_clients(objects) if server else ():
            if token_usage.provider_of(client) == server:  # so a key goes only where its client sends it
                ask = _ask_openai if sdk == "openai" else _ask_anthropic
                return PlainModel(name or known, str(server), functools.partial(ask, client, name or known))
    what = f"no client for {used[0][0]} was found in the agent" if used else "this run asked no model"
    raise InvalidError(f"The question needs a model, and {what}. Name a model and its provider.")


def _library(kind: str) -> Any:
    """smolagents may not be installed."""
    return importlib.import_module("forkpoint.integrations.smolagents.drafts") if kind == "smolagents" else drafts


def _renamed(model: Any, name: str) -> Any:
    """As an override would do it."""
    if isinstance(model, BaseChatModel):
        draft = drafts.ChatDraft(model, [], None, {}, describe=NotImplemented)
    else:
        draft = _library("smolagents").ModelDraft(model, [], (), {}, describe=NotImplemented)
    draft.set_model(name, None)
    return draft.model


def _of_library(model: Any, name: str) -> PlainModel:
    ask = _ask_langchain if isinstance(model, BaseChatModel) else _ask_smolagents
    return PlainModel(name, token_usage.provider_of(model), functools.partial(ask, model))


def _sdk_clients(objects: list[Any]) -> Iterator[tuple[str, Any]]:
    """The agent's own, and then those that its environment makes, for an agent that makes one in each step."""
    for sdk, (plain, later) in _SDK_CLIENTS.items():
        if module := sys.modules.get(sdk):
            yield from ((sdk, it) for it in instances_among(objects, (getattr(module, plain),)))
            for it in instances_among(objects, (getattr(module, later),)):
                yield sdk, getattr(module, plain)(api_key=it.api_key, base_url=it.base_url)
    for sdk, (plain, _) in _SDK_CLIENTS.items():
        with contextlib.suppress(Exception):  # the package or its key is missing
            yield sdk, getattr(importlib.import_module(sdk), plain)()


def _ask_langchain(model: BaseChatModel, system: str, message: str) -> Reply:
    reply = model.model_copy(update={"cache": False}).invoke([("system", system), ("human", message)])
    return compatibility.text_of(reply), token_usage.of_message(reply, {})


def _ask_smolagents(model: Any, system: str, message: str) -> Reply:
    from smolagents.models import ChatMessage, MessageRole

    said = ((MessageRole.SYSTEM, system), (MessageRole.USER, message))
    reply = model.generate([ChatMessage(role, [{"type": "text", "text": text}]) for role, text in said])
    return str(reply.content or ""), token_usage.of_reply(reply)


def _ask_openai(client: Any, name: str, system: str, message: str) -> Reply:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
    reply = client.chat.completions.create(model=name, messages=messages)
    tokens = reply.usage and Tokens(reply.usage.prompt_tokens, reply.usage.completion_tokens)
    return reply.choices[0].message.content or "", tokens


def _ask_anthropic(client: Any, name: str, system: str, message: str) -> Reply:
    messages = [{"role": "user", "content": message}]
    reply = client.messages.create(model=name, system=system, messages=messages, max_tokens=_MOST_TOKENS)
    text = "".join(part.text for part in reply.content if part.type == "text")
    return text, Tokens(reply.usage.input_tokens, reply.usage.output_tokens)
