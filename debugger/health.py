"""The health check: 200 unless a request to start a run would be told to try again."""

import threading

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from forkpoint.text import plural

READY = threading.Event()


def healthz(request: HttpRequest) -> HttpResponse:
    """An agent that failed to load does not make it fail: the pages must stay reachable to show why."""
    from runs.queries import agents  # it needs Django to be set up

    try:
        served = agents.offered().filter(offered_by__overlap=agents.live_workers())
        states = list(served.values_list("is_loading", "error"))
    except DatabaseError:
        return _not_yet("The database does not answer.")
    if not READY.is_set() or any(is_loading for is_loading, _ in states):
        return _not_yet("The agents are loading.")
    failed = sum(error is not None for _, error in states)
    remark = f"{plural(failed, 'agent')} of {len(states)} failed to load. The Agents page says why.\n" if failed else ""
    return HttpResponse(f"ok\n{remark}", "text/plain")


def _not_yet(reason: str) -> HttpResponse:
    response = HttpResponse(f"{reason}\n", "text/plain", status=503)
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
