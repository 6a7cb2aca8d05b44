import itertools

from django.http import HttpRequest
from ninja import Query, Router, Schema

from debugger.api import bodies, files, items
from debugger.api.responses import refuses
from debugger.api.shapes import comparisons as shapes
from debugger.api.shapes.common import Listed
from forkpoint import pointers
from forkpoint.values.diff import ValueChange
from runs.comparing import totals
from runs.comparing.comparison import Comparison, Row
from runs.models import Run
from runs.queries import runs

MOST_CHANGES = 1000

router = Router()


class Sides(Schema):
    a: str
    b: str


@router.get("/compare")
@refuses(404)
def compare_runs(request: HttpRequest, sides: Query[Sides]) -> shapes.Comparison:
    comparison = _comparison(sides)
    return {
        "a": _side(comparison.a),
        "b": _side(comparison.b),
        "rows": comparison.size,
        "first_difference": comparison.first_difference,
        "same_output": comparison.has_same_output,
    }


@router.get("/compare/rows")
@refuses(404)
def list_compared_rows(
    request: HttpRequest, sides: Query[Sides], page: Query[bodies.Page]
) -> Listed[shapes.RowSummary]:
    comparison = _comparison(sides)
    found = [_row(row, comparison) for row in comparison.rows(page.offset, page.limit)]
    return {"items": found, "count": comparison.size}


@router.get("/compare/rows/{number}")
def get_compared_row(request: HttpRequest, number: int, sides: Query[Sides]) -> shapes.Row:
    comparison = _comparison(sides)
    row = comparison.row(number)
    changes = comparison.differences(row.a, row.b) if row.a and row.b and row.likeness else ()
    found = list(itertools.islice(changes, MOST_CHANGES + 1))
    return {
        **_row(row, comparison),
        "changes": [_change(change) for change in found[:MOST_CHANGES]],
        "has_more": len(found) > MOST_CHANGES,
        "files": [
            {"path": it.name, "a": files.version(it.a) if it.a else None, "b": files.version(it.b) if it.b else None}
            for it in comparison.file_differences(row)
        ],
    }


def _comparison(sides: Sides) -> Comparison:
    return Comparison(runs.get(sides.a), runs.get(sides.b))


def _side(run: Run) -> shapes.ComparedRun:
    inherited = totals.inherited(run)
    return {
        "run": items.run(run),
        "own": _totals(totals.own(run)),
        "inherited": _totals(inherited) if inherited else None,
    }


def _totals(found: totals.Totals) -> shapes.Totals:
    return {
        "steps": found.steps,
        "model_calls": found.model_calls,
        "tool_calls": found.tool_calls,
        "other_calls": found.other_calls,
        "not_live": found.not_live,
        "seconds": found.seconds,
        "usage": items.usage(found.spent),
    }


def _row(row: Row, of: Comparison) -> shapes.RowSummary:
    return {
        "row": row.number,
        "a": items.checkpoint(row.a, of.a) if row.a else None,
        "b": items.checkpoint(row.b, of.b) if row.b else None,
        "likeness": row.likeness,
    }


def _change(change: ValueChange) -> shapes.Difference:
    found: shapes.Difference = {"path": pointers.join(change.path)}
    if change.old:
        found["a"] = change.old.json()
    if change.new:
        found["b"] = change.new.json()
    return found
