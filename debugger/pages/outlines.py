from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.outlines import run_outline
from debugger.outlines.outline import Outline, short_id
from runs.queries import runs


@require_GET
def download(request: HttpRequest, key: UUID) -> HttpResponse:
    run_outline.write(outline := Outline(), run := runs.get(key))
    headers = {"Content-Disposition": f'attachment; filename="{short_id(run)}.md"'}
    return HttpResponse(outline.text, content_type="text/markdown; charset=utf-8", headers=headers)
