from __future__ import annotations

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def render(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Agents' text can hold lone surrogates, which UTF-8 cannot."""
    return HttpResponse(render_to_string(template, context, request).encode("utf-8", "backslashreplace"))


def done() -> HttpResponse:
    """The socket brings whatever has changed."""
    return HttpResponse(status=204)
