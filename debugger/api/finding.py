"""Search, blame, names and notes."""

from typing import cast

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import StrictStr

from debugger import access
from debugger.api import bodies, items
from debugger.api.shapes import common
from debugger.api.shapes import finding as shapes
from debugger.api.shapes.common import Listed
from forkpoint.errors import InvalidError
from runs.actions import names_and_notes
from runs.models import Note, Run
from runs.queries import runs
from runs.queries.finding import blame, notes, search
from runs.queries.finding.history import History

router = Router()


class Search(bodies.Page):
    where: str | None = None
    text: str | None = None


class Place(bodies.Page):
    path: str


class Name(bodies.Body):
    name: StrictStr


class Text(bodies.Body):
    text: StrictStr


def searched(run: Run, asked: Search) -> shapes.CheckpointList:
    if asked.where is not None and asked.text is not None:
        raise InvalidError("Give where or text, not both.")
    found = search.containing(run, asked.text or "") if asked.where is None else search.where(run, asked.where)

    def item(match: search.Match) -> shapes.ListedCheckpoint:
        row = cast(shapes.ListedCheckpoint, items.checkpoint(match.row, run))
        if asked.where is None:
            return {**row, "found_in": list(match.found_in)}
        return {**row, "turns_true": match.turns}

    return {**items.listed(found.matches, asked, item), "warnings": found.warnings}


@router.get("/runs/{key}/checkpoints/{number}/changes")
def list_changes(request: HttpRequest, key: str, number: int, place: Query[Place]) -> Listed[shapes.ValueChange]:
    history = History(runs.get(key))
    changes = [change for change in history.of(number, place.path) if change.value and change.cause != "passed"]
    return items.listed(changes[::-1], place, lambda change: _change(blame.of(history, change)))


@router.put("/runs/{key}/name")
def name_run(request: HttpRequest, key: str, body: Name) -> common.Run:
    return items.run(names_and_notes.rename(runs.get(key), body.name))


@router.get("/runs/{key}/notes")
def list_notes(request: HttpRequest, key: str, page: Query[bodies.Page]) -> Listed[shapes.Note]:
    run = runs.get(key)
    return items.listed(list(notes.of(run).values()), page, lambda note: _note(note, run.id))


@router.put("/runs/{key}/checkpoints/{number}/note")
def write_note(request: HttpRequest, key: str, number: int, body: Text) -> shapes.Note:
    note = names_and_notes.write_note(runs.get(key), number, body.text, access.person_of(request).name)
    return _note(note, note.run_id)


def _change(found: blame.Blame) -> shapes.ValueChange:
    change, call = found.change, found.call
    return {
        "number": change.row.number,
        "value": change.value and change.value.json(),
        "path": change.path,
        "scope": change.row.scope,
        "cause": change.cause,
        "nodes": found.nodes,
        "call": {"kind": call.kind, "name": call.name, "source": call.source} if call else None,
        "stubs": [{"name": stub.name, "author": stub.who or None} for stub in found.stubs],
        "decisions": [
            {"approval": str(it.id), "decision": cast(str, it.decision), "decided_by": it.decided_by}
            for it in found.decisions
        ],
        "fork": {"run": str(change.fork.id), "author": change.fork.forked_by or None} if change.fork else None,
        "inside": _change(found.inside) if found.inside else None,
    }


def _note(note: Note, run: object) -> shapes.Note:
    return {"checkpoint": note.number, "text": note.text, "author": note.author, "inherited": note.run_id != run}
