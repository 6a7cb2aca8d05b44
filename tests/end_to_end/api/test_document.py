"""The OpenAPI document. The tests' client checks every answer that it gets against it."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from tests.support.api_document import Document


@pytest.fixture(scope="module")
def served(product):
    return product.ask("GET", "/openapi.json")


def test_every_route_declares_its_answers(served):
    operations = {f"{method} {path}": it for path, methods in served["paths"].items() for method, it in methods.items()}
    for name, operation in operations.items():
        responses = operation["responses"]
        assert {"401", "403", "503"} <= responses.keys() and {"200", "201", "204"} & responses.keys(), name
        for status in responses.keys() - {"204"}:
            schemas = [it["schema"] for it in responses[status]["content"].values()]
            assert schemas and all("$ref" in it or it["type"] == "string" for it in schemas), (name, status)
    assert len(operations) > 60


def test_schemas_are_valid_and_have_plain_names(served):
    schemas = served["components"]["schemas"]
    for name, schema in schemas.items():
        assert re.fullmatch(r"([A-Z][a-z]+)+", name)
        Draft202012Validator.check_schema(schema)
    assert set(re.findall(r"#/components/schemas/(\w+)", json.dumps(served))) <= schemas.keys()
    assert "finished" in schemas["RunStatus"]["enum"] and "draft" not in schemas["RunStatus"]["enum"]


def test_no_answer_has_taken_the_name_of_a_body(served):
    """Its schema would replace the body's. Only a body refuses other fields."""
    bodies = [it.get("requestBody") for methods in served["paths"].values() for it in methods.values()]
    names = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(bodies)))
    assert {served["components"]["schemas"][name].get("additionalProperties") for name in names} == {False}


def test_the_token_and_the_raw_bodies_are_declared(served):
    (name,) = served["security"][0]
    assert served["components"]["securitySchemes"][name] == {"type": "http", "scheme": "bearer"}
    for path in ("/api/v1/imports", "/api/v1/recordings"):
        assert list(served["paths"][path]["post"]["requestBody"]["content"]) == ["application/octet-stream"]


def test_an_answer_that_does_not_fit_is_noticed(product, served):
    run, document = product.finished("counter").fields, Document(served)

    def problem(answer, status=200, content_type="application/json"):
        return document.problem("GET", "/api/v1/runs/0", status, content_type, json.dumps(answer).encode())

    assert problem(run) is None
    assert "'more' was unexpected" in problem({**run, "usage": {**run["usage"], "more": 1}})
    assert "'agent' is a required" in problem({name: it for name, it in run.items() if name != "agent"})
    assert "$.status" in problem({**run, "status": "draft"}) and "$.trusted" in problem({**run, "trusted": None})
    assert "status" in problem(run, 201) and "text/html" in problem(run, 200, "text/html")
    assert product.client.event_hooks["response"]


def test_a_stored_value_that_does_not_fit_is_still_answered(product):
    run = product.finished("counter")
    product.sql("update runs_run set approve = %s where id = %s", '{"code": "\\ud800", "other": 1}', run.id)
    try:
        with product.signed_in() as unchecked:
            answer = unchecked.get(f"/api/v1{run.path}", headers=product.client.headers)
    finally:
        product.sql("update runs_run set approve = '{}' where id = %s", run.id)
    assert answer.json()["approve"] == {"code": "\ud800", "other": 1}
