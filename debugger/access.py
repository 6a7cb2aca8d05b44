"""Forkpoint runs code, so every way in needs a sign-in, even on localhost."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.http.request import split_domain_port, validate_host
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from debugger.accounts import identity, people, rules
from debugger.accounts.roles import OWNER, Person

View = Callable[[HttpRequest], HttpResponse]

_OTHER_SITE = "Requests from other sites are refused. Behind a proxy, set FORKPOINT_URL to the address that people use."
_OTHER_HOST = "That Host is not this server's. To allow it, add it to FORKPOINT_ALLOWED_HOSTS."
_OLD_PAGE = "Nothing was done: the page was opened before your last sign-in or password change, or is not Forkpoint's."
POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self';"
    " frame-ancestors 'none'"
)


def is_own_origin(origin: str | None, host: str) -> bool:
    """Browsers send Origin with every request that another site could abuse. Scripts send none."""
    if origin is None or (settings.PUBLIC_URL and origin.lower() == settings.PUBLIC_URL):
        return True
    try:
        name = urlsplit(origin).netloc.lower()
    except ValueError:
        return False
    # The public name under another scheme is a page that came without TLS.
    return name == host.lower() and name != urlsplit(settings.PUBLIC_URL).netloc


def public_address(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


def person_of(request: HttpRequest) -> Person:
    return request.person  # type: ignore[attr-defined, no-any-return]


def template_context(request: HttpRequest) -> dict[str, Any]:
    """`page_key` is what tells a repeated form from a new one: see `debugger.pages.repeated_forms`."""
    return {"person": getattr(request, "person", None), "page_key": secrets.token_hex(24)}


def person_at_socket(headers: Mapping[str, str], session: str | None) -> Person | None:
    """It is asked before every message, so a socket ends when its person's access does."""
    host = headers.get("host", "")
    is_ours = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS) and is_own_origin(
        headers.get("origin"), host
    )
    if not is_ours:
        return None
    person = identity.of_bearer(headers.get("authorization", "")) or identity.of_session(session)
    return person if person and person.may_read else None


def guard_host(respond: View) -> View:
    """Refuses a Host that is not ours, which is how DNS rebinding looks, and any other site's Origin."""

    def guard(request: HttpRequest) -> HttpResponse:
        try:
            host = request.get_host()
        except DisallowedHost:
            response = _refuse(request, 400, _OTHER_HOST)
        else:
            is_ours = is_own_origin(request.headers.get("Origin"), host)
            response = respond(request) if is_ours else _refuse(request, 403, _OTHER_SITE)
        response["Content-Security-Policy"] = POLICY
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return guard


def require_role(respond: View) -> View:
    """The one place where a request is refused for who sent it."""

    def check(request: HttpRequest) -> HttpResponse:
        is_api = request.path.startswith("/api/")
        if request.method == "GET" and "token" in request.GET and not is_api and request.path != "/healthz":
            return _follow_link(request)
        if request.path in rules.OPEN_PATHS:
            return respond(request)
        person = identity.of_bearer(request.headers.get("Authorization", "")) if is_api else identity.of_cookie(request)
        if person is None:
            return _ask_for_bearer() if is_api else _ask_to_sign_in(request)
        request.person = person  # type: ignore[attr-defined]
        objection = rules.objection(person, request.method or "", request.path_info)
        return respond(request) if objection is None else _refuse(request, 403, objection)

    return check


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in and changing a password make the forms of every page that is already open invalid."""
    if reason.startswith("Origin checking failed"):
        return _refuse(request, 403, _OTHER_SITE)
    if is_from_script(request):
        return _refuse(request, 403, f"{_OLD_PAGE} Reload the page and try again.")
    if request.path != reverse("sign_in"):
        back = request.path if request.path in (reverse("account:page"), reverse("people:page")) else ""
        return render(request, "error.html", {"detail": _OLD_PAGE, "back": back}, status=403)
    wanted, person = own_path(request.POST.get("next", "")), identity.of_cookie(request)
    named = OWNER.name if "token" in request.POST else people.plain(request.POST.get("name", ""))
    if person and person.name == named:  # another tab has done it
        return HttpResponseRedirect(first_page(person, wanted))
    return sign_in_page(request, wanted, "This page was out of date. Sign in again.", 403)


def is_from_script(request: HttpRequest) -> bool:
    """Whether a program reads the response. Otherwise a browser shows it as it is."""
    return "HX-Request" in request.headers or request.path.startswith("/api/")


def _refuse(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if is_from_script(request):
        return refusal(status, detail)
    return render(request, "error.html", {"detail": detail}, status=status)


def refusal(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status)


def own_path(path: str) -> str:
    return path if path.startswith("/") and path.isprintable() and url_has_allowed_host_and_scheme(path, None) else "/"


def first_page(person: Person, wanted: str) -> str:
    if not person.may_read:
        return reverse("account:page")
    return reverse("approvals") if wanted == "/" and person.role == "approver" else wanted


def trade_token(request: HttpRequest, token: str, wanted: str) -> HttpResponse:
    """The owner's token, for a cookie."""
    if not identity.is_owners(token):
        return sign_in_page(request, wanted, "That is not this server's token.")
    identity.sign_in_owner(request)
    return HttpResponseRedirect(wanted)


def sign_in_page(request: HttpRequest, wanted: str, problem: str = "", status: int = 401) -> HttpResponse:
    context = {"next": wanted, "problem": problem, "has_people": people.everyone().exists()}
    return render(request, "sign_in.html", {**context, "name": request.POST.get("name", "")}, status=status)


def _follow_link(request: HttpRequest) -> HttpResponse:
    """Takes the token out of the address bar."""
    query = request.GET.copy()
    token = query.pop("token")[-1]
    path = "/" if request.path in rules.OPEN_PATHS else "/" + request.get_full_path().partition("?")[0].lstrip("/\\")
    return trade_token(request, token, f"{path}?{query.urlencode()}" if query else path)


def _ask_for_bearer() -> HttpResponse:
    response = refusal(401, "Send the token from the sign-in link, or one of yours, as `Authorization: Bearer TOKEN`.")
    response["WWW-Authenticate"] = "Bearer"
    return response


def _ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        return refusal(401, "You are signed out. Sign in again in another tab, then reload this page.")
    return sign_in_page(request, request.get_full_path() if request.method == "GET" else "/")
