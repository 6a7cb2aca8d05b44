from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from debugger.api import bodies, items
from debugger.api.responses import Download
from debugger.api.shapes import common
from debugger.api.shapes.common import Listed
from debugger.showing import file_previews
from forkpoint.store.files import FILE, FileState
from runs.queries import files, runs

router = Router()
_TYPES = ("application/octet-stream", "image/png", "image/jpeg", "image/gif", "image/webp")
_BYTES = Download("The file's bytes.", dict.fromkeys(_TYPES))


@router.get("/runs/{key}/checkpoints/{number}/files")
def list_files(request: HttpRequest, key: str, number: int, page: Query[bodies.Page]) -> Listed[common.File]:
    return items.listed(files.RunFiles(runs.get(key)).listed(number), page, _file)


@router.get("/runs/{key}/checkpoints/{number}/file")
def get_file(
    request: HttpRequest, key: str, number: int, path: str, original: bool = False
) -> Annotated[HttpResponse, _BYTES]:
    file = files.RunFiles(runs.get(key)).named(path, number)
    return file_previews.download(file.name, files.stored_content(file, original))


def version(state: FileState | None) -> common.FileVersion:
    return {
        "size": state.size if state and state.kind == FILE else None,
        "not_stored": (state.missing or None) if state else None,
        "has_secrets": bool(state and state.encoding),
    }


def _file(file: files.File) -> common.File:
    return {
        "path": file.name,
        "kind": file.kind,
        "change": file.change,
        "changed_at": file.changed_at,
        **version(file.state),
    }
