from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from debugger.api import bodies, items
from debugger.api.items import Item
from debugger.showing import file_previews
from forkpoint.store.files import FILE, FileState
from runs.queries import files, runs

router = Router()


@router.get("/runs/{key}/checkpoints/{number}/files")
def list_files(request: HttpRequest, key: str, number: int, page: Query[bodies.Page]) -> Item:
    return items.listed(files.RunFiles(runs.get(key)).listed(number), page, _file)


@router.get("/runs/{key}/checkpoints/{number}/file")
def get_file(request: HttpRequest, key: str, number: int, path: str, original: bool = False) -> HttpResponse:
    file = files.RunFiles(runs.get(key)).named(path, number)
    return file_previews.download(file.name, files.stored_content(file, original))


def version(state: FileState | None) -> Item:
    return {
        "size": state.size if state and state.kind == FILE else None,
        "not_stored": (state and state.missing) or None,
        "has_secrets": bool(state and state.encoding),
    }


def _file(file: files.File) -> Item:
    about = {"path": file.name, "kind": file.kind, "change": file.change, "changed_at": file.changed_at}
    return {**about, **version(file.state)}
