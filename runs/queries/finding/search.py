"""A CEL expression or a plain text, over all the checkpoints of a run."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from uuid import UUID

from django.contrib.postgres.aggregates import StringAgg

from forkpoint.errors import InvalidError, nearest
from forkpoint.expressions import named_parts
from forkpoint.expressions.expression import AT_A_CHECKPOINT, Expression, ExpressionResult, turn
from forkpoint.expressions.source import NeededParts
from forkpoint.text import plural, printable
from forkpoint.values.cells import Cells
from forkpoint.values.occurrences import OccurrenceFinder, Occurrences
from runs.models import Call, Checkpoint, Log, Run
from runs.queries import case_folding, timeline, values
from runs.queries.finding import notes

SECONDS = 20
LONGEST_TEXT = 500
CHUNK = 200
_COLUMNS = ("run", "number", "namespace", "scope", "enclosing", "ran", "next", "state", "before")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Match:
    row: Checkpoint
    turns: bool = True  # the expression was not true just before
    found_in: Sequence[str] = ()


@dataclass(frozen=True)
class SearchResults:
    matches: list[Match]
    warnings: list[str] = field(default_factory=list)


def where(run: Run, text: str) -> SearchResults:
    """An expression that gives neither true nor false anywhere, for a wrong type, is refused."""
    deadline, verdicts = time.monotonic() + SECONDS, list[ExpressionResult]()
    with turn(), Expression(text, AT_A_CHECKPOINT) as expression:
        rows = list(timeline.checkpoints(run).only(*_COLUMNS))
        for chunk, cells in _chunks(rows):
            cases = [{"state": values.read(row.state, cells), "ran": row.ran, "next": row.next} for row in chunk]
            verdicts += expression.test_all(cases, deadline)
    matches = [
        Match(row, not before.is_true)
        for row, now, before in _with_earlier(rows, verdicts, ExpressionResult())
        if now.is_true
    ]
    return SearchResults(matches, _warnings(rows, verdicts, expression.need))


def containing(run: Run, text: str) -> SearchResults:
    """The steps that brought the text: into the state, or in their name, calls, logs or note."""
    if not 0 < len(text) <= LONGEST_TEXT or printable(text) != text:
        raise InvalidError(f"The text to find has 1 to {LONGEST_TEXT} characters.")
    deadline, finder = time.monotonic() + SECONDS, OccurrenceFinder(text, values.reader())
    rows = list(timeline.checkpoints(run).only(*_COLUMNS, "step", "recorded_by", "gist"))
    steps = {(row.recorded_by, row.step): row.number for row in rows if row.step}
    steps |= {(step.run, step.key): step.checkpoint.number for step in timeline.open_steps(run)}
    states = _occurrences(finder, [row.state for row in rows], deadline)
    named = ((row.number, " ".join([*(row.ran or ["input"]), row.gist])) for row in rows)
    places = {
        "state": {row.number for row, now, before in _with_earlier(rows, states, Occurrences()) if now.adds_to(before)},
        **_in_calls(finder, steps, deadline),
        "logs": _in_logs(text, steps),
        "step": {number for number, words in named if finder.in_text(words).holders},
        "note": {number for number, note in notes.of(run).items() if finder.in_text(note.text).holders},
    }
    found = ((row, [place for place, numbers in places.items() if row.number in numbers]) for row in rows)
    return SearchResults([Match(row, found_in=found_in) for row, found_in in found if found_in])


def _chunks(items: Sequence[_T]) -> Iterator[tuple[Sequence[_T], Cells]]:
    """Each has a reader of its own, so that a long run is never in memory all at once."""
    return ((items[start : start + CHUNK], values.reader()) for start in range(0, len(items), CHUNK))


def _with_earlier(rows: list[Checkpoint], results: list[_T], first: _T) -> Iterator[tuple[Checkpoint, _T, _T]]:
    """Adds the result at the last checkpoint of the same scope or, for a scope's first, of the one around it."""
    latest: dict[str, _T] = {}
    for row, result in zip(rows, results, strict=True):
        scopes = [*row.enclosing, row.namespace] if row.before else row.enclosing
        yield row, result, next((latest[name] for name in reversed(scopes) if name in latest), first)
        latest[row.namespace] = result


