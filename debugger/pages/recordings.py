from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.http import require_GET
from django_htmx.http import HttpResponseClientRedirect

from debugger.pages.rendering import done, render
from forkpoint.errors import InvalidError, NotFoundError
from runs.models import Recording


@require_GET
def page(request: HttpRequest, key: UUID) -> HttpResponse:
    """Leads to the run that has a recording. A program shows this address before the recording is loaded."""
    recording, is_polling = Recording.objects.select_related("run").filter(pk=key).first(), bool(request.htmx)  # type: ignore[attr-defined]
    if recording is None:
        return done() if is_polling else render(request, "runs/awaited.html", {"address": request.path})
    if is_polling:
        return HttpResponseClientRedirect(request.path)
    if recording.problem:
        raise InvalidError(recording.problem)
    if (run := recording.run) is None or run.is_deleted:
        raise NotFoundError("The run of this recording has been deleted.")
    is_earlier = run.recordings.filter(position__gt=recording.position).exists()
    at = f"?at={min(recording.first, run.head)}" if is_earlier and run.head is not None else ""
    return HttpResponseRedirect(reverse("run", args=[run.id]) + at)
