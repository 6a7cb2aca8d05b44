from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_http_methods

from debugger.pages.rendering import render
from debugger.showing import run_list
from runs.actions import selections


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    context = {**run_list.context(request.GET), "query": request.GET.urlencode()}
    if request.htmx and not request.htmx.history_restore_request:  # type: ignore[attr-defined]
        return render(request, "runs/results.html", context)
    limits = {"largest_upload": settings.DATA_UPLOAD_MAX_MEMORY_SIZE, "most_selected": selections.MOST}
    return render(request, "runs/page.html", {**context, **run_list.form_context(request.GET), **limits})


@require_http_methods(["GET", "POST"])
def delete(request: HttpRequest) -> HttpResponse:
    """A GET asks for confirmation."""
    if request.method == "GET":
        return render(request, "runs/deleting.html", run_list.deletion(selections.plan(request.GET.getlist("run"))))
    return render(request, "runs/deleted.html", run_list.deletion(selections.delete(request.POST.getlist("run"))))
