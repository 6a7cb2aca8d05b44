"""Each example has a mistake that the fork in its docstring fixes, and runs on any OpenAI-compatible server."""

import json

import pytest

from tests.support.openai_stand_in import StandIn
from tests.support.product import Product, add, replace
from tests.support.samples import suggested

FIXES = {
    "support-desk": ("decide", 0, replace("/order/amount", 40), "Refunded $120", "Refunded $40"),
    "sales-analyst": ("think", 2, replace("/variables/rates/EUR", 1.2), "North, with $5,400", "Europe, with $6,000"),
    "trip-planner": (
        "act",
        0,
        replace("/action/0/arguments/city", "Portland, Maine"),
        "Oregon",
        "Old Port Rooms in Portland, Maine",
    ),
    "expense-review": ("think", 1, add("/variables/kinds/-", "taxi"), "Paid $422", "$627 is over the limit"),
}


@pytest.mark.parametrize("name", FIXES)
def test_a_fork_fixes_the_mistake(product, name):
    node, nth, edit, wrong, right = FIXES[name]
    run = product.finished(name, suggested(product, name))
    fixed = run.fork(run.before(node, nth), edit).rest()
    while fixed["status"] == "waiting":  # on a tool call that the edit has made new
        fixed.decide("approve").rest()
    assert wrong in json.dumps(run.output) and right in json.dumps(fixed.output)
    with product.signed_in() as pages:
        assert '<span class="tag">scripted model</span>' in pages.get(f"{run.path}/").text


def test_one_setting_switches_them_to_a_server(tmp_path):
    with (
        StandIn() as server,
        Product(data=tmp_path / "data", env={"FORKPOINT_EXAMPLE_MODEL": f"some-model@{server.url}"}) as product,
    ):
        runs = [product.finished(name, suggested(product, name)) for name in FIXES]
        calls = [call for run in runs for call in run.calls() if call["kind"] == "model"]
        assert len(calls) == len(server.requests) >= 8
        assert {(call["name"], call["input_tokens"], call["output_tokens"]) for call in calls} == {
            ("some-model", 11, 7)
        }
        assert product.sql("select distinct provider from runs_call where kind = 'model'") == [("http://127.0.0.1",)]
        with product.signed_in() as pages:
            assert "scripted model" not in pages.get(f"{runs[0].path}/").text
