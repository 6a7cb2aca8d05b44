"""An export as a file: JSON, one page that holds all that it needs, or a file that can be loaded and replayed."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from dataclasses import dataclass
from uuid import UUID

from django.http import HttpResponse
from django.template.loader import render_to_string

from debugger import folders
from forkpoint.errors import ForkpointError, InvalidError, nearest
from runs.exporting import document
from runs.queries import runs
from runs.run_files import saving

TYPES = {"html": "text/html; charset=utf-8", "json": "application/json", "forkpoint": "text/plain; charset=utf-8"}


@dataclass(frozen=True)
class ExportFile:
    name: str
    text: str
    content_type: str

    def download(self) -> HttpResponse:
        headers = {"Content-Disposition": f'attachment; filename="{self.name}"'}
        return HttpResponse(self.text, content_type=self.content_type, headers=headers)


def of(key: object, format: str, whole_family: bool) -> ExportFile:
    _check(format)
    if format == "forkpoint":
        run = runs.get(key)
        data = saving.as_bytes(run, saving.family_of(run) if whole_family else ())
        return ExportFile(_name(run.id, format, whole_family), data.decode(), TYPES[format])
    exported = document.of(key, whole_family)
    text = document.as_json(exported)
    return ExportFile(
        _name(exported["run"], format, whole_family), _page(text) if format == "html" else text, TYPES[format]
    )


def archive(keys: list[UUID], format: str) -> HttpResponse:
    """A zip with the file of each run. If one cannot be exported, the error names it."""
    _check(format)
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as files:
        for key in keys:
            try:
                files.writestr(f"forkpoint-run-{key}.{format}", of(key, format, whole_family=False).text)
            except ForkpointError as error:
                raise InvalidError(f"Nothing was exported, because run {key} cannot be. {error}") from error
    headers = {"Content-Disposition": 'attachment; filename="forkpoint-runs.zip"'}
    return HttpResponse(data.getvalue(), content_type="application/zip", headers=headers)


def _check(format: str) -> None:
    if format not in TYPES:
        raise InvalidError(f"{format!r} is not a format. {nearest(format, TYPES)}")


def _name(run: object, format: str, whole_family: bool) -> str:
    return f"forkpoint-{'family' if whole_family else 'run'}-{str(run)[:8]}.{format}"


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
