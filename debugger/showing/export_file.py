"""An export as a file: JSON, or one page that holds all that it needs."""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass

from django.http import HttpResponse
from django.template.loader import render_to_string

from debugger import folders
from forkpoint.errors import InvalidError, nearest
from runs.exporting import document

TYPES = {"html": "text/html; charset=utf-8", "json": "application/json"}


@dataclass(frozen=True)
class ExportFile:
    name: str
    text: str
    content_type: str

    def download(self) -> HttpResponse:
        headers = {"Content-Disposition": f'attachment; filename="{self.name}"'}
        return HttpResponse(self.text, content_type=self.content_type, headers=headers)


def of(key: object, format: str, whole_family: bool) -> ExportFile:
    if format not in TYPES:
        raise InvalidError(f"{format!r} is not a format. {nearest(format, TYPES)}")
    exported = document.of(key, whole_family)
    name = f"forkpoint-{'family' if whole_family else 'run'}-{exported['run'][:8]}.{format}"
    text = document.as_json(exported)
    return ExportFile(name, _page(text) if format == "html" else text, TYPES[format])


def _page(data: str) -> str:
    style, script = _read("css/base.css", "css/export.css"), _read("js/export-values.js", "js/export.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)};"
        " base-uri 'none'; form-action 'none'"
    )
    context = {"policy": policy, "style": style, "script": script, "data": data.replace("<", "\\u003c")}
    return render_to_string("export/page.html", context)


def _read(*names: str) -> str:
    return "".join((folders.STATIC / name).read_text("utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
