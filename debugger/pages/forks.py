from __future__ import annotations

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.pages.rendering import render
from debugger.showing import drafts, forms, run_page
from runs.actions import forking, inputs
from runs.models import Run
from runs.queries import runs, timeline

MOST_CALLS_SHOWN = 12


@require_POST
def preview(request: HttpRequest, key: UUID) -> HttpResponse:
    run, number = runs.get(key), run_page.checkpoint_number(request.POST.get("at"))
    answer = forking.preview(run, number, _changes(request, run))
    again = timeline.tool_calls_after(run, timeline.checkpoint(run, number)).exclude(pk__in=answer["journal"])
    for pattern in answer["settled"]:
        again = again.exclude(task__regex=pattern)
    context = {
        **answer,
        "changes": [drafts.shown(change) for change in answer["changes"]],
        "calls": again[:MOST_CALLS_SHOWN],
        "more_calls": max(0, again.count() - MOST_CALLS_SHOWN),
        "reroute": "reroute" in request.POST,
    }
    return render(request, "run/preview.html", context)


@require_POST
def start(request: HttpRequest, key: UUID) -> HttpResponse:
    run, number = runs.get(key), run_page.checkpoint_number(request.POST.get("at"))
    fork = forking.fork(run, number, _changes(request, run), "paused" in request.POST)
    return HttpResponseClientRedirect(reverse("run", args=[fork.id]))


def _changes(request: HttpRequest, run: Run) -> forking.Changes:
    settings = {
        part: inputs.unmasked(forms.read(request.POST, part), getattr(run, part)) for part in ("context", "config")
    }
    return forking.Changes(
        drafts.as_patch(request.POST.get("edits", "")), "reroute" in request.POST, **settings, inherits=False
    )
