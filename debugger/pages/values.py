"""The parts of a value that load on demand."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.parameters import integer
from debugger.showing import forms, value_tree
from forkpoint.errors import TooLargeError
from forkpoint.text import printable
from forkpoint.values.stored_value import Value
from runs.actions.inputs import parse_json
from runs.queries import values

LARGEST_EDITABLE = 2_000_000


@require_GET
def parts(request: HttpRequest) -> HttpResponse:
    query = request.GET
    path = parse_json(query.get("path", "null"), "The path")
    value = value_tree.from_token(query.get("value", ""), values.reader() if "whole" in query else values.glance())
    node = value_tree.Node(
        value,
        "",
        path if isinstance(path, str) else None,
        1,
        "code" in query,
        "plain" in query,
        is_whole="whole" in query,
        offset=max(0, integer(query.get("whole"), 0)),
    )
    if node.is_whole and isinstance(value.scalar, str):
        return render(request, "values/text.html", {"node": node})
    page = (
        node.between(max(0, integer(query["start"], 0)), integer(query.get("stop"), 0))
        if "start" in query
        else node.page
    )
    return render(request, "values/page.html", {"page": page})


@require_GET
def text(request: HttpRequest) -> HttpResponse:
    return JsonResponse(editable(value_tree.from_token(request.GET.get("value", ""), values.reader())))


def editable(value: Value) -> dict[str, str]:
    """What an editor starts with. A text box cannot hold NUL, a carriage return or a lone surrogate."""
    data = value.json()
    is_plain = isinstance(data, str) and printable(data) == data and "\r" not in data
    shown = data if is_plain else forms.as_text(data)
    if len(shown) > LARGEST_EDITABLE:
        raise TooLargeError("This value is too large to edit whole in the page. Edit a part of it, or use the API.")
    return {"text": shown, "mode": "text" if is_plain else "json"}
