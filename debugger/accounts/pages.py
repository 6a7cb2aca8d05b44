"""Signing in and out, a person's own account, and the owner's People page."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST

from debugger import access
from debugger.accounts import identity, people, tokens
from debugger.accounts.models import Account
from debugger.accounts.roles import ROLES
from runs.engine.errors import ForkpointError, InvalidError

Context = dict[str, Any]

_form_page = require_http_methods(["GET", "HEAD", "POST"])


@_form_page
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return access.sign_in_page(request, "/", status=200)
    form, wanted = request.POST, _own_path(request.POST.get("next", ""))
    if "token" in form:
        return access.trade_token(request, form.get("token", ""), wanted)
    try:
        user = people.with_password(form.get("name", ""), form.get("password", ""))
    except ForkpointError as error:
        return access.sign_in_page(request, wanted, str(error), error.status)
    if user is None:
        return access.sign_in_page(request, wanted, "That name and password do not match.")
    identity.sign_in(request, user)
    wants_inbox = wanted == "/" and people.get(user.username).role == "approver"
    return HttpResponseRedirect(reverse("approvals") if wants_inbox else wanted)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    identity.sign_out(request)
    return redirect("sign_in")


@_form_page
def account(request: HttpRequest) -> HttpResponse:
    person = access.person_of(request)
    if person.is_owner:
        return redirect("people:page")
    own = people.get(person.name)
    outcome, status = _attempt(request, lambda: _change_account(request, own))
    return render(request, "accounts/account.html", {"account": own, **outcome}, status=status)


@_form_page
def everyone(request: HttpRequest) -> HttpResponse:
    outcome, status = _attempt(request, lambda: {"done": _change_people(request.POST)})
    accounts = people.everyone().prefetch_related("tokens")
    address = access.public_address(request) + reverse("sign_in")
    context = {"accounts": accounts, "roles": ROLES, "address": address, **outcome}
    return render(request, "accounts/people.html", context, status=status)


def _attempt(request: HttpRequest, change: Callable[[], Context]) -> tuple[Context, int]:
    if request.method != "POST":
        return {}, 200
    try:
        return change(), 200
    except ForkpointError as error:
        return {"problem": str(error), "typed": request.POST}, error.status


def _change_account(request: HttpRequest, own: Account) -> Context:
    form = request.POST
    match form.get("do"):
        case "token":
            return {"new_token": tokens.make(own, form.get("name", ""))}
        case "revoke":
            tokens.revoke(own, form.get("token", ""))
            return {"done": "The token is revoked."}
        case "password":
            _change_password(request, own)
            return {"done": "Your password is changed, and you are signed out everywhere else."}
    raise InvalidError("The form does not say what to do. Reload the page.")


def _change_password(request: HttpRequest, own: Account) -> None:
    current, new, again = (request.POST.get(name, "") for name in ("current", "password", "again"))
    if new != again:
        raise InvalidError("The two new passwords differ.")
    if not people.with_password(own.user.username, current):
        raise InvalidError("That is not your current password.")
    people.set_password(own, new)
    identity.sign_in(request, own.user)


def _change_people(form: QueryDict) -> str:
    name, role, password = (form.get(field, "") for field in ("name", "role", "password"))
    match form.get("do"):
        case "add":
            return f"{people.add(name, role, password).person.name} can now sign in."
        case "role":
            people.set_role(people.get(name), role)
            return f"{name} now has the {role} role."
        case "password":
            people.set_password(people.get(name), password)
            return f"{name} has a new password, and is signed out everywhere."
        case "revoke":
            tokens.revoke(people.get(name), form.get("token", ""))
            return "The token is revoked."
        case "remove":
            people.remove(people.get(name))
            return f"{name} is removed."
    raise InvalidError("The form does not say what to do. Reload the page.")


def _own_path(path: str) -> str:
    return path if path.startswith("/") and path.isprintable() and url_has_allowed_host_and_scheme(path, None) else "/"
