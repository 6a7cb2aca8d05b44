"""Which objects a recipe may copy, and how models and their clients are made anew from their settings."""

from __future__ import annotations

import functools
import sys
from typing import Any

from forkpoint.rebuilding import sources
from forkpoint.rebuilding.agent_parts import is_kind

# Their objects are plain descriptions of an agent, so one part that is lost leaves the rest usable.
_AGENT_LIBRARIES = ("langchain", "langchain_core", "langgraph", "deepagents", "smolagents", "pydantic")
_PLAIN = ("typing", "typing_extensions", "functools", "collections", "types", "abc", "inspect", "dataclasses")
# A copy of one of these would reach the real world, or hold a request's credentials. Pickling a query would run it.
_NEVER_COPIED = (
    *("starlette", "fastapi", "flask", "werkzeug", "django.http", "django.core.handlers", "django.db.models.query"),
    *("sqlalchemy", "sqlite3", "aiosqlite", "psycopg", "psycopg2", "psycopg_pool", "asyncpg", "redis", "pymongo"),
    *("httpx", "httpx2", "requests.sessions", "urllib3", "aiohttp", "boto3", "botocore", "asyncio", "_pytest"),
    *("shelve", "dbm", "diskcache", "os._Environ", "mcp.client", "mcp.shared.session"),
)
_SDK_CLIENTS = {"openai": ("OpenAI", "AsyncOpenAI"), "anthropic": ("Anthropic", "AsyncAnthropic")}
_CLIENT_SETTINGS = ("api_key", "auth_token", "organization", "project", "max_retries")


def package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def is_users(kind: Any) -> bool:
    return sources.file_of(sources.names_of(sys.modules.get(kind.__module__))) is not None


def is_open(kind: type) -> bool:
    """Whether each part of such an object is judged by itself. Any other object is copied whole, or lost whole."""
    return package_of(kind) in _AGENT_LIBRARIES or package_of(kind) in _PLAIN or is_users(kind)


def is_never_copied(kind: type) -> bool:
    name = f"{kind.__module__}.{kind.__name__}."
    return name.startswith(_prefixes()) and kind.__name__ not in ("Timeout", "URL")


def is_providers_model(value: Any) -> bool:
    is_model = any(is_kind(type(value), "langchain_core.", it) for it in ("BaseLanguageModel", "Embeddings"))
    packages = {package_of(it) for it in type(value).__mro__ if is_model} - {"langchain_core"}
    return "pydantic" in packages and any(it.startswith("langchain_") for it in packages)


def model_settings(model: Any) -> dict[str, Any] | None:
    """What to make it from. None if it was given an HTTP client, which may decide where its requests go."""
    fields, values = type(model).model_fields, {**vars(model), **(model.__pydantic_extra__ or {})}
    if values.get("http_client") or values.get("http_async_client"):
        return None
    return {
        (fields[name].alias if name in fields else None) or name: values[name]
        for name in sorted(model.model_fields_set)
        if name in values and not name.endswith("client")
    }


def is_sdk_client(value: Any) -> bool:
    return type(value).__name__ in _SDK_CLIENTS.get(package_of(type(value)), ())


def client_settings(client: Any) -> dict[str, Any] | None:
    """The same for a provider's own client."""
    known = vars(client)
    if not type(known.get("_client")).__name__.endswith("HttpxClientWrapper"):
        return None
    settings = {name: known[name] for name in _CLIENT_SETTINGS if known.get(name) is not None}
    extra = {"default_headers": known.get("_custom_headers"), "default_query": known.get("_custom_query")}
    return {**settings, **extra, "base_url": str(client.base_url), "timeout": client.timeout}


@functools.cache
def _prefixes() -> tuple[str, ...]:
    return tuple(f"{name}." for name in _NEVER_COPIED)
