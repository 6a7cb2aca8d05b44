from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.access import person_of
from debugger.pages.rendering import done, done_in, render
from debugger.pages.repeated_forms import once
from debugger.parameters import checkpoint_number, integer
from debugger.showing import agent_version, forms, run_page, timeline_rows
from debugger.showing import inspector as tabs
from debugger.showing.conversation import message_box
from debugger.showing.conversation.attachments import Attachment
from runs.actions import continuations, run_controls
from runs.experiments import cancellation
from runs.models import Run
from runs.queries import recorded_programs, runs


@require_GET
def page(request: HttpRequest, key: UUID) -> HttpResponse:
    run, at = runs.get(key), request.GET.get("at")
    selected = run.head if at is None else checkpoint_number(at)
    context = {
        **run_page.live_context(run),
        "rows": timeline_rows.rows_after(run, -1, selected),
        "selected": selected,
        "agent_version": agent_version.of(run.agent),
        "inspector": None if selected is None else _inspector(request, run, selected),
        "settings": forms.settings_of(recorded_programs.as_of(run, selected or 0)),
    }
    return render(request, "run/page.html", context)


@require_GET
def inspector(request: HttpRequest, key: UUID) -> HttpResponse:
    context = _inspector(request, runs.get(key), checkpoint_number(request.GET.get("at")))
    return render(request, "inspector/frame.html", {"inspector": context})


def _inspector(request: HttpRequest, run: Run, number: int) -> tabs.Context:
    first = integer(request.GET["message"], 0) if "message" in request.GET else None
    return tabs.context(run, number, request.GET.get("tab", ""), first)


@require_POST
@once
def steer(request: HttpRequest, key: UUID, verb: str) -> HttpResponse:
    if verb not in run_controls.VERBS:
        raise Http404
    return done_in(continuations.steer(runs.get(key), verb, person_of(request).name).id, key)


@require_POST
def toggle_breakpoint(request: HttpRequest, key: UUID) -> HttpResponse:
    run_controls.toggle_breakpoint(runs.get(key), request.POST.get("node", ""))
    return done()


@require_POST
@once
def take_another_turn(request: HttpRequest, key: UUID) -> HttpResponse:
    run, files = runs.get(key), [Attachment(it.name or "", it.read()) for it in request.FILES.getlist("files")]
    given = message_box.read(request.POST, files, run)
    return done_in(continuations.take_another_turn(run, given, person_of(request).name).id, key)


@require_POST
@once
def delete(request: HttpRequest, key: UUID) -> HttpResponse:
    cancellation.delete_run(runs.get(key))
    return HttpResponseClientRedirect(reverse("runs"))
