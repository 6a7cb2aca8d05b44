"""The source that a run has kept. With `at`, it is that of the step that led to this checkpoint."""

from django.http import HttpRequest
from ninja import Router

from debugger.api.responses import refuses
from debugger.api.shapes import source as shapes
from debugger.api.shapes.common import Listed
from forkpoint.errors import NotFoundError
from runs.queries import kept_source, runs, timeline
from runs.source import changes, excerpts, override_edits
from runs.source.edits import suggestions

router = Router()


@router.get("/runs/{key}/source")
def get_source(request: HttpRequest, key: str, at: int | None = None) -> shapes.Source:
    kept = kept_source.read(kept_source.span_of_step(runs.get(key), at).files)
    return {
        "folder": kept.about.folder,
        "commit": kept.about.commit,
        "dirty": kept.about.is_dirty,
        "files": list(kept.files),
        "left_out": [{"path": name, "reason": reason} for name, reason in kept.about.left_out.items()],
    }


@router.get("/runs/{key}/source/file")
def get_source_file(request: HttpRequest, key: str, path: str, at: int | None = None) -> shapes.SourceFile:
    kept = kept_source.read(kept_source.span_of_step(runs.get(key), at).files)
    return {"path": path, "text": kept_source.text_of(kept, path)}


@router.get("/runs/{key}/source/changes")
@refuses(409)
def list_source_changes(request: HttpRequest, key: str, at: int | None = None) -> Listed[shapes.SourceChange]:
    run = runs.get(key)
    found = changes.since(run, kept_source.read(changes.span_to_compare(run, at).files))
    items: list[shapes.SourceChange] = [
        {"path": it.name, "change": it.change, "diff": it.diff or None, "note": it.note or None} for it in found
    ]
    return {"items": items, "count": len(items)}


@router.get("/runs/{key}/source/edits")
def list_source_edits(request: HttpRequest, key: str) -> shapes.SourceEditList:
    run = runs.get(key)
    found = override_edits.for_overrides(run, run.overrides)
    if found.problem:
        raise NotFoundError(found.problem)
    items: list[shapes.SourceEdit] = [
        {"override": it.override, "places": list(map(_place, it.places)), "note": it.note or None} for it in found.items
    ]
    return {"items": items, "count": len(items), "folder": found.folder or None, "patch": found.patch or None}


@router.get("/runs/{key}/checkpoints/{number}/source")
def list_step_source(request: HttpRequest, key: str, number: int) -> Listed[shapes.Excerpt]:
    run = runs.get(key)
    steps = timeline.steps_at(run, timeline.checkpoint(run, number))
    items = []
    for step in steps:
        try:
            items += [_excerpt(it, step) for it in excerpts.of_step(run, step).excerpts]
        except NotFoundError:
            if not items:  # else a fork's own step has source, and only the inherited one has none
                raise
    return {"items": items, "count": len(items)}


def _place(place: suggestions.SuggestedPlace) -> shapes.EditPlace:
    return {
        "path": place.file,
        "line": place.line,
        "text": place.text,
        "diff": place.diff or None,
        "note": place.note or None,
    }


def _excerpt(excerpt: excerpts.Excerpt, step: timeline.Step) -> shapes.Excerpt:
    return {
        "role": excerpt.role,
        "name": excerpt.name,
        "unfinished": step.is_open,
        "path": excerpt.file or None,
        "line": excerpt.first or None,
        "text": "\n".join(excerpt.lines) or None,
        "failures": [{"line": line, "error": error or None} for line, error in excerpt.marks.items()],
        "note": excerpt.note or None,
    }
