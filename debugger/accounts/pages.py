"""Signing in and out, a person's own account, and the owner's People page."""

from __future__ import annotations

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from debugger import access
from debugger.accounts import identity, people, tokens
from debugger.accounts.models import Account
from debugger.accounts.roles import ROLES
from debugger.pages import repeated_forms
from forkpoint.errors import ForkpointError, InvalidError

NEW_TOKEN = "forkpoint_new_token"  # a cookie takes it past the redirect, since a session is stored readable

_form_page = require_http_methods(["GET", "HEAD", "POST"])


@_form_page
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return access.sign_in_page(request, "/", status=200)
    form, wanted = request.POST, access.own_path(request.POST.get("next", ""))
    if "token" in form:
        return access.trade_token(request, form.get("token", ""), wanted)
    try:
        user = people.with_password(form.get("name", ""), form.get("password", ""))
    except ForkpointError as error:
        return access.sign_in_page(request, wanted, str(error), error.status)
    if user is None:
        return access.sign_in_page(request, wanted, "That name and password do not match.")
    identity.sign_in(request, user)
    return HttpResponseRedirect(access.first_page(people.get(user.username).person, wanted))


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    identity.sign_out(request)
    return redirect("sign_in")


@_form_page
def account(request: HttpRequest) -> HttpResponse:
    person = access.person_of(request)
    if person.is_owner:
        return redirect("people:page")
    own, outcome, status = people.get(person.name), {}, 200
    if request.method == "POST":
        token = tokens.PREFIX + repeated_forms.secret_of(request)
        try:
            response = _carry_out(request, lambda: _change_account(request, own, token))
        except ForkpointError as error:
            outcome, status = {"problem": str(error), "typed": request.POST}, error.status
        else:
            if request.POST.get("do") == "token":
                is_secure = settings.SESSION_COOKIE_SECURE
                response.set_cookie(
                    NEW_TOKEN, token, 60, path=request.path, secure=is_secure, httponly=True, samesite="Strict"
                )
            return response
    made = request.COOKIES.get(NEW_TOKEN, "")
    context = {
        "account": own,
        "new_token": made if made and tokens.has(own, made) else "",
        "done": request.session.pop("done", ""),
        **outcome,
    }
    response = render(request, "accounts/account.html", context, status=status)
    if made:
        response.delete_cookie(NEW_TOKEN, request.path)
    return response


@_form_page
def everyone(request: HttpRequest) -> HttpResponse:
    outcome, status = {}, 200
    if request.method == "POST":
        try:
            return _carry_out(request, lambda: _change_people(request.POST))
        except ForkpointError as error:
            outcome, status = {"problem": str(error), "typed": request.POST}, error.status
    accounts = people.everyone().prefetch_related("tokens")
    address = access.public_address(request) + reverse("sign_in")
    context = {
        "accounts": accounts,
        "roles": ROLES,
        "address": address,
        "done": request.session.pop("done", ""),
        **outcome,
    }
    return render(request, "accounts/people.html", context, status=status)


@repeated_forms.once
def _carry_out(request: HttpRequest, change: Callable[[], str]) -> HttpResponse:
    """Redirects to the page, which says what was done. A reload then sends no form."""
    done = change()
    request.session["done"] = done
    request.session.save()  # now, for a repeat that is waiting
    return HttpResponseRedirect(request.path, status=303)


def _change_account(request: HttpRequest, own: Account, token: str) -> str:
    form = request.POST
    match form.get("do"):
        case "token":
            tokens.make(own, form.get("name", ""), token)
            return ""
        case "revoke":
            tokens.revoke(own, form.get("token", ""))
            return "The token is revoked."
        case "password":
            _change_password(request, own)
            return "Your password is changed, and you are signed out everywhere else."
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
            return people.reset_password(people.get(name), password)
        case "revoke":
            tokens.revoke(people.get(name), form.get("token", ""))
            return "The token is revoked."
        case "remove":
            people.remove(people.get(name))
            return f"{name} is removed."
    raise InvalidError("The form does not say what to do. Reload the page.")
