import threading

from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse

READY = threading.Event()


def healthz(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("select 1")
    except DatabaseError:
        return _not_yet("The database does not answer.")
    return HttpResponse("ok\n", "text/plain") if READY.is_set() else _not_yet("The agents are loading.")


def _not_yet(reason: str) -> HttpResponse:
    response = HttpResponse(f"{reason}\n", "text/plain", status=503)
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
