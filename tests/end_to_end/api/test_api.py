"""The API's lists and its refusals."""

import re
import uuid

import pytest

from tests.support.product import ROOT

NOWHERE = uuid.UUID(int=5)


def test_agents_are_listed_with_their_kind(product):
    agents = {agent["name"]: agent for agent in product.items("/agents")}
    assert agents["counter"] == {"name": "counter", "kind": "langgraph", "error": None, "is_loading": False}
    assert agents["smol"]["kind"] == "smolagents"


def test_lists_take_a_limit_and_an_offset(product):
    run = product.finished("counter", {"to": 5})
    page = product.ask("GET", f"{run.path}/checkpoints?limit=2&offset=3")
    assert ([row["number"] for row in page["items"]], page["count"]) == ([3, 4], 8)
    assert product.ask("GET", "/runs?agent=counter&status=finished&limit=1")["items"][0]["id"] == run.id


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "reason"),
    [
        ("POST", "/runs", {"agent": "conter", "input": {}}, 404, "Did you mean 'counter'?"),
        ("POST", "/runs", {"agent": "a\0", "input": {}}, 404, "There is no agent"),
        ("POST", "/runs", {"agent": "counter"}, 422, "input is missing"),
        ("POST", "/runs", {"agent": "counter", "input": [1]}, 422, "is an object"),
        ("POST", "/runs", {"agent": "counter", "input": {"too": 3}}, 422, "Did you mean 'to'?"),
        ("POST", "/runs", {"agent": "smol", "input": {"task": " "}}, 422, "needs a task"),
        ("POST", "/runs", {"agent": "counter", "input": {}, "colour": True}, 422, "takes no 'colour'"),
        ("POST", "/runs", {"agent": "counter", "input": {}, "paused": "no"}, 422, "paused"),
        ("POST", "/runs", {"agent": "counter", "input": {}, "breakpoints": "count"}, 422, "list of node names"),
        ("POST", "/runs", {"agent": "counter", "input": {}, "config": {"recursion_limit": 0}}, 422, "from 1 up"),
        (
            "POST",
            "/runs",
            {"agent": "counter", "input": {}, "config": {"checkpoint_id": "x"}},
            422,
            "sets checkpoint_id itself",
        ),
        ("POST", "/runs", [], 422, "must be a JSON object"),
        ("GET", "/runs?limit=1001", None, 422, "limit"),
        ("GET", "/runs?status=done", None, 422, "is not a status"),
        ("GET", "/runs/nonsense", None, 404, "There is no run"),
        ("POST", f"/runs/{NOWHERE}/pause", None, 404, "There is no run"),
        ("POST", f"/approvals/{NOWHERE}", {"decision": "respond", "value": 1}, 404, "There is no approval"),
        ("POST", "/nothing", None, 404, "There is no route"),
    ],
)
def test_a_wrong_request_is_refused_with_the_reason_and_stores_nothing(product, method, path, body, status, reason):
    before = product.sql("select count(*) from runs_run")
    assert reason in product.ask(method, path, body, status)["detail"]
    assert product.sql("select count(*) from runs_run") == before


@pytest.mark.parametrize(
    ("content", "status", "reason"),
    [
        (b"{", 422, "not valid JSON"),
        (b"\xff\xfe\xfd", 422, "not valid JSON"),
        (b'{"agent": "counter", "input": {"n": NaN}}', 422, "not valid JSON"),
        (b'{"agent": "counter", "input": {"n": 1e999}}', 422, "too large for a float"),
        (b"[" * 200 + b"]" * 200, 413, "nested more than 100"),
        (b"[" * 100_000, 413, "nested more than 100"),
        (b" " * (33 << 20), 413, "at most 32 MB"),
    ],
    ids=range(7),
)
def test_a_body_that_cannot_be_read_is_refused(product, content, status, reason):
    response = product.client.post("/runs", content=content)
    assert response.status_code == status and reason in response.json()["detail"]


def test_a_checkpoint_that_is_not_there_is_named(product):
    run = product.finished("counter", {"to": 1})
    for number in (4, -1, 10**30):
        assert "This run has 0 to 3" in run.refusal(number, expect=404)
    assert "at most 1000 edits" in run.refusal(0, *[{"op": "remove", "path": "/to"}] * 1001, expect=413)
    assert "must start with a slash" in run.refusal(0, {"op": "remove", "path": "to"})


def test_any_text_goes_in_and_comes_out(product):
    text = "nul \0, surrogate \ud800, emoji 🙂, %s and {braces}"
    run = product.finished("chat", {"messages": [{"role": "user", "content": text}]}, config={"note": text})
    assert run.output["messages"][-1]["content"] == f"You said: {text}"
    with product.signed_in() as pages:
        paths = [
            "/",
            "/?text=%00",
            "/agents/?agent=chat",
            *(f"{run.path}/?tab={tab}" for tab in ("changes", "state", "calls", "prompt")),
        ]
        assert [pages.get(path).status_code for path in paths] == [200] * len(paths)


def test_the_schema_lists_the_routes(product):
    assert "/api/v1/runs/{key}/checkpoints/{number}/fork" in product.ask("GET", "/openapi.json")["paths"]


MANUAL = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))


def test_every_route_is_documented(product):
    paths = product.ask("GET", "/openapi.json")["paths"]
    routes = {f"{method.upper()} {path.removeprefix('/api/v1')}" for path in paths for method in paths[path]}
    documented = re.findall(r"^\| `([A-Z]+ /[\w/-]+)", MANUAL, re.M)
    assert {route.replace("{key}", "ID").replace("{number}", "N") for route in routes} == set(documented)
