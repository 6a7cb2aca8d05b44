"""The tools that an agent's guarded forks run without asking."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from debugger.pages.rendering import done
from runs.actions import allowed_tools


@require_POST
def take_back(request: HttpRequest) -> HttpResponse:
    allowed_tools.take_back(request.POST.get("agent", ""), request.POST.get("tool", ""))
    return done()
