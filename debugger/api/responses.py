"""What a route's return type can say besides "200, with this shape". `debugger.api.openapi` reads it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.http import HttpResponse, JsonResponse

T = TypeVar("T", bound=Mapping[str, Any])
View = TypeVar("View", bound=Callable[..., Any])


class Ok(JsonResponse, Generic[T]):
    def __init__(self, answer: T) -> None:
        super().__init__(answer)


class Created(JsonResponse, Generic[T]):
    status_code = 201

    def __init__(self, answer: T) -> None:
        super().__init__(answer)


class NoContent(HttpResponse):
    status_code = 204


@dataclass(frozen=True, eq=False)
class Download:
    """Annotates a response that is a file. It has the shape for each content type, or None for plain bytes."""

    description: str
    shapes: Mapping[str, Any]


def refuses(*statuses: int) -> Callable[[View], View]:
    """Declares refusals that the route's method and path do not imply."""

    def declare(view: View) -> View:
        vars(view)["refusals"] = statuses
        return view

    return declare


def raw_body(description: str, is_required: bool) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads the body's bytes itself."""
    content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    return {"requestBody": {"description": description, "required": is_required, "content": content}}
