"""The tools that an agent's guarded forks run without asking."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from debugger.access import person_of
from debugger.pages.rendering import done
from runs.actions import allowed_tools, decisions


@require_POST
def allow(request: HttpRequest) -> HttpResponse:
    agent, name = request.POST.get("agent", ""), request.POST.get("tool", "")
    allowed_tools.check_name(agent, name)
    decisions.allow_for_good(agent, name, person_of(request).name)
    return done()


@require_POST
def take_back(request: HttpRequest) -> HttpResponse:
    allowed_tools.take_back(request.POST.get("agent", ""), request.POST.get("tool", ""))
    return done()
