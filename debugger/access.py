"""Forkpoint runs code, so every way in needs the token, even on localhost."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.http.request import split_domain_port, validate_host
from django.shortcuts import render
from django.utils.crypto import constant_time_compare

from debugger.accounts.roles import OWNER, Person

View = Callable[[HttpRequest], HttpResponse]

SIGNED_IN = "signed_in"
POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self';"
    " frame-ancestors 'none'"
)


def is_token(text: str) -> bool:
    return constant_time_compare(text, settings.TOKEN)


def has_bearer(authorization: str) -> bool:
    scheme, _, token = authorization.partition(" ")
    return scheme.lower() == "bearer" and is_token(token.strip())


def is_own_origin(origin: str | None, host: str) -> bool:
    """Browsers send Origin with every request that another site could abuse. Scripts send none."""
    try:
        return origin is None or urlsplit(origin).netloc.lower() == host.lower()
    except ValueError:
        return False


def person_of(request: HttpRequest) -> Person:
    return request.person  # type: ignore[attr-defined, no-any-return]


def template_context(request: HttpRequest) -> dict[str, Any]:
    return {"person": getattr(request, "person", None)}


def person_at_socket(headers: Mapping[str, str], session: Any) -> Person | None:
    """It is asked before every message, so a socket ends when its person's access does."""
    host = headers.get("host", "")
    is_ours = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS) and is_own_origin(
        headers.get("origin"), host
    )
    return OWNER if is_ours and (session.get(SIGNED_IN) or has_bearer(headers.get("authorization", ""))) else None


def guard_host(respond: View) -> View:
    """Refuses a Host that is not ours, which is how DNS rebinding looks, and any other site's Origin."""

    def guard(request: HttpRequest) -> HttpResponse:
        try:
            host = request.get_host()
        except DisallowedHost:
            response = refusal(400, "That Host is not this server's. To allow it, add it to FORKPOINT_ALLOWED_HOSTS.")
        else:
            is_ours = is_own_origin(request.headers.get("Origin"), host)
            response = respond(request) if is_ours else refusal(403, "Requests from other sites are refused.")
        response["Content-Security-Policy"] = POLICY
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return guard


def require_sign_in(respond: View) -> View:
    def check(request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz":
            return respond(request)
        request.person = OWNER  # type: ignore[attr-defined]
        if request.path.startswith("/api/"):
            if has_bearer(request.headers.get("Authorization", "")):
                return respond(request)
            response = refusal(401, "Send the token from the sign-in link as `Authorization: Bearer TOKEN`.")
            response["WWW-Authenticate"] = "Bearer"
            return response
        if request.method == "GET" and "token" in request.GET:
            return _sign_in(request)
        return respond(request) if request.session.get(SIGNED_IN) else _ask_for_token(request, False)

    return check


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(403, "This request did not come from a Forkpoint page. Reload the page and try again.")


def refusal(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status)


def _sign_in(request: HttpRequest) -> HttpResponse:
    """Trades the token for a cookie, and takes it out of the address bar."""
    query = request.GET.copy()
    if not is_token(query.pop("token")[-1].strip()):
        return _ask_for_token(request, True)
    request.session[SIGNED_IN] = True
    path = "/" + request.get_full_path().partition("?")[0].lstrip("/\\")
    return HttpResponseRedirect(f"{path}?{query.urlencode()}" if query else path)


def _ask_for_token(request: HttpRequest, was_wrong: bool) -> HttpResponse:
    if "HX-Request" in request.headers:
        return refusal(401, "You are signed out. Open the sign-in link that `serve` printed, then try again.")
    return render(request, "sign_in.html", {"was_wrong": was_wrong}, status=401)
