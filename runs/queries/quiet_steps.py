"""Which steps changed nothing that a person would look at: a graph's `__start__`, and middleware that stayed idle."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from forkpoint.values import diff
from forkpoint.values.stored_value import Value
from runs.models import FileChange, Run
from runs.queries import agents, timeline, values

SLOW = 1.0  # seconds. A step that took longer is worth a look for that alone
_HOOK = re.compile(r".+\.(before|after)_(agent|model)")
# What LangChain's own middleware keeps for itself.
_BOOKKEEPING = {"thread_model_call_count", "thread_tool_call_count", "pii_input_fingerprints"}


def among(run: Run, steps: Sequence[timeline.Step]) -> set[int]:
    """Their numbers. The steps are consecutive, and the first is only there to compare the second with."""
    idle = [
        step
        for earlier, step in itertools.pairwise(steps)
        if _did_nothing_else(step) and step.checkpoint.store_mark == earlier.checkpoint.store_mark
    ]
    if not idle:
        return set()
    written = FileChange.objects.filter(run__in={it.run for it in idle}, step__in=[it.key for it in idle])
    wrote, cells = set(written.values_list("step", flat=True)), values.glance()
    rows = [step.checkpoint for step in idle if step.key not in wrote]
    quiet = {row.number for row in rows if row.ran == ["__start__"] or row.state == row.before}
    changed = [
        (row, values.read(row.before or "null", cells), values.read(row.state, cells))
        for row in rows
        if row.number not in quiet
    ]
    if changed:
        changed[0][1].preload([state for _, *states in changed for state in states])

    @cache
    def inputs() -> set[str] | None:
        agent = agents.known(run.agent)
        known = (agent.description.get("input") or {}).get("properties") if agent else None
        return set(known) if known else None

    for row, before, after in changed:
        if keeps_only_books(before, after, (lambda: None) if row.scope else inputs):
            quiet.add(row.number)
    return quiet - {(run.departure or {}).get("checkpoint")}


def keeps_only_books(before: Value, after: Value, inputs: Callable[[], set[str] | None]) -> bool:
    """Whether only a middleware's private counters changed. `inputs` gives the keys that callers may set, if known."""
    old, new = dict(before.entries()), dict(after.entries())
    for key in old.keys() | new.keys():
        was, now = old.get(key), new.get(key)
        if (was and now and was.text == now.text) or key in _BOOKKEEPING:
            continue
        if key == "jump_to" and (now is None or now.text == "null"):  # the jump was the step before
            continue
        if not (now and all(_counted(was, now)) and (public := inputs()) is not None and key not in public):
            return False
    return True


def _counted(was: Value | None, now: Value) -> Iterator[bool]:
    """For each part that differs, whether it went up by one."""
    for change in diff.changes(was, now) if was else [diff.ValueChange((), None, now)]:
        old, new = change.old.scalar if change.old else 0, change.new.scalar if change.new else None
        yield type(old) is int and type(new) is int and new == old + 1


def _did_nothing_else(step: timeline.Step) -> bool:
    row = step.checkpoint
    is_plumbing = row.ran == ["__start__"] or (bool(row.ran) and all(map(_HOOK.fullmatch, row.ran)))
    has_news = step.calls or step.log_kinds or step.decisions or row.unedited or (row.seconds or 0) >= SLOW
    return row.kind == "langgraph" and is_plumbing and row.before is not None and not has_news
