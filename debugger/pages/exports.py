from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.showing import export_file
from runs.actions import selections


@require_GET
def download(request: HttpRequest, key: UUID) -> HttpResponse:
    return export_file.of(key, request.GET.get("format", "html"), request.GET.get("family") == "true").download()


@require_GET
def download_several(request: HttpRequest) -> HttpResponse:
    keys, format = selections.checked(request.GET.getlist("run")), request.GET.get("format", "html")
    return export_file.archive(keys, format) if keys[1:] else export_file.of(keys[0], format, False).download()
