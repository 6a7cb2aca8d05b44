"""Adding, changing and removing people, for the People page and the `people` command."""

from __future__ import annotations

import re

from django.contrib.auth import authenticate, password_validation
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from debugger.accounts import throttle
from debugger.accounts.models import Account
from debugger.accounts.roles import RESERVED, ROLES
from forkpoint.errors import InvalidError, NotFoundError, WrongMomentError, nearest
from forkpoint.text import printable
from runs import notify

# ASCII only, so that no name in the audit trail looks like another.
_NAME = re.compile(r"[a-z0-9][a-z0-9.@+_-]{0,149}")


def everyone() -> QuerySet[Account]:
    return Account.objects.select_related("user").order_by("user__username")


def get(name: str) -> Account:
    found = everyone().filter(user__username=printable(plain(name))).first()
    if found is None:
        names = everyone().values_list("user__username", flat=True)
        raise NotFoundError(f"Nobody is called {name!r}. {nearest(name, names)}")
    return found


def add(name: str, role: str, password: str) -> Account:
    """A recorder needs no password. It then cannot sign in, and has only the tokens that are made for it."""
    user = User(username=_checked_name(name))
    _check_role(role)
    if password or role != "recorder":
        _give_password(user, password)
    else:
        user.set_unusable_password()
    try:
        with transaction.atomic():
            user.save()
            throttle.forget(user.username)
            return Account.objects.create(user=user, role=role)
    except IntegrityError:
        raise WrongMomentError(f"Somebody is already called {user.username}. Choose another name.") from None


def set_role(account: Account, role: str) -> None:
    _check_role(role)
    Account.objects.filter(pk=account.pk).update(role=role)
    notify.access_changed()


def set_password(account: Account, password: str) -> None:
    """It signs them out everywhere, since Django binds each session to the password."""
    _give_password(account.user, password)
    User.objects.filter(pk=account.pk).update(password=account.user.password)
    throttle.forget(account.user.username)
    notify.access_changed()


def reset_password(account: Account, password: str) -> str:
    """Sets it for them and revokes their tokens, which whoever had the old one could have made. Says what it did."""
    with transaction.atomic():
        set_password(account, password)
        revoked = account.tokens.all().delete()[0]
    tokens = f" Their API token{' is' if revoked == 1 else 's are'} revoked." if revoked else ""
    return f"{account.person.name} has a new password, and is signed out everywhere.{tokens}"


def remove(account: Account) -> None:
    """Their decisions stay in the audit trail, under their name."""
    account.user.delete()
    notify.access_changed()


def with_password(name: str, password: str) -> User | None:
    name = printable(plain(name))
    throttle.count(name)
    user = authenticate(username=name, password=password)
    if user:
        throttle.forget(name)
    return user


def plain(name: str) -> str:
    """Phones start a word with a capital, and end it with a space."""
    return name.strip().lower()


def _checked_name(typed: str) -> str:
    name = plain(typed)
    if not _NAME.fullmatch(name):
        raise InvalidError("A name is 1 to 150 ASCII letters, digits and . @ + _ -, and starts with a letter or digit.")
    if name in RESERVED:
        raise InvalidError(f"The name {name} is reserved for the audit trail. Choose another.")
    return name


def _check_role(role: str) -> None:
    if role not in ROLES:
        raise InvalidError(f"{role!r} is not a role. {nearest(role, ROLES)}")


def _give_password(user: User, password: str) -> None:
    if not password.isprintable():
        raise InvalidError("This password has a character that cannot be typed into the sign-in page.")
    try:
        password_validation.validate_password(password, user)
    except ValidationError as error:
        raise InvalidError(" ".join(error.messages)) from None
    user.set_password(password)
