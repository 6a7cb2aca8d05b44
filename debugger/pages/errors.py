"""A refusal as a page, or as JSON for the script that shows it beside the form."""

from __future__ import annotations

import logging
import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from debugger.access import is_from_script
from forkpoint.errors import ForkpointError
from forkpoint.store.postgres import outages, resource_errors
from forkpoint.text import printable
from runs import availability, locks

logger = logging.getLogger(__name__)

DATABASE_AWAY = "The database does not answer. Try again in a moment: runs go on by themselves once it is back."
FULL_DISK = "The database's disk is full, so nothing was stored. Free some space, then try again."


class RefuseWithoutDatabase(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if not availability.AWAY.is_set():
            return None
        return _unavailable(request, FULL_DISK if resource_errors.is_private_disk_full() else DATABASE_AWAY)


class ShowErrors(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if outages.is_lock_timeout(error):
            return _unavailable(request, locks.BUSY)
        if isinstance(error, ForkpointError):
            return _show(request, error.status, str(error), error.path, error.permission)
        return None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _show(request, 400, "The request could not be read.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _show(request, 404, "There is no such page.")


def server_error(request: HttpRequest) -> HttpResponse:
    if (error := sys.exception()) and outages.is_outage(error):
        logger.warning("A request failed: %s", outages.reason_of(error))
        cause = resource_errors.cause_of(error)
        return _unavailable(request, FULL_DISK if cause == resource_errors.FULL_DISK else cause or DATABASE_AWAY)
    return _show(request, 500, "Forkpoint failed to answer. The terminal that runs `serve` has the reason.")


def _unavailable(request: HttpRequest, detail: str) -> HttpResponse:
    response = (
        HttpResponse(f"{detail}\n", "text/plain", 503) if request.path == "/healthz" else _show(request, 503, detail)
    )
    response["Retry-After"] = "1"
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def _show(
    request: HttpRequest, status: int, detail: str, path: str | None = None, permission: str | None = None
) -> HttpResponse:
    if is_from_script(request):
        return JsonResponse(
            {"detail": detail, "path": path, **({"permission": permission} if permission else {})}, status=status
        )
    return render(request, "error.html", {"detail": printable(detail)}, status=status)
