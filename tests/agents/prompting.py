"""Agents whose prompt, tools, options and model are settings. Other settings give an override's oracle."""

import asyncio
import os

from langchain_core.tools import StructuredTool
from langgraph.graph import START, StateGraph
from provider_calls import PROVIDERS, Rating, Seen, chat, one

USUAL = {"tone": "curt", "about": "Pays a bill.", "tools": ["lookup", "refund"], "options": {"temperature": 0.5}}


def _tools(settings):
    def run(amount: int) -> str:
        return f"paid {amount}"

    return [StructuredTool.from_function(run, name=name, description=settings["about"]) for name in settings["tools"]]


def _system(settings):
    return f"You are {settings['tone']}. Answer in English."


def _in_turn(nodes):
    builder = StateGraph(Seen)
    for before, (name, node) in zip([START, *nodes], nodes.items(), strict=False):
        builder.add_node(name, lambda state, node=node: node()).add_edge(before, name)
    return builder.compile()


def clients(settings):
    """A node for each of LangChain's clients. `models` has the arguments that name another model."""
    settings = {**USUAL, **settings}

    def asker(provider):
        def ask():
            own = {**settings["options"], **settings.get("models", {}).get(provider, {})}
            model, prompt = chat(provider, settings["url"], **own), [("system", _system(settings)), "Be curt."]
            bound = model.bind_tools(_tools(settings)) if settings["tools"] else model
            bound.invoke(prompt), list(bound.stream(prompt))
            if provider == "openai":
                asyncio.run(bound.ainvoke(prompt)), bound.stream_events(prompt, version="v3").output

        return ask

    return _in_turn({it: asker(it) for it in settings.get("providers", PROVIDERS)})


def sdks(settings):
    """A node for each provider's own client."""
    settings = {**USUAL, **settings}
    url, system, options, about = settings["url"], _system(settings), settings["options"], settings["about"]
    name, schema = settings.get("model", "first"), {"type": "object", "properties": {}}
    said, named = (
        [{"role": "user", "content": "Be curt."}],
        [{"name": it, "description": about} for it in settings["tools"]],
    )
    functions = [{"type": "function", "function": {**it, "parameters": schema}} for it in named]
    with_system = [{"role": "system", "content": system}, *said]

    def given(key, tools):
        return {key: tools} if named else {}

    def openai():
        import openai

        client = openai.OpenAI(base_url=f"{url}/v1", api_key="key")
        client.chat.completions.create(model=name, messages=with_system, **given("tools", functions), **options)
        tools = given("tools", [{"type": "function", **it} for it in named])
        client.responses.create(model=name, instructions=system, input="Be curt.", **tools, **options)
        azure = openai.AzureOpenAI(azure_endpoint=url, api_key="key", api_version="2024-10-21")
        azure.chat.completions.create(model=name, messages=with_system, **options)

    def anthropic():
        import anthropic

        tools = given("tools", [{**it, "input_schema": schema} for it in named])
        asked = {"model": name, "system": system, "messages": said, "max_tokens": 9, "extra_body": options}
        anthropic.Anthropic(base_url=url, api_key="key").messages.create(**asked, **tools)

    def bedrock():
        import boto3

        keys = {"aws_access_key_id": "id", "aws_secret_access_key": "key"}
        tools = [{"toolSpec": {**it, "inputSchema": {"json": schema}}} for it in named]
        boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys).converse(
            modelId=f"{name}:0" if name == "first" else name,
            system=[{"text": system}],
            messages=[{"role": "user", "content": [{"text": "Be curt."}]}],
            inferenceConfig=options,
            **given("toolConfig", {"tools": tools}),
        )

    def gemini():
        from google import genai

        client = genai.Client(api_key="key", http_options={"base_url": url})
        config = {"system_instruction": system, **given("tools", [{"function_declarations": named}]), **options}
        client.models.generate_content(model=name, contents="Be curt.", config=config)
        asyncio.run(client.aio.models.generate_content(model=name, contents="Be curt.", config=config))

    def ollama():
        import requests

        body = {"model": name, "messages": with_system, "options": options, **given("tools", functions)}
        requests.post(f"{url}/api/chat", json=body).text  # noqa: B018

    return _in_turn({it.__name__: it for it in (openai, anthropic, bedrock, gemini, ollama)})


def moving(settings):
    """Its tools and its schema, with one provider. The environment leads the others to the stand-in."""
    url, provider = settings["url"], settings["provider"]
    os.environ.update(OPENAI_BASE_URL=f"{url}/v1", ANTHROPIC_BASE_URL=url, OPENAI_API_KEY="a", ANTHROPIC_API_KEY="b")

    def ask(state):
        model = chat(provider, url, temperature=0.5)
        chosen = model.bind_tools(_tools({"tools": ["pay", "wait"], "about": "Pays."}), tool_choice="pay").invoke("hi")
        rater = model.with_structured_output(Rating, method="json_schema")
        return {"seen": [chosen.tool_calls[0]["args"], rater.invoke("hi").stars, list(rater.stream("hi"))[-1].stars]}

    return one(ask)


def coder(settings):
    """A smolagents agent of either kind, on OpenAI's protocol."""
    import smolagents

    settings = {**USUAL, **settings}

    def tool(name):
        inputs = {"amount": {"type": "integer", "description": "In dollars."}}
        fields = {"name": name, "description": settings["about"], "inputs": inputs, "output_type": "string"}
        return type(name, (smolagents.Tool,), {**fields, "forward": lambda self, amount: f"paid {amount}"})()

    model = smolagents.OpenAIServerModel(settings.get("model", "first"), settings["url"], "key", **settings["options"])
    kind = getattr(smolagents, settings["kind"])
    more = {"stream_outputs": settings["kind"] == "CodeAgent", "instructions": _system(settings), "verbosity_level": 0}
    return kind(list(map(tool, settings["tools"])), model, **more)
