"""Links from a message to the conversations of the agents and subgraphs that ran after it."""

from __future__ import annotations

import bisect

from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import Message, Part, Subagent, fields_of, word
from debugger.showing.conversation.scopes import Scope, Scopes
from runs.queries import timeline, values

MOST = 100  # on one page


def link(scopes: Scopes, found: MessageList, shown: list[Message]) -> None:
    inner, own = scopes.inside(found.row.namespace), scopes.named(found.row.namespace)
    begun = [
        (before[0], it) for it in inner if (before := own.up_to(it.numbers[0])[-1:]) and before[0] <= found.row.number
    ]
    if not (begun and shown):
        return

    def size_at(start: tuple[int, Scope]) -> int:
        then = scopes.messages(start[0])
        return then.size if then else 0

    is_last_page = shown[-1].index == found.size - 1
    stop = len(begun) if is_last_page else bisect.bisect_right(begun, shown[-1].index + 1, key=size_at)
    for start, scope in reversed(begun[:stop][-MOST:]):
        then = scopes.messages(start)
        last = then.at(then.size - 1) if then else []
        if not (then and last) or then.size <= shown[0].index:
            break
        asker = next((it for it in shown if it.is_same_from(last[-1])), None)
        if asker and scopes.messages(scope.numbers[-1]):
            call = _call_that_began(scopes, start, scope, asker)
            name = word(fields_of(call.value if call else None), "subagent_type") or _name(scopes, scope, call)
            (call or asker).subagents.insert(0, Subagent(name, scope.numbers[-1]))


def _name(scopes: Scopes, scope: Scope, call: Part | None) -> str:
    row = scopes.row(scope.numbers[-1])
    return call.label if call and row.kind != "smolagents" else "".join(row.scope[-1:])


def _call_that_began(scopes: Scopes, start: int, scope: Scope, asker: Message) -> Part | None:
    """A subgraph's namespace begins with the task that made the call."""
    asked = {it.call_id: it for it in asker.parts if it.call_id}
    made = timeline.all_calls(scopes.run).filter(step=scopes.row(start).checkpoint_id, kind="tool") if asked else ()
    own = [it for it in made if it.given and f"{scope.namespace}|".startswith(f"{it.task}|")]
    ids = {word(fields_of(values.read(it.given or "", scopes.cells)), "id") for it in own} & asked.keys()
    return asked[ids.pop()] if len(ids) == 1 else None
