"""A fork with overrides sends what the bare library sends once the source has those changes."""

import json
import os

import prompting
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.support.openai_stand_in import StandIn
from tests.support.providers_stand_in import Providers

CHANGED = {"tone": "warm", "about": "Settles a bill.", "tools": ["refund"], "options": {"temperature": 0.25}}
OVERRIDES = [
    {"replace": {"old": "curt", "new": "warm"}},
    {"replace": {"old": "Pays", "new": "Settles"}},
    {"without_tool": "lookup"},
    {"options": {"temperature": 0.25}},
]
MODELS = {
    "openai": {"model": "gpt-5"},  # which takes no temperature
    "responses": {"model": "gpt-4.1"},
    "azure": {"model": "green", "azure_deployment": "green"},
    "anthropic": {"model": "claude-opus-4-1"},  # whose replies may not be as long
    "bedrock": {"model": "us.anthropic.claude-haiku-4-5-20251001-v1:0"},
    "gemini": {"model": "gemini-2.5-pro"},
    "ollama": {"model": "qwen3"},
}


@pytest.fixture
def server():
    with Providers() as running:
        yield running


def sent(server):
    return [(path, json.loads(body)) for path, body in server.take()]


def as_from_a_schema(requests):
    """Given a JSON Schema in place of a class, OpenAI's client leaves out its title, and does not make it strict."""
    return json.loads(
        json.dumps(requests), object_hook=lambda it: {key: it[key] for key in it.keys() - {"strict", "title"}}
    )


def test_langchains_clients(case, server):
    prompting.clients({"url": server.url, **CHANGED, "models": MODELS}).invoke({})
    bare, run = sent(server), case("prompting.clients", url=server.url).wait("finished")
    server.take()

    swaps = [{"model": it["model"], "node": node} for node, it in MODELS.items()]
    fork = run.fork(1, overrides=[*OVERRIDES, *swaps]).wait("finished")
    assert sent(server) == bare and fork["warnings"] == []
    assert list(dict.fromkeys(it["name"] for it in fork.calls())) == [it["model"] for it in MODELS.values()]


def test_the_providers_own_clients(case, server):
    prompting.sdks({"url": server.url, **CHANGED, "model": "second"}).invoke({})
    prompting.sdks({"url": server.url, "tools": []}).invoke({})
    bare, run = sent(server), case("prompting.sdks", url=server.url).wait("finished")
    server.take()

    run.fork(1, overrides=[*OVERRIDES, {"model": "second"}]).wait("finished")
    path, headers, body = next(it for it in reversed(server.whole) if "converse" in it[0])
    run.fork(1, overrides=[{"without_tool": "lookup"}, {"without_tool": "refund"}]).wait("finished")
    assert sent(server) == bare

    signed = AWSRequest("POST", server.url + path, {it: headers[it] for it in ("Content-Type", "X-Amz-Date")}, body)
    signer, signed.context["timestamp"] = (
        SigV4Auth(Credentials("id", "key"), "bedrock", "us-east-1"),
        headers["X-Amz-Date"],
    )
    signature = signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed)
    assert headers["Authorization"].endswith(f"Signature={signature}")


@pytest.mark.parametrize("kind", ["CodeAgent", "ToolCallingAgent"])
def test_smolagents(case, kind):
    with StandIn() as server:
        prompting.coder({"url": server.url, "kind": kind, **CHANGED, "model": "second"}).run("refund 3")
        bare, server.requests = server.requests, []
        run = case("prompting.coder", {"task": "refund 3"}, url=server.url, kind=kind).wait("finished")
        server.requests.clear()
        words = [
            {"replace": {"old": "are curt", "new": "are warm"}},
            {"replace": {"old": "Pays a", "new": "Settles a"}},
        ]
        run.fork(0, overrides=[*words, *OVERRIDES[2:], {"model": "second"}]).wait("finished")
        assert server.requests == bare


@pytest.mark.parametrize(
    ("own", "other", "name"), [("openai", "anthropic", "claude-sonnet-4-5"), ("anthropic", "openai", "gpt-4o")]
)
def test_another_provider_gets_the_tools_and_the_schema(case, server, monkeypatch, own, other, name):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # the agent sets its keys
    output, bare = prompting.moving({"url": server.url, "provider": other}).invoke({}), sent(server)
    run = case("prompting.moving", url=server.url, provider=own).wait("finished")
    server.take()

    fork = run.fork(1, overrides=[{"model": name, "provider": other}]).wait("finished")
    assert fork.output == output and as_from_a_schema(sent(server)) == as_from_a_schema(bare)
    assert "the package langchain-groq and the variable GROQ_API_KEY" in run.refusal(
        1, overrides=[{"model": "x", "provider": "groq"}]
    )
