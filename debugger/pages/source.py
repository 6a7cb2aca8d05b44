from __future__ import annotations

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.parameters import checkpoint_number
from debugger.showing import source_views
from forkpoint.errors import ForkpointError
from forkpoint.text import printable
from runs.models import Run
from runs.queries import kept_source, runs
from runs.source import changes as source_changes
from runs.source.excerpts import File


@require_GET
def file(request: HttpRequest, key: UUID) -> HttpResponse:
    run, at, name = runs.get(key), _at(request), request.GET.get("file", "")
    kept = kept_source.read(kept_source.span_of_step(run, at).files)
    lines = source_views.lines_of(name, File(name, kept_source.text_of(kept, name)).lines)
    return render(request, "source/file.html", {"run": run, "at": at, "name": name, "lines": lines})


@require_GET
def changes(request: HttpRequest, key: UUID) -> HttpResponse:
    run, at = runs.get(key), _at(request)
    other = runs.get(request.GET["b"]) if "b" in request.GET else None
    try:
        found = _changes(run, at, other)
    except ForkpointError as error:
        found = {"problem": printable(str(error))}
    return render(request, "source/changes.html", {"run": run, "other": other, **found})


def _changes(run: Run, at: int | None, other: Run | None) -> dict[str, Any]:
    span = kept_source.span_of_step(run, at) if other else source_changes.span_to_compare(run, at)
    kept = kept_source.read(span.files)
    if other:
        files = source_changes.between(kept, kept_source.read(kept_source.span_of_step(other, None).files))
    else:
        files = source_changes.since(run, kept)
    return {
        "files": [replace(it, name=printable(it.name)) for it in files],
        "kept": source_views.about(kept),
        "first": span.first if len({it.files for it in kept_source.spans(run)}) > 1 else None,
    }


def _at(request: HttpRequest) -> int | None:
    return checkpoint_number(request.GET["at"]) if "at" in request.GET else None
