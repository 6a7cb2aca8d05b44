"""A step of a smolagents memory as messages."""

from __future__ import annotations

import json
import re

from debugger.showing.conversation import chat_messages, content_blocks
from debugger.showing.conversation.messages import Fields, Message, Part, fields_of, is_text, items_of, surplus, text_of
from forkpoint.values.stored_value import Value

_OPENING, _CLOSING = re.compile(r"(<code>|```\w*)\Z"), re.compile(r"\A(</code>|```)(<end_code>)?")


def read(step: Value, path: str) -> list[Message]:
    fields = fields_of(step)
    if "task" in fields:
        return [Message("user", [Part("text", fields["task"], f"{path}/task"), *_pictures(fields.get("task_images"))])]
    if "plan" in fields:
        return [Message("model", [Part("text", fields["plan"], f"{path}/plan")], tag="plan")]
    if "step_number" not in fields:
        return [Message("item", [Part("data", step)])]
    asked = fields.get("code_action") or fields.get("tool_calls")
    reply = action(asked, fields.get("model_output"), None)
    found = [reply, _observation(fields, path, reply), _answer(fields, path)]
    if _is_final(fields) and "code_action" not in fields:  # a ToolCallingAgent keeps its answer only as text
        found[1:] = [Message("answer", [Part("text", fields["observations"])] if "observations" in fields else [])]
    return [it for it in found if it.parts]


def action(asked: Value | None, reply: Value | None, path: str | None, written: Value | None = None) -> Message:
    """The model's reply, with its code or its tool calls.

    Those can be edited only at `path`, before they have run. `written` is what the reply has, if they were edited.
    """
    if is_text(asked):
        parts = [Part("code", asked, path)]
    else:
        calls = [content_blocks.call_of(it, path and f"{path}/{key}") for key, it in items_of(asked)]
        parts = [*calls, *surplus(asked, "call")]
    if reply and not is_text(reply):
        return Message("model", [*([Part("data", reply)] if reply.size else []), *parts])
    thought = _without(text_of(reply), text_of(written or asked))
    return Message("model", [*([Part("thought", reply, excerpt=thought)] if thought else []), *parts])


def _without(reply: str, code: str) -> str:
    """The reply without the code, which is shown for itself."""
    if code and reply.startswith("{"):
        try:
            fields = json.loads(reply)
        except (ValueError, RecursionError):
            fields = {}
        if fields.keys() == {"thought", "code"}:
            return str(fields["thought"])
    before, found, after = reply.rpartition(code.strip()) if code.strip() else ("", "", "")
    if found and _OPENING.search(before.rstrip()[-40:]):
        reply = f"{_OPENING.sub('', before.rstrip())}\n{_CLOSING.sub('', after.lstrip())}"
    return reply.strip().removeprefix("Thought:").strip()


def _observation(fields: Fields, path: str, reply: Message) -> Message:
    seen = [Part("plain", fields["observations"], f"{path}/observations")] if "observations" in fields else []
    error = fields_of(fields.get("error")).get("message")
    failure = [Part("error", error) if error else Part("data", fields["error"])] if "error" in fields else []
    tag = "" if not failure else "rejected" if chat_messages.is_refusal(text_of(error)) else "failed"
    name = ", ".join(dict.fromkeys(it.label for it in reply.parts if it.kind == "call"))
    parts = [*seen, *_pictures(fields.get("observations_images")), *failure]
    return Message("tool" if name else "output", parts, name=name, tag=tag)


def _is_final(fields: Fields) -> bool:
    return "is_final_answer" in fields and bool(fields["is_final_answer"].scalar)


def _answer(fields: Fields, path: str) -> Message:
    is_final = _is_final(fields)
    is_forced = "error" in fields and fields["error"].type == "AgentMaxStepsError"
    if not (is_final or is_forced):
        return Message("answer", [])
    if (answer := fields.get("action_output")) is None:
        return Message("answer", [Part("note", label="None")])
    place = f"{path}/action_output" if is_final else None
    return Message("answer", [Part("text", answer, place) if is_text(answer) else Part("data", answer, place)])


def _pictures(images: Value | None) -> list[Part]:
    return [*(content_blocks.picture_of(it) for _, it in items_of(images)), *surplus(images, "image")]
