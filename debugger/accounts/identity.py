"""Who a cookie or a token belongs to. Nothing is cached, so a change holds from the next request on."""

from __future__ import annotations

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest
from django.middleware.csrf import rotate_token
from django.utils.crypto import constant_time_compare, salted_hmac

from debugger.accounts import people, tokens
from debugger.accounts.roles import OWNER, Person
from runs import notify

_OWNER = "owner"


def of_bearer(authorization: str) -> Person | None:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        return None
    return OWNER if is_owners(token) else tokens.person_with(token.strip())


def of_cookie(request: HttpRequest) -> Person | None:
    if constant_time_compare(request.session.get(_OWNER, ""), _mark_of_token()):
        return OWNER
    user = auth.get_user(request)
    account = people.everyone().filter(user=user).first() if user.is_authenticated else None
    return account.person if account else None


def of_session(key: str | None) -> Person | None:
    """For a socket, whose own copy of the session is as old as the socket."""
    request = HttpRequest()
    request.session = SessionStore(key)
    return of_cookie(request)


def is_owners(token: str) -> bool:
    return constant_time_compare(token.strip(), settings.TOKEN)


def sign_in_owner(request: HttpRequest) -> None:
    if of_cookie(request) != OWNER:  # `serve` opens the link at every start, and open pages must outlive that
        _start_afresh(request)
        request.session[_OWNER] = _mark_of_token()


def sign_in(request: HttpRequest, user: User) -> None:
    _start_afresh(request)
    auth.login(request, user)


def sign_out(request: HttpRequest) -> None:
    request.session.flush()
    notify.access_changed()


def _start_afresh(request: HttpRequest) -> None:
    sign_out(request)
    rotate_token(request)
    SessionStore.clear_expired()


def _mark_of_token() -> str:
    """A new token has another mark, which signs the owner out everywhere."""
    return salted_hmac("owner", settings.TOKEN, algorithm="sha256").hexdigest()
