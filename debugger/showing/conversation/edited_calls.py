"""The results of calls that a person edited as they approved them. The model's message still has what it asked."""

from dataclasses import replace

from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import Message, Part, fields_of, text_of
from debugger.showing.conversation.scopes import Scopes
from runs.models import Approval
from runs.queries import timeline, values

MOST = 200  # of the latest
TAG = "edited on approval"


def mark(scopes: Scopes, found: MessageList, shown: list[Message]) -> None:
    run = scopes.run
    edited = Approval.objects.filter(run__in=run.with_ancestors, decision="edit")
    asked = list(edited.order_by("-created_at").values_list("run", "task", "key")[:MOST])
    made = timeline.all_calls(run).filter(kind="tool", task__in=[task for _, task, _ in asked]) if asked else []
    for call in made:
        if not any((call.run_id, call.task) == it[:2] and f"{it[2]},".startswith(f"{call.key},") for it in asked):
            continue
        ran = Part("call", values.read(call.request, scopes.cells), label=call.name)
        call_id = text_of(fields_of(values.read(call.given or "null", scopes.cells)).get("id"))
        before = scopes.messages(call.checkpoint) if found.is_memory else None
        for message in shown:
            is_its_step = before and (before.row.namespace, before.held.size) == (found.row.namespace, message.index)
            if (call_id and message.answers == call_id) or (is_its_step and message.role in ("tool", "output")):
                message.call = replace(ran, call_id=call_id)
                message.tag = message.tag or TAG
