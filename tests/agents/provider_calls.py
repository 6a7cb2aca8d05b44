"""Calls through the providers' real clients, to the stand-in at `url` in the settings."""

import asyncio
import os
import re
from typing import Any, TypedDict

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

PROVIDERS = ("openai", "responses", "azure", "anthropic", "bedrock", "gemini", "ollama")


def chat(provider, url, **options):
    """Each client is imported only if it is used, which takes seconds."""
    key = {"api_key": "none", "max_retries": 0}
    if provider in ("openai", "responses"):
        from langchain_openai import ChatOpenAI

        api = {"use_responses_api": provider == "responses"}
        return ChatOpenAI(**{"model": "gpt-4o", "base_url": f"{url}/v1", **api, **key, **options})
    if provider == "azure":
        from langchain_openai import AzureChatOpenAI

        place = {"azure_endpoint": url, "azure_deployment": "blue", "api_version": "2024-10-21"}
        return AzureChatOpenAI(**{**place, **key, **options})
    if provider == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(**{"model": "claude-sonnet-4-5", "base_url": url, **key, **options})
    if provider == "bedrock":
        from langchain_aws import ChatBedrockConverse

        keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "region_name": "us-east-1"}
        name = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
        return ChatBedrockConverse(**{"model": name, "endpoint_url": url, **keys, **options})
    if provider == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(**{"model": "gemini-2.5-flash", "base_url": url, **key, **options})
    from langchain_ollama import ChatOllama

    return ChatOllama(**{"model": "llama3", "base_url": url, **options})


@tool
def pay(amount: int) -> str:
    """Pays."""
    return f"paid {amount}"


class Rating(BaseModel):
    stars: int


class Seen(TypedDict, total=False):
    seen: Any


def one(node):
    return StateGraph(Seen).add_node("ask", node).add_edge(START, "ask").compile()


def described(value):
    """All of it, but for the ids that are drawn in each run."""
    return re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "…", repr(value))


def added_up(chunks):
    """With each chunk, since a replay gives them one by one."""
    first, *rest = chunks
    return [it.model_dump() for it in (sum(rest, first), first, *rest)]


def generated(model, **options):
    result = model.generate([[HumanMessage("hi")]], **options)
    return result.generations, result.llm_output


def events(model):
    stream = model.stream_events("hi", version="v3")
    return list(stream.text), stream.output


async def events_later(model):
    return await (await model.astream_events("hi", version="v3")).output


def everything(settings):
    url = settings["url"]

    def ask(state):
        seen = {}
        for provider in PROVIDERS:
            model = chat(provider, url)
            seen[f"{provider} invoke"] = model.invoke("hi")
            seen[f"{provider} tools"] = model.bind_tools([pay]).invoke("hi")
            seen[f"{provider} generate"] = generated(model)
            seen[f"{provider} stream"] = added_up(model.stream("hi"))
            seen[f"{provider} stream tools"] = added_up(model.bind_tools([pay]).stream("hi"))
            seen[f"{provider} events"] = events(model)
            seen[f"{provider} events tools"] = events(model.bind_tools([pay]))
        model = chat("openai", url)

        async def later():
            return await model.ainvoke("hi"), await events_later(model)

        seen["async"] = asyncio.run(later())
        seen["several"] = generated(model, n=3)
        seen["structured"] = model.with_structured_output(Rating, include_raw=True).invoke("hi")
        seen["cut off"] = chat("openai", url, model="cut").bind_tools([pay]).invoke("hi")
        seen["quiet"] = model.invoke("hi", {"tags": ["nostream"]})
        seen["streaming disabled"] = chat("openai", url, disable_streaming=True).invoke("hi")
        seen["streaming"] = chat("openai", url, streaming=True).invoke("hi")
        if settings.get("has_gateway"):
            seen["gateway"] = chat("openai", url, model="plain").invoke("hi")
        return {"seen": {name: described(value) for name, value in seen.items()}}

    return one(ask)


def asking(settings):
    """`calls` has a provider, its options and the call's own for each call."""

    def ask(state):
        return {"seen": [chat(name, settings["url"], **own).invoke("hi", **given).text for name, own, given in calls]}

    calls = settings["calls"]
    return one(ask)


def rating(settings):
    def ask(state):
        rated = chat("openai", settings["url"]).with_structured_output(Rating).invoke("hi")
        return {"seen": [rated.stars, events(chat("openai", settings["url"]))[0]]}

    return one(ask)


def paying(settings):
    from langchain.agents import create_agent

    return create_agent(chat("responses", settings["url"]), [pay])


def leaving(settings):
    """Reads one piece of a stream, and keeps the stream."""
    from fakes import Chat

    kept = []

    def ask(state):
        kept.append(iter(Chat().stream_events("hi", version="v3").text))
        return {"seen": next(kept[-1])}

    return one(ask)


def watched(settings):
    """Streams in one of the ways that an agent's own code can. The reply stops midway until a file exists."""
    from fakes import Chat

    inner = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [Chat().invoke(state["messages"])]})
    inner, prompt = inner.add_edge(START, "say").compile(), f"wait@{settings['gate']}"
    ways = {
        "invoke": lambda: Chat().invoke(prompt),
        "stream": lambda: list(Chat().stream(prompt)),
        "events": lambda: Chat().stream_events(prompt, version="v3").output,
        "subgraph": lambda: list(inner.stream({"messages": [prompt]}, stream_mode="messages")),
    }
    return one(lambda state: {"seen": bool(ways[settings["way"]]())})
