"""Limits the guessing of passwords. The count is in the database, so more web processes give no more guesses."""

from __future__ import annotations

from datetime import timedelta

from django.db import connection
from django.db.models.functions import Now

from debugger.accounts.keys import digest
from debugger.accounts.models import Guesses
from forkpoint.errors import ForkpointError

LIMIT = 10
MINUTES = 15


class TooManyGuessesError(ForkpointError):
    status = 429


def count(name: str) -> None:
    """Before the password is checked, so that guesses sent all at once are counted too."""
    Guesses.objects.filter(since__lt=Now() - timedelta(minutes=MINUTES)).delete()
    with connection.cursor() as cursor:
        cursor.execute(
            "insert into accounts_guesses as old (name, count) values (%s, 1)"
            " on conflict (name) do update set count = old.count + 1 returning count",
            [digest(name)],
        )
        if cursor.fetchall()[0][0] > LIMIT:
            raise TooManyGuessesError(
                f"Too many wrong passwords for this name. Try again in {MINUTES} minutes,"
                " or ask the owner to set a new password."
            )


def forget(name: str) -> None:
    Guesses.objects.filter(name=digest(name)).delete()
