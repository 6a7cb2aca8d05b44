"""Another provider's model, for a smolagents agent."""

from __future__ import annotations

from typing import Any

import smolagents

from forkpoint.integrations import provider_clients
from forkpoint.overrides.providers import PROVIDERS

_OWN_CLIENTS = {
    "openai": ("openai", "OpenAIServerModel"),
    "azure_openai": ("openai", "AzureOpenAIServerModel"),
}


def new_model(name: str, provider: str) -> Any:
    """smolagents reaches most providers only through LiteLLM."""
    package, kind = _OWN_CLIENTS.get(provider, ("litellm", "LiteLLMModel"))
    name = f"{PROVIDERS[provider].litellm_prefix}/{name}" if package == "litellm" else name
    return provider_clients.made(provider, package, lambda: getattr(smolagents, kind)(model_id=name))
