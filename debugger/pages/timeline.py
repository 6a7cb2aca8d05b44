from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.parameters import checkpoint_number
from debugger.showing import timeline_rows, waterfall_page
from runs.queries import runs


@require_GET
def rows(request: HttpRequest, key: UUID) -> HttpResponse:
    run, first = runs.get(key), checkpoint_number(request.GET.get("first"))
    return render(
        request,
        "run/rows.html",
        {"run": run, "rows": timeline_rows.rows_between(run, first, first + timeline_rows.CHUNK - 1)},
    )


@require_GET
def waterfall(request: HttpRequest, key: UUID) -> HttpResponse:
    context = waterfall_page.context(runs.get(key), checkpoint_number(request.GET.get("from", "0")))
    return render(
        request, "waterfall/chart.html" if "HX-Request" in request.headers else "waterfall/page.html", context
    )
