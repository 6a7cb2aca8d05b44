from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.showing import run_list
from runs.queries import runs


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    context = {**run_list.context(request.GET), "query": request.GET.urlencode()}
    if request.htmx and not request.htmx.history_restore_request:  # type: ignore[attr-defined]
        return render(request, "runs/results.html", context)
    has_labels = runs.has_recorded() or any(map(request.GET.get, ("thread", "tag", "metadata")))
    context |= {"agent_names": runs.agent_names(), "statuses": runs.STATUSES, "has_labels": has_labels}
    return render(request, "runs/page.html", {**context, "largest_upload": settings.DATA_UPLOAD_MAX_MEMORY_SIZE})
