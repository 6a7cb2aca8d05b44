from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.showing import export_file


@require_GET
def download(request: HttpRequest, key: UUID) -> HttpResponse:
    return export_file.of(key, request.GET.get("format", "html"), request.GET.get("family") == "true").download()