def _warnings(rows: list[Checkpoint], verdicts: list[ExpressionResult], need: NeededParts) -> list[str]:
    failed = [(row, verdict.error) for row, verdict in zip(rows, verdicts, strict=True) if verdict.error]
    missing = Counter(verdict.missing for verdict in verdicts if verdict.missing is not None)
    if failed and len(failed) + missing.total() == len(rows):
        raise InvalidError(f"The expression fails at checkpoint {failed[-1][0].number}: {failed[-1][1]}.")
    warnings = [
        f"It fails at {plural(len(failed), 'checkpoint')}, first at {row.number}: {why}." for row, why in failed[:1]
    ]
    # The library gives up a loop at the first item that lacks a key, even if a later item would match.
    if in_items := [key for key in missing if key.isidentifier() and not need.names(key)]:
        key, count = in_items[0], plural(missing[in_items[0]], "checkpoint")
        warnings.append(f"At {count} an item has no {key!r}, so they cannot match. Try has(item.{key}) && … first.")
    elif missing and not any(verdict.is_true for verdict in verdicts):
        warnings.append(printable(_lack(rows, missing, need)))
    return warnings


def _lack(rows: list[Checkpoint], missing: Counter[str], need: NeededParts) -> str:
    key = list(missing)[-1]  # the keys on the way to it went missing first
    if missing.total() < len(rows):
        return f"At {plural(missing[key], 'checkpoint')} of {len(rows):,} there is no {key!r}."
    known = [name for name in _keys_near(rows, need.keys.get("state", NeededParts())) if name != key]
    return f"No checkpoint has {key!r}. {nearest(key, known) if known and key[:1] != '[' else ''}".strip()


def _keys_near(rows: list[Checkpoint], need: NeededParts) -> list[str]:
    """The keys beside those that the expression names, at the end of each kind of scope."""
    ends = list({tuple(row.scope): row for row in rows}.values())[:20]
    return [key for row in ends for key in named_parts.keys_beside(values.read(row.state), need)]


def _occurrences(finder: OccurrenceFinder, stored: Sequence[str], deadline: float) -> list[Occurrences]:
    found: list[Occurrences] = []
    for chunk, finder.cells in _chunks(stored):
        if time.monotonic() > deadline:
            raise InvalidError(f"The search was stopped after {SECONDS} s. Search one key with an expression instead.")
        parsed = [json.loads(text) for text in chunk]
        finder.cells.load_all(parsed)
        found += map(finder.in_cell, parsed)
    return found


def _in_calls(finder: OccurrenceFinder, steps: dict[tuple[UUID, str], int], deadline: float) -> dict[str, set[int]]:
    made = Call.objects.filter(run__in={run for run, _ in steps}).order_by("id")
    columns = ("run", "step", "node", "kind", "name", "error", "request", "result")
    calls = [call for call in made.only(*columns) if (call.run_id, call.step) in steps]
    requests = _occurrences(finder, [call.request for call in calls], deadline)
    results = _occurrences(finder, [call.result or '""' for call in calls], deadline)
    found, prompts = {"calls": set[int](), "prompt": set[int]()}, dict[str, Occurrences]()
    for call, request, result in zip(calls, requests, results, strict=True):
        number, is_model = steps[call.run_id, call.step], call.kind == "model"
        if result.holders or finder.in_text(f"{call.name} {call.error}").holders or (request.holders and not is_model):
            found["calls"].add(number)
        if is_model:  # a prompt repeats the conversation, which is news only once
            if request.adds_to(prompts.get(call.node, Occurrences())):
                found["prompt"].add(number)
            prompts[call.node] = request
    return found


def _in_logs(text: str, steps: dict[tuple[UUID, str], int]) -> set[int]:
    """Output is stored as it comes, so a word may be in two rows."""
    logs = Log.objects.filter(run__in={run for run, _ in steps}).values("run", "step", "node")
    found = logs.annotate(whole=StringAgg("text", "", order_by="id")).filter(case_folding.contains("whole", text))
    return {steps[key] for key in found.values_list("run", "step") if key in steps}
