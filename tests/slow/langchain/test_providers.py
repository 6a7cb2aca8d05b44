"""Recording changes neither what a provider's client sends nor what it returns. The bare client is the oracle."""

import json

import provider_calls
import pytest

from tests.support.product import AGENTS, Product, Run, replace, until
from tests.support.providers_stand_in import Providers


@pytest.fixture(scope="module")
def server():
    with Providers() as running:
        yield running


@pytest.fixture
def providers(server):
    server.take()
    return server


def with_result(run, nth, *edits):
    path = f"{run.path}/calls/{run.calls()[nth]['id']}/fork"
    return Run(run.product, run.product.ask("POST", path, {"edits": edits}, 201)).wait("finished")


def test_a_run_and_its_replay_equal_the_bare_clients(case, providers):
    settings = {"url": providers.url, "has_gateway": True}
    bare, sent = provider_calls.everything(settings).invoke({}), providers.take()

    run = case("provider_calls.everything", **settings).wait("finished")
    assert providers.take() == sent
    assert run.output["seen"] == bare["seen"]
    assert len(run.calls()) == len(sent)

    replay = run.fork(1, models="strict").wait("finished")
    assert providers.take() == []
    assert replay.output["seen"] == bare["seen"]


def test_stream_tokens_equals_the_messages_stream_mode(case, providers):
    graph = provider_calls.everything({"url": providers.url})
    *_, (_, bare) = graph.stream({}, stream_mode=["messages", "values"])
    sent = providers.take()

    run = case("provider_calls.everything", options={"stream_tokens": True}, url=providers.url).wait("finished")
    assert providers.take() == sent and json.loads(sent[0][1])["stream"] is True
    assert run.output["seen"] == bare["seen"]


@pytest.mark.parametrize("way", ["stream", "events", "subgraph", "invoke"])
def test_tokens_arrive_live_when_the_code_or_the_run_streams(case, product, tmp_path, way):
    options = {"stream_tokens": way == "invoke"}
    run = case("provider_calls.watched", options=options, way=way, gate=str(tmp_path / "go"))
    until(lambda: product.sql("select 1 from runs_call where run_id = %s and partial = 'You said: '", run.id))
    (tmp_path / "go").touch()
    assert [call["status"] for call in run.wait("finished").calls()] == ["finished"]


def test_events_that_a_node_stops_reading_are_recorded_as_far_as_they_came(case):
    run = case("provider_calls.leaving").wait("finished")
    replay = run.fork(1, models="strict").wait("finished")
    assert run.output == replay.output == {"seen": "You said: "}
    assert [call["source"] for call in replay.calls()] == ["recorded"]


def test_the_start_form_offers_to_stream_and_remembers_the_choice(product):
    with product.signed_in() as pages:
        for ticked in ({"stream_tokens": "on"}, {}):
            started = pages.post("/agents/start/", data={"agent": "counter", "input-json": '{"to": 1}', **ticked})
            run = product.ask("GET", started.headers["HX-Redirect"].rstrip("/"))
            assert run["stream_tokens"] is (True if ticked else None)
            assert ('name="stream_tokens" checked' in pages.get("/agents/?agent=counter").text) == bool(ticked)


def test_a_call_is_reused_only_if_it_sends_the_same(case, product, providers):
    def calls(key, **changed):
        headers = {"Helicone-Auth": f"Bearer {key}", "X-Request-Id": key}
        return [
            ["azure", {"azure_deployment": changed.get("deployment", "blue")}, {}],
            ["openai", {"model_kwargs": {"user": changed.get("user", "ann")}}, {}],
            ["openai", {"extra_body": {"top_k": changed.get("top_k", 1)}}, {}],
            ["openai", {"default_headers": {"X-Route": changed.get("route", "cheap")}}, {}],
            ["openai", {"base_url": f"{providers.url}/{changed.get('gateway', 'v1')}"}, {}],
            ["openai", {"api_key": key, "timeout": len(key), "default_headers": headers}, {"extra_headers": headers}],
        ]

    run = case("provider_calls.asking", url=providers.url, calls=calls("first-" + "k" * 20)).wait("finished")
    changed = calls("next-" + "k" * 20, deployment="green", user="bob", top_k=2, route="best", gateway="v2")
    fork = run.fork(1, models="reuse", config={"calls": changed}).wait("finished")
    assert [call["source"] for call in fork.calls()] == ["live"] * 5 + ["recorded"]
    stored = json.dumps(product.ask("GET", f"{run.path}/calls/{run.calls()[-1]['id']}"))
    assert "gpt-4o" in stored and "kkk" not in stored and "[secret" not in stored


def test_structured_output_and_events_follow_an_edited_reply(case, providers):
    run = case("provider_calls.rating", url=providers.url).wait("finished")
    assert run.output["seen"] == [2, ["Hello there"]]
    assert with_result(run, 0, replace("/content", '{"stars": 5}')).output["seen"] == [5, ["Hello there"]]
    assert with_result(run, 1, replace("", "Goodbye")).output["seen"] == [2, ["Goodbye"]]


def test_the_next_prompt_has_the_edited_tool_call(case, providers):
    run = case("provider_calls.paying", {"messages": ["hi"]}, url=providers.url).wait("finished")
    run.fork(run.before("tools"), replace("/messages/1/content/0/arguments", '{"amount": 55}'), tools="reuse").rest()
    *_, call, result = json.loads(providers.take()[-1][1])["input"]
    assert (call["arguments"], result["output"]) == ('{"amount": 55}', "paid 55")


def test_a_script_that_asks_its_graph_for_version_3_events_is_caught(tmp_path):
    graph = """
import asyncio
from typing import TypedDict
from langgraph.graph import START, StateGraph
class State(TypedDict):
    n: int
def build():
    return StateGraph(State).add_node("add", lambda state: {"n": state["n"] + 1}).add_edge(START, "add").compile()
async def main():
    await build().astream_events({"n": 1}, version="v3")
"""
    (tmp_path / "awaiting.py").write_text(f"{graph}asyncio.run(main())")
    (tmp_path / "plain.py").write_text(f"{graph}build().stream_events({{'n': 1}}, version='v3').output")
    with Product(tmp_path / "awaiting.py", tmp_path / "plain.py", data=tmp_path / "data") as product:
        assert [product.finished(name, {"n": 4}).output for name in ("awaiting", "plain")] == [{"n": 5}] * 2


def test_the_setting_streams_tokens_unless_the_run_says_otherwise(tmp_path, providers):
    (tmp_path / "asking.py").write_text(
        f"import sys; sys.path.append({str(AGENTS)!r})\n"
        "import provider_calls\n"
        f"graph = provider_calls.asking({{'url': {providers.url!r}, 'calls': [['openai', {{}}, {{}}]]}})\n"
    )
    with Product(f"{tmp_path}/asking.py:graph", data=tmp_path / "data", env={"FORKPOINT_STREAM_TOKENS": 1}) as product:
        name = product.items("/agents")[0]["name"]
        product.finished(name).fork(1).wait("finished")
        with product.signed_in() as pages:
            assert 'name="stream_tokens" checked' in pages.get("/agents/").text
        product.finished(name, stream_tokens=False).fork(1).wait("finished")
    assert [json.loads(body)["stream"] for _, body in providers.take()] == [True, True, False, False]
