import itertools

from django.http import HttpRequest
from ninja import Query, Router, Schema

from debugger.api import bodies, files, items
from debugger.api.items import Item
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
def compare_runs(request: HttpRequest, sides: Query[Sides]) -> Item:
    comparison = _comparison(sides)
    return {
        "a": _side(comparison.a),
        "b": _side(comparison.b),
        "rows": comparison.size,
        "first_difference": comparison.first_difference,
        "same_output": comparison.has_same_output,
    }


@router.get("/compare/rows")
def list_compared_rows(request: HttpRequest, sides: Query[Sides], page: Query[bodies.Page]) -> Item:
    comparison = _comparison(sides)
    found = [_row(row, comparison) for row in comparison.rows(page.offset, page.limit)]
    return {"items": found, "count": comparison.size}


@router.get("/compare/rows/{number}")
def get_compared_row(request: HttpRequest, number: int, sides: Query[Sides]) -> Item:
    comparison = _comparison(sides)
    row = comparison.row(number)
    changes = comparison.differences(row.a, row.b) if row.a and row.b and row.likeness else ()
    found = list(itertools.islice(changes, MOST_CHANGES + 1))
    return {
        **_row(row, comparison),
        "changes": [_change(change) for change in found[:MOST_CHANGES]],
        "has_more": len(found) > MOST_CHANGES,
        "files": [
            {"path": it.name, "a": it.a and files.version(it.a), "b": it.b and files.version(it.b)}
            for it in comparison.file_differences(row)
        ],
    }


def _comparison(sides: Sides) -> Comparison:
    return Comparison(runs.get(sides.a), runs.get(sides.b))


def _side(run: Run) -> Item:
    inherited = totals.inherited(run)
    return {"run": items.run(run), "own": _totals(totals.own(run)), "inherited": inherited and _totals(inherited)}


def _totals(found: totals.Totals) -> Item:
    plain = ("steps", "model_calls", "tool_calls", "other_calls", "not_live", "seconds")
    return {**{name: getattr(found, name) for name in plain}, "usage": items.usage(found.spent)}


def _row(row: Row, of: Comparison) -> Item:
    return {
        "row": row.number,
        "a": row.a and items.checkpoint(row.a, of.a),
        "b": row.b and items.checkpoint(row.b, of.b),
        "likeness": row.likeness,
    }


def _change(change: ValueChange) -> Item:
    sides = {side: value.json() for side, value in (("a", change.old), ("b", change.new)) if value}
    return {"path": pointers.join(change.path), **sides}
