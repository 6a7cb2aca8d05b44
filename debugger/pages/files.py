"""One of a run's files: its preview, and its bytes."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.parameters import checkpoint_number
from debugger.showing import file_previews, file_views
from runs.queries import files, runs


@require_GET
def preview(request: HttpRequest, key: UUID) -> HttpResponse:
    listed = file_views.one(runs.get(key), checkpoint_number(request.GET.get("at")), request.GET.get("path", ""))
    return render(request, "files/detail.html", {"listed": listed})


@require_GET
def download(request: HttpRequest, key: UUID) -> HttpResponse:
    file = files.RunFiles(runs.get(key)).named(request.GET.get("path", ""), checkpoint_number(request.GET.get("at")))
    return file_previews.download(file.name, files.stored_content(file, "original" in request.GET))
