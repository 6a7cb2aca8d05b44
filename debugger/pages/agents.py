from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.pages.rendering import done, render
from debugger.pages.repeated_forms import once
from debugger.showing import agent_page, forms, hold_form
from runs import notify
from runs.actions import inputs, new_runs
from runs.queries import agents, runs, values


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    if name := request.GET.get("agent"):
        agents.get(name)
    return render(request, "agents/page.html", agent_page.context(name))


@require_POST
@once
def start(request: HttpRequest) -> HttpResponse:
    name, given = request.POST.get("agent", ""), forms.read(request.POST, "input")
    last = runs.last_started(name)
    settings = {
        part: inputs.unmasked(forms.read(request.POST, part), getattr(last, part, None))
        for part in ("context", "config")
    }
    breakpoints = inputs.parse_json(request.POST.get("breakpoints") or "[]", "breakpoints")
    streams = "stream_tokens" in request.POST
    options = new_runs.RunOptions(
        **settings,
        paused="paused" in request.POST,
        sandbox="sandbox" in request.POST,
        stream_tokens=None if streams == agent_page.streams_by_default() else streams,
        breakpoints=breakpoints,
        approve=hold_form.read(request.POST),
        break_when=request.POST.get("break_when"),
    )
    given = {} if given is None else inputs.with_secrets_of(last and values.json_of(last.input), given)
    run = new_runs.start(name, given, options)
    return HttpResponseClientRedirect(reverse("run", args=[run.id]))


@require_POST
def reload(request: HttpRequest) -> HttpResponse:
    notify.reload_agents()
    return done()
