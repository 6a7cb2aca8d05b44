from __future__ import annotations

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect


def render(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Agents' text can hold lone surrogates, which UTF-8 cannot."""
    return HttpResponse(render_to_string(template, context, request).encode("utf-8", "backslashreplace"))


def done_in(run: UUID, asked: UUID) -> HttpResponse:
    """What was asked of a recorded or loaded run is done in a new fork, which the page then shows."""
    return done() if run == asked else HttpResponseClientRedirect(reverse("run", args=[run]))


def done() -> HttpResponse:
    """The socket brings whatever has changed."""
    return HttpResponse(status=204)
