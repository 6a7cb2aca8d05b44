"""The settings that come from the database, so that what one web process signs is good at every other."""

from __future__ import annotations

import hashlib
import secrets

from django.conf import settings

from debugger.accounts.models import Secret


def adopt(token: str) -> None:
    """Call it before anything that signs is imported."""
    settings.TOKEN = token
    settings.SECRET_KEY = agreed("signing key", secrets.token_urlsafe(48))
    # Cookies are shared by all the ports of a host, so each database has names of its own.
    settings.SESSION_COOKIE_NAME = f"forkpoint_{digest(settings.SECRET_KEY)[:8]}"
    settings.CSRF_COOKIE_NAME = f"{settings.SESSION_COOKIE_NAME}_csrf"


def agreed(name: str, offer: str) -> str:
    """The first offer that any process made."""
    return Secret.objects.get_or_create(name=name, defaults={"value": offer})[0].value


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
