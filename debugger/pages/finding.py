"""Search, blame, names and notes, on a run's page."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_GET, require_POST

from debugger import access
from debugger.pages.rendering import done, render
from debugger.parameters import checkpoint_number, integer
from debugger.showing.value_tree import Budget, Node
from forkpoint import pointers
from forkpoint.expressions.source import ExpressionError
from runs.actions import names_and_notes, run_controls
from runs.queries import runs
from runs.queries.finding import blame, search
from runs.queries.finding.history import History

CHANGES_AT_ONCE = 20


@require_GET
def find(request: HttpRequest, key: UUID) -> HttpResponse:
    run, query = runs.get(key), request.GET
    try:
        found = search.where(run, query["where"]) if "where" in query else search.containing(run, query.get("text", ""))
    except ExpressionError as error:
        return JsonResponse({"detail": str(error), "offset": error.offset}, status=error.status)
    matches = [[match.row.number, match.turns, match.found_in] for match in found.matches]
    return JsonResponse({"matches": matches, "warnings": found.warnings})


@require_GET
def changes(request: HttpRequest, key: UUID) -> HttpResponse:
    history, budget, path = History(runs.get(key)), Budget(), request.GET.get("path", "")
    number, start = checkpoint_number(request.GET.get("at")), max(0, integer(request.GET.get("start"), 0))
    found, stop = history.of(number, path), start + CHANGES_AT_ONCE
    context = {
        "run": history.run,
        "number": number,
        "path": path,
        "label": ".".join(pointers.split(path)),
        "entries": [
            (blame.of(history, change), change.value and Node(change.value, depth=1, budget=budget))
            for change in found[start:stop]
        ],
        "stop": stop,
        "left": max(0, len(found) - stop),
    }
    return render(request, "finding/changes.html" if start else "finding/blame.html", context)


@require_POST
def break_when(request: HttpRequest, key: UUID) -> HttpResponse:
    run_controls.set_breakpoints(runs.get(key), break_when=request.POST.get("break_when", ""))
    return done()


@require_POST
def rename(request: HttpRequest, key: UUID) -> HttpResponse:
    names_and_notes.rename(runs.get(key), request.POST.get("name", ""))
    return done()


@require_POST
def write_note(request: HttpRequest, key: UUID) -> HttpResponse:
    number, who = checkpoint_number(request.POST.get("at")), access.person_of(request).name
    names_and_notes.write_note(runs.get(key), number, request.POST.get("text", ""), who)
    return done()
