"""Describes each route's answers in the OpenAPI document, from its return type.

ninja's own `response=` would validate and copy every answer. That takes time, and a stored value that did not fit
would fail the request.
"""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from django.http import HttpResponseBase
from ninja import NinjaAPI
from ninja.openapi.schema import REF_TEMPLATE, OpenAPISchema
from ninja.operation import Operation
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from debugger.api.responses import Created, NoContent, Ok
from debugger.api.shapes.common import Refusal

REFUSALS = {
    400: "The request could not be read, or its Host is not this server's.",
    401: "The token is missing or wrong.",
    403: "The token's role does not allow this, the run is not trusted, or another site sent the request.",
    404: "Something that the request names is not there.",
    409: "This is not possible at this moment.",
    413: "The request is too large.",
    422: "A value is wrong.",
    429: "The token has recorded more than its limit. Retry-After says when to send it again.",
    503: "The database is away or busy, or no worker can check the request.",
}
_OF_ANY_ROUTE = (400, 401, 403, 422, 503)
_JSON = "application/json"


class DescribedAPI(NinjaAPI):
    def get_openapi_schema(self, *, path_prefix: str | None = None, path_params: Any = None) -> OpenAPISchema:
        return _Document(self, self.get_root_path(path_params or {}) if path_prefix is None else path_prefix)


class _Document(OpenAPISchema):
    def __init__(self, api: NinjaAPI, path_prefix: str) -> None:
        self._references: dict[Any, dict[str, Any]] = {}
        super().__init__(api, path_prefix)
        self["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        self["security"] = [{"token": []}]

    def responses(self, operation: Operation) -> dict[int, dict[str, Any]]:
        returned = get_type_hints(operation.view_func, include_extras=True)["return"]
        refusals = ((status, REFUSALS[status], {_JSON: Refusal}) for status in _refusals(operation))
        found: dict[int, dict[str, Any]] = {}
        for status, description, shapes in (*_successes(returned), *refusals):
            found[status] = {"description": description or HTTPStatus(status).phrase}
            if shapes:
                found[status]["content"] = {name: {"schema": self._schema(it)} for name, it in shapes.items()}
        return found

    def _schema(self, shape: Any) -> dict[str, Any]:
        if shape is None:
            return {"type": "string", "format": "binary"}
        if shape not in self._references:
            references, named = TypeAdapter.json_schemas(
                [(shape, "serialization", TypeAdapter(shape))], ref_template=REF_TEMPLATE, schema_generator=_PlainNames
            )
            self.add_schema_definitions(named.get("$defs", {}))
            self._references[shape] = references[shape, "serialization"]
        return self._references[shape]


def _successes(returned: Any) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each status, with its description and the shape for each content type."""
    kind, parts = get_origin(returned) or returned, get_args(returned)
    if kind is Union:
        for part in parts:
            yield from _successes(part)
    elif kind is Annotated:
        yield 200, parts[1].description, parts[1].shapes
    elif kind in (Ok, Created):
        yield kind.status_code, "", {_JSON: parts[0]}
    elif kind is NoContent:
        yield kind.status_code, "", {}
    elif not issubclass(kind, HttpResponseBase):  # a bare response is a refusal
        yield 200, "", {_JSON: returned}


def _refusals(operation: Operation) -> list[int]:
    found = {*_OF_ANY_ROUTE, *getattr(operation.view_func, "refusals", ())}
    if "{" in operation.path:
        found.add(404)
    if {"POST", "PUT"} & set(operation.methods):
        found.add(413)
    return sorted(found)


class _PlainNames(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        return super().normalize_name(re.sub(r"^Listed\[(\w+)\]", r"\1List", name))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        """Without a title, a generated client takes the schema's name."""
        return {key: it for key, it in super().typed_dict_schema(schema).items() if key != "title"}
