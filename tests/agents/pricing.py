"""Calls whose price depends on more than the input and the output."""

import asyncio

from langchain_core.caches import InMemoryCache
from provider_calls import chat, events, one


def every_way(settings):
    def ask(state):
        for provider, name in settings["models"]:
            model = chat(
                provider, settings["url"], model=name, **({"stream_usage": True} if provider == "openai" else {})
            )
            model.invoke("hi")
            list(model.stream("hi"))
            events(model)
            asyncio.run(model.ainvoke("hi"))
        return {"seen": True}

    return one(ask)


def cached(settings):
    """The second call is a hit."""
    model = chat("openai", settings["url"], cache=InMemoryCache())
    return one(lambda state: {"seen": [model.invoke("hi").text for _ in range(2)]})
