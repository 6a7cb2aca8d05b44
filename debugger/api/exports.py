from django.http import HttpRequest, HttpResponse
from ninja import Router

from debugger.showing import export_file

router = Router()


@router.get("/runs/{key}/export")
def export_run(request: HttpRequest, key: str, format: str = "json", family: bool = False) -> HttpResponse:
    return export_file.of(key, format, family).download()
