"""A person's API tokens. A token has whatever role its person has now."""

from __future__ import annotations

import secrets
from datetime import timedelta

from django.db import IntegrityError
from django.utils import timezone

from debugger.accounts.keys import digest
from debugger.accounts.models import Account, Token
from debugger.accounts.roles import Person
from forkpoint.errors import InvalidError, NotFoundError, WrongMomentError
from runs import notify

PREFIX = "fp_"


def make(account: Account, name: str, token: str) -> None:
    """Only a digest of the token is stored."""
    name = name.strip()
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise InvalidError("Give the token a name of 1 to 100 characters, on one line.")
    try:
        account.tokens.create(name=name, digest=digest(token))
    except IntegrityError:
        raise WrongMomentError(f"There is already a token called {name}. Revoke it, or choose another name.") from None


def issue(account: Account, name: str) -> str:
    """Makes one, and gives it."""
    make(account, name, token := PREFIX + secrets.token_hex(32))
    return token


def has(account: Account, token: str) -> bool:
    return account.tokens.filter(digest=digest(token)).exists()


def revoke(account: Account, key: str) -> None:
    if not (key.isdecimal() and len(key) < 19 and account.tokens.filter(pk=int(key)).delete()[0]):
        raise NotFoundError("There is no such token. It may have been revoked already.")
    notify.access_changed()


def person_with(token: str) -> Person | None:
    found = Token.objects.select_related("account__user").filter(digest=digest(token)).first()
    if found is None:
        return None
    now = timezone.now()
    if found.used_at is None or now - found.used_at > timedelta(minutes=1):
        Token.objects.filter(pk=found.pk).update(used_at=now)
    return found.account.person
