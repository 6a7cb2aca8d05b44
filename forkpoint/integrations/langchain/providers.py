"""Moves a LangChain call to another provider's chat model, with its tools and its output schema."""

from __future__ import annotations

import importlib
import json
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from forkpoint.errors import InvalidError
from forkpoint.integrations import provider_clients
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.overrides import prompt_parts
from forkpoint.overrides.providers import PROVIDERS

_SCHEMAS = (  # where OpenAI, Anthropic, Gemini, Ollama and Bedrock have it
    "response_format.json_schema.schema",
    "output_config.format.schema",
    "output_format.schema",
    "response_json_schema",
    "response_schema",
    "format",
    "output_config.textFormat.structure.jsonSchema.schema",
)


def new_model(name: str, provider: str) -> Any:
    known = PROVIDERS[provider]

    def make() -> Any:
        kind = getattr(importlib.import_module(known.langchain_module), known.langchain_class)
        return kind(model=name, **({"azure_deployment": name} if provider == "azure_openai" else {}))

    return provider_clients.made(provider, known.langchain_module, make)


def portable(message: BaseMessage, provider: str) -> BaseMessage:
    """A draft's message without what only another provider reads: its blocks in a reply, and marks for a cache."""
    if isinstance(message.content, str):
        return message
    if message.type == "ai" and message.response_metadata.get("model_provider") != provider.removeprefix("azure_"):
        return message.model_copy(update={"content": compatibility.text_of(message)})  # its tool calls are kept apart
    for block in message.content if provider != "anthropic" else ():
        if isinstance(block, dict):
            block.pop("cache_control", None)
    return message


def bound_again(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The options with which this model gets the tools and the schema that another was given."""
    bound, offered = dict[str, Any](), prompt_parts.tools_in(options)
    if built_in := [it.name for it in offered if "name" not in it.definition or _is_versioned(it.definition)]:
        raise InvalidError(f"{built_in[0]} is a tool that only the agent's own provider has. Fork without that tool.")
    try:
        if offered:
            tools = [convert_to_openai_tool(it.item) for it in offered]
            choice = _choice(options.get("tool_choice"), [it.name for it in offered])
            bound |= model.bind_tools(tools, **({"tool_choice": choice} if choice else {})).kwargs
        if (schema := schema_in(options)) is not None:
            bound |= model.with_structured_output(schema, method="json_schema").first.kwargs
    except Exception as error:
        raise InvalidError(f"{type(model).__name__} cannot take this call's tools or output schema. {error}") from error
    return {name: it for name, it in bound.items() if name != "ls_structured_output_format"}


def schema_in(options: dict[str, Any]) -> Any:
    """A class or a JSON Schema, if the call asks for structured output."""
    if isinstance(options.get("response_format"), type):
        return options["response_format"]
    for path in _SCHEMAS:
        found: Any = options
        for key in path.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        found = json.loads(found) if isinstance(found, str) and found.startswith("{") else found
        if isinstance(found, dict):
            return {"title": "Output", **found}
    return None


def add_parsed(message: BaseMessage, text: str | None = None) -> None:
    """OpenAI's client parses a structured reply itself, and the parser that the agent has bound looks only there."""
    with suppress(ValueError):  # that parser then says what is wrong
        message.additional_kwargs.setdefault("parsed", json.loads(text or compatibility.text_of(message)))


def _is_versioned(definition: dict[str, Any]) -> bool:
    """As Anthropic's own tools are, such as `web_search_20250305`."""
    return str(definition.get("type", "")).rpartition("_")[2].isdecimal()


def _choice(given: Any, tools: list[str]) -> str | None:
    names = prompt_parts.names_in(given)
    named = next((it for it in reversed(names) if it in tools), None)
    return named or ("any" if given is True or {"any", "required"} & {*names} else None)
