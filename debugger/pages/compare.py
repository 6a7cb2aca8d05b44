from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.parameters import integer
from debugger.showing import compare_page
from forkpoint.errors import InvalidError
from runs.comparing.comparison import Comparison
from runs.queries import runs


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    if not (request.GET.get("a") and request.GET.get("b")):
        template = "compare/choices.html" if "HX-Request" in request.headers else "compare/choose.html"
        return render(request, template, compare_page.choices(request.GET))
    comparison, view = _comparison(request), request.GET.get("view", "")
    if view == compare_page.CONVERSATIONS:
        shown = compare_page.conversations(comparison, request.GET)
    elif view:
        raise InvalidError(f"There is no view {view!r:.60}. Leave it out, or use view={compare_page.CONVERSATIONS}.")
    else:
        shown = compare_page.steps(comparison, _row(request) if "row" in request.GET else None)
    return render(request, "compare/page.html", {**compare_page.heading(comparison), **shown, "view": view})


@require_GET
def rows(request: HttpRequest) -> HttpResponse:
    comparison = _comparison(request)
    context = {"comparison": comparison, "rows": compare_page.part(comparison, _row(request))}
    return render(request, "compare/rows.html", {**context, "first_difference": _first(request)})


@require_GET
def detail(request: HttpRequest) -> HttpResponse:
    return render(request, "compare/detail.html", compare_page.detail(_comparison(request), _row(request)))


def _comparison(request: HttpRequest) -> Comparison:
    """The parts of a page are asked for as of the heads that it was painted with, so that its rows stay put."""
    sides = [runs.get(request.GET.get(side)) for side in "ab"]
    for side, run in zip("ab", sides, strict=True):
        run.head = run.head and min(run.head, integer(request.GET.get(f"{side}_head"), run.head))
    return Comparison(*sides)


def _row(request: HttpRequest) -> int:
    if (number := integer(request.GET.get("row"), -1)) < 0:
        raise InvalidError(f"{request.GET.get('row')!r} is not the number of a row.")
    return number


def _first(request: HttpRequest) -> int:
    return integer(request.GET.get("first_difference"), -1)
