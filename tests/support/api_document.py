"""Checks the API's answers against the OpenAPI document that it serves."""

import functools
import json
import re

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

LARGEST_CHECKED = 2 << 20  # of a body. What makes one larger is a user's own value, which may be any JSON.
_served = []  # every server has the same document, so a process asks for it once


def closed(document):
    """With no room for a field that is not declared. The served one has room, so that a release can add one."""
    schemas = {
        name: {"additionalProperties": False, **it} if "properties" in it else it
        for name, it in document["components"]["schemas"].items()
    }
    return {**document, "components": {**document["components"], "schemas": schemas}}


class Document:
    def __init__(self, served):
        self._schemas, self._fitting = closed(served)["components"]["schemas"], set()
        self._routes = [
            (method.upper(), re.compile(re.sub(r"\{\w+\}", "[^/]+", path)), operation["responses"])
            for path, operations in served["paths"].items()
            for method, operation in operations.items()
        ]
        self._validator = functools.cache(self._make_validator)

    def responses(self, method, path):
        """None if there is no such route."""
        return next((it for verb, pattern, it in self._routes if verb == method and pattern.fullmatch(path)), None)

    def problem(self, method, path, status, content_type, body):
        """How an answer differs from what its route declares, or None."""
        responses = self.responses(method, path)
        if responses is None or status in (405, 500):  # no route's own answer
            return None
        if str(status) not in responses:
            return "the status is not declared"
        content, kind = responses[str(status)].get("content"), content_type.partition(";")[0]
        if content is None:
            return "no body is declared" if body else None
        if kind not in content:
            return f"{kind} is not declared"
        reference = content[kind]["schema"].get("$ref")
        if reference is None or len(body) > LARGEST_CHECKED:
            return None
        validator = self._validator(reference)
        for answer in map(json.loads, body.splitlines() if kind == "application/jsonl" else [body]):
            if (key := (reference, _form(answer, validator.schema))) not in self._fitting:
                if error := best_match(validator.iter_errors(answer)):
                    return f"at {error.json_path}: {error.message[:500]}"
                self._fitting.add(key)
        return None

    def _make_validator(self, reference):
        root = {**self._inlined({"$ref": reference}, ()), "components": {"schemas": self._schemas}}
        return Draft202012Validator(root, format_checker=Draft202012Validator.FORMAT_CHECKER)

    def _inlined(self, schema, around):
        """Following references would take most of the time. Only those of a schema to itself stay."""
        if isinstance(schema, list):
            return [self._inlined(it, around) for it in schema]
        if not isinstance(schema, dict):
            return schema
        if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in around:
            return self._inlined(self._schemas[name], (*around, name))
        return {key: self._inlined(it, around) for key, it in schema.items()}


def _form(value, schema):
    """What the schema looks at in a value: its keys, types and enums. Validating takes far longer than finding this."""
    if value is None or not schema:
        return None
    schema = schema.get("anyOf", [schema])[0]  # the other is null
    if type(value) is dict and "properties" in schema:
        return tuple((name, _form(it, schema["properties"].get(name))) for name, it in value.items())
    if type(value) is list and "items" in schema:
        return frozenset(_form(it, schema["items"]) for it in value)
    if type(value) in (dict, list) and schema.get("additionalProperties") is not True:
        return json.dumps(value)
    return value if "enum" in schema else type(value)


def checker_for(client):
    """A response hook for an httpx client of the API. It fails the test that got an answer which does not fit."""

    def check(response):
        method, path, status = response.request.method, response.request.url.path, response.status_code
        if path.endswith("/openapi.json"):
            return
        body = response.read()
        if not _served:
            if (served := client.get("/openapi.json")).status_code != 200:  # the test has taken its database away
                return
            _served.append(Document(served.json()))
        problem = _served[0].problem(method, path, status, response.headers.get("content-type", ""), body)
        assert problem is None, f"The {status} of {method} {path} does not fit the OpenAPI document: {problem}"

    return check
