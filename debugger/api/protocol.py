"""How the API reads a body, and how it says no."""

from __future__ import annotations

from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from debugger.access import refusal
from debugger.api.openapi import DescribedAPI
from forkpoint.errors import ForkpointError, InvalidError
from runs.actions.inputs import parse_json


class _StrictJSON(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        body = parse_json(request.body, "The body")
        if not isinstance(body, dict):
            raise InvalidError("The body must be a JSON object.")
        return body


def make_api() -> NinjaAPI:
    # No docs page: it would load its script from another host.
    api = DescribedAPI(title="Forkpoint", version="1", docs_url=None, parser=_StrictJSON())
    api.add_exception_handler(ForkpointError, _refuse)
    api.add_exception_handler(HttpError, _refuse)
    api.add_exception_handler(ValidationError, _refuse)
    return api


def _refuse(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, HttpError):  # it wraps what the parser raised
        error = error.__cause__ or error
    if isinstance(error, ValidationError):
        error = InvalidError(" ".join(map(_sentence, error.errors)))
    return refusal(getattr(error, "status", 422), str(error))


def _sentence(error: dict[str, Any]) -> str:
    name = error["loc"][-1]
    if error["type"] == "extra_forbidden":
        return f"This route takes no {name!r}."
    return f"{name} is missing." if error["type"] == "missing" else f"{name}: {error['msg']}."
