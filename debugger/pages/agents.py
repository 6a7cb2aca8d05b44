from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.access import person_of
from debugger.pages.rendering import done, render
from debugger.pages.repeated_forms import once
from debugger.showing import agent_page, start_form
from forkpoint.errors import InvalidError
from runs import notify
from runs.actions import new_runs, saved_inputs
from runs.models import SavedInput
from runs.queries import agents
from runs.queries import saved_inputs as saved_queries


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    if name := request.GET.get("agent"):
        agents.get(name)
    return render(request, "agents/page.html", agent_page.context(name, request.GET.get("saved", "")))


@require_POST
@once
def start(request: HttpRequest) -> HttpResponse:
    run = new_runs.start(request.POST.get("agent", ""), *start_form.read(request))
    return HttpResponseClientRedirect(reverse("run", args=[run.id]))


@require_POST
@once
def save(request: HttpRequest) -> HttpResponse:
    agent, name = request.POST.get("agent", ""), request.POST.get("name", "")
    return _loaded(saved_inputs.save(agent, name, *start_form.read(request), person_of(request).name))


@require_POST
@once
def replace_saved(request: HttpRequest, key: UUID) -> HttpResponse:
    old = saved_queries.get(key)
    return _loaded(saved_inputs.save_in_place_of(old, *start_form.read(request), person_of(request).name))


@require_POST
@once
def start_saved(request: HttpRequest, key: UUID) -> HttpResponse:
    saved = saved_queries.get(key)
    origin = start_form.Origin.of_saved(saved)
    if misfit := start_form.misfit(agents.runnable(saved.agent), saved):
        raise InvalidError(f"{misfit} Click its name to load it into the form, and change it there.")
    return HttpResponseClientRedirect(
        reverse("run", args=[new_runs.start(saved.agent, origin.input, origin.options).id])
    )


@require_POST
@once
def delete_saved(request: HttpRequest, key: UUID) -> HttpResponse:
    saved_inputs.delete(saved_queries.get(key))
    return done()


@require_POST
def reload(request: HttpRequest) -> HttpResponse:
    notify.reload_agents()
    return done()


def _loaded(saved: SavedInput) -> HttpResponse:
    return HttpResponseClientRedirect(f"{reverse('agents')}?{urlencode({'agent': saved.agent, 'saved': saved.name})}")
