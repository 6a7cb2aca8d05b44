"""Edits and values that would take all of the time or memory."""

import json

import pytest

from tests.support.product import add, replace


def test_a_huge_wrong_key_is_not_sent_back(case, product):
    run, huge = case("secret_keeping.echoing", {"value": {"a": 1}}).wait("finished"), "k" * 10_000_000
    fork = f"{run.path}/checkpoints/1/fork"
    refused = [
        product.send("POST", fork, {"edits": [replace(f"/value/{huge}", 1)]}),
        product.send("POST", fork, {"edits": [add("", {huge: 1})]}),
        product.send("POST", fork, {"edits": [{"op": huge, "path": ""}]}),
        product.send("POST", fork, {huge: 1}),
        product.send("POST", fork, {"tools": huge}),
        product.send("POST", fork, {"by_tool": {huge: "live"}}),
        product.send("POST", "/runs", {"agent": "counter", "input": {huge: 1}}),
        product.send("POST", "/runs", {"agent": huge, "input": {}}),
    ]
    assert [(it.status_code in (404, 422), len(it.content) < 20_000) for it in refused] == [(True, True)] * len(refused)


@pytest.mark.parametrize("kind", ["list", "dict"])
def test_what_is_nested_too_deep_is_marked_as_lost_and_the_run_goes_on(case, kind):
    run = case("oversized.deep", kind=kind).wait("finished")
    assert run.output["seen"] == ["kept"] and '"$lost": true' in json.dumps(run.state(2)["value"])
    assert [(it["path"][:6], it["type"]) for it in run.checkpoint(2)["lost"]] == [("/value", kind)]
    assert run.fork(2).wait("finished").output["seen"] == ["kept"]


def test_so_is_a_variable_of_generated_code(coder):
    code = "deep = []\nfor _ in range(5000):\n    deep = [deep]\nkept = 7"
    run = coder(code, "final_answer(kept)").wait("finished")
    after = run.before("think", 1)
    assert run.output == 7 and run.checkpoint(after)["lost"][0]["path"].startswith("/variables/deep")
    assert run.fork(after).wait("finished").output == 7
