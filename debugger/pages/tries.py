"""Editing a model call's prompt: trying it, and forking with it."""

from __future__ import annotations

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.access import person_of
from debugger.pages.rendering import done, render
from debugger.pages.repeated_forms import once
from debugger.parameters import integer
from debugger.showing import try_page
from debugger.showing.prompt_form import PromptEdit, PromptForm
from forkpoint.errors import InvalidError
from runs.actions import forks
from runs.experiments import cancellation, tries
from runs.models import Call, Run
from runs.queries import runs

_ONE_CALL_ONLY = (
    "An edited message is for this one call, and a fork carries only the other changes. Try it, and continue from a"
    " reply. To change the message for good, edit it in the State tab."
)


@require_GET
def page(request: HttpRequest, key: UUID, number: int) -> HttpResponse:
    run = runs.get(key)
    return render(
        request, "tries/page.html", try_page.context(run, tries.model_call(run, number), "all" in request.GET)
    )


@require_POST
def changes(request: HttpRequest, key: UUID, number: int) -> HttpResponse:
    run, _, edit = _read(request, key, number)
    return render(request, "tries/changes.html", try_page.changes(run, edit))


@require_POST
@once
def start(request: HttpRequest, key: UUID, number: int) -> HttpResponse:
    run, call, edit = _read(request, key, number)
    if (size := integer(request.POST.get("n"), -1)) < 0:
        raise InvalidError(f"Give the number of replies, from 1 to {tries.MOST_REPLIES}.")
    tries.start(run, call, _changes(request, edit), edit.texts, size)
    return done()


@require_POST
@once
def fork(request: HttpRequest, key: UUID, number: int) -> HttpResponse:
    run, call, edit = _read(request, key, number)
    if edit.texts:
        raise InvalidError(_ONE_CALL_ONLY)
    made = forks.fork(tries.run_to_fork(run, call), call.checkpoint, _changes(request, edit))
    return HttpResponseClientRedirect(reverse("run", args=[made.id]))


@require_POST
@once
def go_on(request: HttpRequest, key: UUID, number: int) -> HttpResponse:
    made = tries.go_on(tries.get(key), number, forks.ForkChanges(who=person_of(request).name))
    return HttpResponseClientRedirect(reverse("run", args=[made.id]))


@require_POST
@once
def delete(request: HttpRequest, key: UUID) -> HttpResponse:
    cancellation.delete(tries.get(key))
    return done()


def _read(request: HttpRequest, key: UUID, number: int) -> tuple[Run, Call, PromptEdit]:
    run = runs.get(key)
    call = tries.model_call(run, number)
    return run, call, PromptForm(run, call).read(request.POST)


def _changes(request: HttpRequest, edit: PromptEdit) -> forks.ForkChanges:
    code = request.POST.get("code") or None
    return forks.ForkChanges(overrides=edit.overrides, code=code, who=person_of(request).name)
