"""A whole reply and two streamed ones, from each provider's own client."""

import asyncio

HI = [{"role": "user", "content": "hi"}]


def with_openai(url):
    import openai

    def pieces(chunks):
        return [it.choices[0].delta.content or "" for it in chunks if it.choices]

    async def later():
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="key") as client:
            return pieces([it async for it in await client.chat.completions.create(**streaming)])

    client, asked = openai.OpenAI(base_url=f"{url}/v1", api_key="key"), {"model": "gpt-4o-mini", "messages": HI}
    streaming = {**asked, "stream": True, "stream_options": {"include_usage": True}}
    return [
        client.chat.completions.create(**asked).model_dump(),
        pieces(client.chat.completions.create(**streaming)),
        asyncio.run(later()),
    ]


def with_anthropic(url):
    import anthropic

    client, asked = (
        anthropic.Anthropic(base_url=url, api_key="key"),
        {"model": "claude", "messages": HI, "max_tokens": 9},
    )

    def streamed():
        with client.messages.stream(**asked) as stream:
            return list(stream.text_stream)

    return [client.messages.create(**asked).model_dump(), streamed(), streamed()]


def with_bedrock(url):
    import boto3

    keys = {"aws_access_key_id": "id", "aws_secret_access_key": "key"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    asked = {"modelId": "anthropic.claude-v1:0", "messages": [{"role": "user", "content": [{"text": "hi"}]}]}

    def streamed():
        events = client.converse_stream(**asked)["stream"]
        return [it["contentBlockDelta"]["delta"]["text"] for it in events if "contentBlockDelta" in it]

    return [client.converse(**asked)["output"], streamed(), streamed()]


def with_gemini(url):
    from google import genai

    client, asked = genai.Client(api_key="key", http_options={"base_url": url}), {"model": "gemini", "contents": "hi"}

    async def later():
        return [it.text or "" async for it in await client.aio.models.generate_content_stream(**asked)]

    whole = client.models.generate_content(**asked).text
    return [whole, [it.text or "" for it in client.models.generate_content_stream(**asked)], asyncio.run(later())]


def with_ollama(url):
    import ollama

    client = ollama.Client(url)
    whole = [it.model_dump() for it in client.chat("llama", HI, stream=True)]
    return [whole, *([it.message.content or "" for it in client.chat("llama", HI, stream=True)] for _ in range(2))]


SDKS = {name.removeprefix("with_"): it for name, it in list(globals().items()) if name.startswith("with_")}
