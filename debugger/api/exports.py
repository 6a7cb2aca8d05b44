from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Router

from debugger.api.responses import Download, refuses
from debugger.showing import export_file
from runs.exporting.shapes import Export

router = Router()
_FILE = Download(
    "The file, for the format json, html or forkpoint.",
    {"application/json": Export, "text/html": str, "text/plain": str},
)


@router.get("/runs/{key}/export")
@refuses(409, 413)
def export_run(
    request: HttpRequest, key: str, format: str = "json", family: bool = False
) -> Annotated[HttpResponse, _FILE]:
    return export_file.of(key, format, family).download()
