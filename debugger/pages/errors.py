"""A refusal as a page, or as JSON for the script that shows it beside the form."""

from __future__ import annotations

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from runs.engine.errors import ForkpointError
from runs.engine.text import printable


class ShowErrors(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _show(request, error.status, str(error), error.path) if isinstance(error, ForkpointError) else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return _show(request, 413, "That is more than a request may hold.")
    return _show(request, 400, "The request could not be read.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _show(request, 404, "There is no such page.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _show(request, 500, "Forkpoint failed to answer. The terminal that runs `serve` has the reason.")


def _show(request: HttpRequest, status: int, detail: str, path: str | None = None) -> HttpResponse:
    if "HX-Request" in request.headers or request.path.startswith("/api/"):
        return JsonResponse({"detail": detail, "path": path}, status=status)
    return render(request, "error.html", {"detail": printable(detail)}, status=status)
