"""What a fork changed, against its parent."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from forkpoint.overrides import override
from forkpoint.store.run_options import ReplayOptions
from forkpoint.values import diff, volatile_fields
from forkpoint.values.comparison import ValueComparer
from runs.families import later_turns, value_words
from runs.families.small_values import LARGEST, SmallValues, TooMuchToReadError
from runs.models import Call, Checkpoint, Run
from runs.queries import prepared, recorded_programs, runs, timeline
from runs.source import changes as source_changes

MOST_EDITS = 5
_PARTS = ("context", "config")
_SMALL = tuple(
    f"case when octet_length({it}) <= {LARGEST} then {it} else to_json('large, ' || left(md5({it}), 8))::text end"
    for it in _PARTS
)
_SETTINGS = f"select id, {', '.join(_SMALL)} from runs_run where id = any(%s)"


@dataclass(frozen=True)
class Changes:
    words: tuple[str, ...]
    paths: frozenset[tuple[str, ...]]  # of its edits to the state


def of(fork: Run, parent: Run, cells: SmallValues) -> Changes:
    replay, number = ReplayOptions.of(fork.replay), fork.forked_at or 0
    rows = [row for run in (parent, fork) for row in timeline.between(run, number, number)]
    edits, paths = _edits(rows[0], rows[1], cells) if rows[1:] else ([fork.edit], [])
    words = (
        *edits,
        *_answer(replay, cells),
        *(override.words(it, value_words.LONGEST) for it in fork.overrides[len(parent.overrides) :]),
        *_settings(fork, parent),
        *_code(fork, parent),
        *of_replay(fork.replay),
        *_holds(fork, parent),
        *_inputs(fork, parent, cells),
    )
    return Changes(tuple(filter(None, words)), frozenset(paths))


def of_replay(stored: dict[str, Any]) -> Iterator[str]:
    """Where it differs from the usual: live models, and guarded tools."""
    replay = ReplayOptions.of({"tools": "guarded", **stored})
    for name, choice in replay.by_tool.items():
        tool = value_words.name_of((name,))
        yield f"{tool} stubbed: {value_words.of_json(choice['stub'])}" if type(choice) is dict else f"{tool}: {choice}"
    if replay.is_strict:
        yield "strict replay"
    else:
        yield from [f"models: {replay.models}"] * (replay.models != "live")
        yield from [f"tools: {replay.tools}"] * (replay.tools != "guarded")
    yield from ["network allowed"] * replay.allow_network


def _edits(old: Checkpoint, new: Checkpoint, cells: SmallValues) -> tuple[list[str], list[tuple[str, ...]]]:
    words, paths = _described(diff.changes(cells.read(old.state), cells.read(new.state)), cells)
    if not words and old.state != new.state:
        words = ["state edited"]
    if not words and old.sends and new.sends and old.next == new.next:
        words, _ = _described(diff.changes(cells.read(old.sends), cells.read(new.sends), ("sends",)), cells)
    if new.kind == "langgraph" and sorted(old.next) != sorted(new.next):
        was, now = (value_words.name_of((", ".join(dict.fromkeys(it.next)) or "the end",)) for it in (old, new))
        words.append(f"routed to {now}, not {was}" if was != now else f"routed to {now} ×{len(new.next)}")
    return words, paths


def _described(found: Iterator[diff.ValueChange], cells: SmallValues) -> tuple[list[str], list[tuple[str, ...]]]:
    words: list[str] = []
    paths: list[tuple[str, ...]] = []
    cells.begin()
    try:
        for change in itertools.islice(found, MOST_EDITS):
            words.append(value_words.of_change(change))
            paths.append(change.path)
        words += ["more edits"] * (next(found, None) is not None)
    except TooMuchToReadError:
        words += [] if words else ["a large value edited"]
    return words, paths


def _inputs(fork: Run, parent: Run, cells: SmallValues) -> list[str]:
    """The first turn in which the fork was asked something else."""
    own, theirs = later_turns.of(fork, parent)
    for mine, other in zip(own, [*theirs, None], strict=False):
        if other is None or other.input != mine.input:
            cells.begin()
            try:
                return [value_words.of_turn(cells.read(mine.input))]
            except TooMuchToReadError:
                return ["later asked something else"]
    return []


def _answer(replay: ReplayOptions, cells: SmallValues) -> Iterator[str]:
    for *_, old, new in replay.prompt.texts[:MOST_EDITS] if replay.prompt else ():
        yield f"prompt: {value_words.of_texts(old, new)}"
    if answer := replay.answer:
        old = Call.objects.filter(pk=answer.call, run=runs.as_id(answer.run)).values_list("result", flat=True).first()
        comparer = ValueComparer(rules=volatile_fields.OF_A_REPLY)
        words, _ = _described(comparer.differences(cells.read(old or "null"), cells.read(answer.result)), cells)
        name = value_words.name_of((answer.name,))
        yield f"result of {name}: {', '.join(words)}" if words else f"given result of {name}"


def _settings(fork: Run, parent: Run) -> Iterator[str]:
    stored = {key: list(map(json.loads, it)) for key, *it in prepared.rows(_SETTINGS, [[parent.id, fork.id]])}
    if len(stored) < 2:  # it has just been deleted
        return
    if turn := recorded_programs.turn_at(parent, fork.forked_at or 0):
        stored[parent.id] = [turn.context, turn.config]
    sides = zip(_PARTS, stored[parent.id], stored[fork.id], strict=True)
    found = dict(it for part, old, new in sides for it in value_words.of_settings((part,), old, new))
    own = [  # a setting can be in both places, and then changes in both
        f"{value_words.name_of(tuple(it for it in path if it != 'configurable'))} {words}"
        for path, words in found.items()
        if path[:2] != ("config", "configurable") or found.get(("context", *path[2:])) != words
    ]
    yield from own[:MOST_EDITS]
    yield from ["more settings"] * (len(own) > MOST_EDITS)


def _code(fork: Run, parent: Run) -> Iterator[str]:
    if fork.recorded_code:
        yield "recorded code"
    elif fork.code and parent.code and not parent.is_from_elsewhere:
        yield from ["changed code"] * (fork.code != parent.code)
    elif source_changes.ran_other_code(parent, fork):
        yield "changed code"


def _holds(fork: Run, parent: Run) -> Iterator[str]:
    def held(run: Run) -> list[str]:
        switches = [name for name in ("code", "plan") if run.approve.get(name)]
        return [*run.approve.get("tools", ()), *run.approve.get("nodes", ()), *switches]

    if added := [name for name in held(fork) if name not in held(parent)]:
        yield f"holds {value_words.name_of((', '.join(added),))}"
