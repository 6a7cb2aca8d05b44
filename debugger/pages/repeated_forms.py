"""Carries out a page's form once, however often and to whichever web process it is sent.

Each load of a page has a random key, which its forms send as the field `once`. The same fields with the same key are
a repeat. To do the same thing again on purpose takes a new load, or a field that differs, such as the turn.

The first request claims a row, and no lock or transaction is held while it works: a fork waits for another process.
"""

from __future__ import annotations

import contextlib
import functools
import json
import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Concatenate, ParamSpec

from django.conf import settings
from django.db import Error, connection
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from debugger.access import person_of
from forkpoint.errors import ForkpointError, WrongMomentError
from forkpoint.store.postgres import outages
from runs.actions import forks
from runs.models import Submission

P = ParamSpec("P")

FIELD = "once"
SHORTEST_KEY = 32
LONGEST_WORK = timedelta(seconds=forks.PATIENCE + 30)
LONGEST_WAIT = 30  # seconds, of a repeat for the first request
_REDIRECTS = ("Location", "HX-Redirect")
_UNDER_WAY = "This was sent already, and is still being carried out. Try again in a moment to see how it went."
_IN_DOUBT = (
    "This was sent already, and Forkpoint failed while carrying it out, so it may have happened."
    " Look in another tab first. If it did not happen, send it again."
)


def once(
    view: Callable[Concatenate[HttpRequest, P], HttpResponse],
) -> Callable[Concatenate[HttpRequest, P], HttpResponse]:
    """For a view that answers with a redirect or with nothing, and refuses by raising a ForkpointError."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        if not request.POST.get(FIELD):  # not from a page
            return view(request, *args, **kwargs)
        key = _digest(request, "key")
        if earlier := _claim_or_wait(key):
            return earlier
        own = Submission.objects.filter(key=key)
        try:
            response = view(request, *args, **kwargs)
        except BaseException as error:
            with contextlib.suppress(Error):
                if isinstance(error, ForkpointError) or outages.is_lock_timeout(error):  # so nothing was done
                    own.delete()
                else:
                    own.update(due_at=Now())
            raise
        headers = {name: response[name] for name in _REDIRECTS if name in response}
        with contextlib.suppress(Error):  # it has happened, and the person must hear that
            own.update(outcome={"status": response.status_code, "headers": headers})
            Submission.objects.filter(due_at__lt=Now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
        return response

    return guarded


def secret_of(request: HttpRequest) -> str:
    """Random text that a repeat of the request gets too. The database cannot give it, since it lacks the page's key."""
    return _digest(request, "secret") if len(request.POST.get(FIELD, "")) >= SHORTEST_KEY else secrets.token_hex(32)


def _digest(request: HttpRequest, purpose: str) -> str:
    fields = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    sent = json.dumps([person_of(request).name, request.path, fields])
    return salted_hmac(f"submission {purpose}", sent, algorithm="sha256").hexdigest()


def _claim_or_wait(key: str) -> HttpResponse | None:
    """The response to the first request, or None if this one is now the first."""
    started, row = time.monotonic(), Submission.objects.filter(key=key)
    while not Submission.objects.get_or_create(key=key, defaults={"due_at": Now() + LONGEST_WORK})[1]:
        if outcome := row.values_list("outcome", flat=True).first():
            return HttpResponse(status=outcome["status"], headers=outcome["headers"])
        if row.filter(due_at__lte=Now()).delete()[0]:
            raise WrongMomentError(_IN_DOUBT)
        if (waited := time.monotonic() - started) > LONGEST_WAIT:
            raise WrongMomentError(_UNDER_WAY)
        connection.close()  # back to the pool, where the first request may need it
        time.sleep(min(0.02 + waited / 10, 0.5))
    return None
