"""List prices, from the table that genai-prices bundles. Nothing is fetched.

That library matches names loosely: to it, a local `deepseek-r1:8b` is DeepSeek's hosted model. So its
match is trusted only for a call that went to the provider's own server.
"""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Iterator
from typing import Any

from genai_prices import Usage, types
from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

Listing = tuple[types.Provider, types.ModelInfo]

# Models that nobody but their maker runs, so that the name alone says what a call costs.
_CLOSED = {
    "openai": r"gpt-(?!oss)|o\d|text-embedding-(3|ada)",
    "anthropic": "claude-",
    "google": "gemini-",
    "x-ai": r"grok-[3-9]",
}
_MAKERS = re.compile(r"^(openai|anthropic|gemini|google|vertex_ai|xai|x-ai|models)/")
_RELEASE = re.compile(r"[-@](\d{8}|\d{4}-\d\d-\d\d|latest)$")


def cost(provider: str, name: str, at: datetime.datetime, **tokens: float) -> float | None:
    """In US dollars. The table has models with no price, which come to zero: those are unknown too."""
    if not (listing := _listing(provider, name.lower())):
        return None
    seller, model = listing
    try:
        return float(model.calc_price(Usage(**tokens), seller, genai_request_timestamp=at).total_price) or None
    except ValueError:  # the counts contradict each other
        return None


@functools.cache
def tier_starts() -> list[int]:
    """The sizes of input from which some model costs more for each token."""
    models = [model for provider in get_snapshot().providers for model in provider.models]
    lists = [
        prices
        for model in models
        for prices in ([it.prices for it in model.prices] if isinstance(model.prices, list) else [model.prices])
    ]
    tiered = [price for prices in lists for price in vars(prices).values() if isinstance(price, types.TieredPrices)]
    return sorted({tier.start + 1 for price in tiered for tier in price.tiers})


@functools.lru_cache(maxsize=1024)
def _listing(provider: str, name: str) -> Listing | None:
    sellers = get_snapshot().providers
    if provider == "ollama":
        return None
    if provider == "litellm" and "/" in name:
        provider, name = name.split("/", 1)
        seller = None if provider.startswith("huggingface") else find_provider_by_id(sellers, provider)
        return _exactly(seller, name) if seller else None
    for seller in sellers:
        if seller.id == provider or ("://" in provider and re.match(seller.api_pattern, provider)):
            names = (name, name.partition("/")[2])
            model = next(filter(None, (seller.find_model(it, all_providers=sellers) for it in names if it)), None)
            return (seller, model) if model else None
    name = _MAKERS.sub("", name)
    maker = next((seller for seller in sellers if seller.id in _CLOSED and re.match(_CLOSED[seller.id], name)), None)
    return _exactly(maker, name) if maker else None


def _exactly(seller: types.Provider, name: str) -> Listing | None:
    """The model, if the table spells out its name. The date of a release may follow."""
    model = seller.find_model(name, all_providers=get_snapshot().providers)
    if model and {name, _RELEASE.sub("", name)} & {it.lower() for it in (model.id, *_spellings(model.match))}:
        return seller, model
    return None


def _spellings(clause: Any) -> Iterator[str]:
    for part in getattr(clause, "or_", ()):
        yield from _spellings(part)
    yield from (getattr(clause, field) for field in ("equals", "starts_with", "contains") if hasattr(clause, field))
