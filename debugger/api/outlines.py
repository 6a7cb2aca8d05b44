"""What the commands print: runs as Markdown."""

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from debugger.api import bodies
from debugger.api.responses import refuses
from debugger.api.shapes import finding as shapes
from debugger.outlines import comparison_outline, details, list_outline, run_outline, steps
from debugger.outlines.outline import LONGEST, LONGEST_ASKED, Outline, short_id
from forkpoint.errors import InvalidError
from forkpoint.masking.sealed_text import shown
from runs.queries import run_filters, run_names, runs, timeline

router = Router()


class Size(Schema):
    max_chars: int = Field(LONGEST, ge=LONGEST, le=LONGEST_ASKED)
    flags: str = Field("", max_length=500)

    def outline(self) -> Outline:
        return Outline(self.max_chars, self.flags)


class Place(Schema):
    at: int | None = None
    call: int | None = None
    path: str | None = None


class Part(Place):
    steps: str | None = Field(None, pattern=r"^[0-9]{1,9}-[0-9]{1,9}$")
    offset: int = Field(0, ge=0, le=1 << 31)


@router.get("/run-id")
@refuses(404)
def find_run(request: HttpRequest, name: str) -> shapes.FoundRun:
    run = run_names.find(name)
    return {"id": str(run.id), "parent": str(run.parent_id) if run.parent_id else None}


@router.get("/outlines/runs")
def outline_runs(request: HttpRequest, filters: Query[bodies.RunFilters], size: Query[Size]) -> shapes.Outline:
    found = run_filters.matching(filters.without_paging())
    list_outline.write(outline := size.outline(), found.runs, filters.offset, filters.limit)
    outline.add(f"{found.undecided:,} more may match, but a price of theirs is not known." * bool(found.undecided))
    return {"text": outline.text}


@router.get("/outlines/runs/{key}")
def outline_run(request: HttpRequest, key: str, part: Query[Part], size: Query[Size]) -> shapes.Outline:
    run, outline = runs.get(key), size.outline()
    if sum(it is not None for it in (part.at, part.call, part.steps)) > 1 or (part.steps and part.path is not None):
        raise InvalidError("Give one of at, call and steps. A path goes with at or with call.")
    if part.path is not None:
        details.value(outline, run, run.head if part.at is None else part.at, part.call, part.path, part.offset)
    elif part.call is not None:
        details.call(outline, run, part.call)
    elif part.at is not None:
        details.checkpoint(outline, run, part.at)
    elif part.steps:
        first, last = sorted(map(int, part.steps.split("-")))
        outline.add(f"# Steps of run {short_id(run)}")
        steps.unfolded(outline, run, timeline.checkpoint(run, first).number, min(last, run.head or 0))
    else:
        run_outline.write(outline, run)
    return {"text": outline.text}


@router.get("/outlines/compare")
@refuses(404)
def outline_comparison(request: HttpRequest, a: str, b: str, size: Query[Size]) -> shapes.Outline:
    comparison_outline.write(outline := size.outline(), runs.get(a), runs.get(b))
    return {"text": outline.text}


@router.get("/runs/{key}/value")
def get_value(request: HttpRequest, key: str, place: Query[Place]) -> shapes.Value:
    run = runs.get(key)
    return {
        "value": shown(
            details.located(run, run.head if place.at is None else place.at, place.call, place.path or "").json()
        )
    }
