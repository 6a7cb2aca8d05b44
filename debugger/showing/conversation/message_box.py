"""The form for a run's next turn, and the input from a filled one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from django.http import QueryDict

from debugger.showing import forms
from debugger.showing.conversation import attachments
from debugger.showing.conversation.attachments import Attachment
from debugger.showing.conversation.message_lists import has_messages
from debugger.showing.conversation.messages import digest_of, fields_of, is_text
from debugger.showing.conversation.scopes import LONGEST_READ
from forkpoint.errors import InvalidError
from forkpoint.values.stored_value import Value
from runs.models import Agent, Run, Status
from runs.queries import values

_MESSAGES = {"type": "array", "items": {"title": "Message"}}
_OBSTACLES: dict[str, str] = {
    Status.QUEUED: "The agent is about to start. You can send once it has finished.",
    Status.RUNNING: "The agent is working. You can send once it has finished.",
    Status.PAUSED: "The run is paused. You can send once it has been resumed and has finished.",
    Status.WAITING: "The run waits for an answer. You can send once it has that and has finished.",
    Status.FAILED: "A failed run takes no more turns. Go on in a fork.",
    Status.CANCELLED: "A cancelled run takes no more turns. Go on in a fork.",
}


@dataclass(frozen=True)
class MessageBox:
    main: forms.Field | None  # the field that the box itself fills
    others: forms.Form
    takes_files: bool
    obstacle: str  # why it cannot send now

    limits = attachments.TOO_MUCH
    largest, most = attachments.LARGEST, attachments.MOST

    @property
    def key(self) -> str:
        return digest_of(self.others)


def of(run: Run, agent: Agent | None) -> MessageBox:
    form = _form(run, agent)
    chats = [it for it in form.fields if it.kind == "chat" or (run.kind == "smolagents" and it.label == "task")]
    texts = [it for it in form.fields if it.kind == "text" and len(form.fields) == 1]
    main = next(iter([*chats, *texts]), None)
    others = replace(form, fields=[it for it in form.fields if it is not main])
    return MessageBox(main, others, bool(chats), _obstacle(run, agent))


def read(posted: QueryDict, files: list[Attachment], run: Run) -> Any:
    """`into` names the field that `message` and the files are for."""
    given, text = forms.read(posted, "input"), posted.get("message", "").replace("\r\n", "\n")
    if not (text.strip() or files):
        if given is None:
            raise InvalidError("Type the next turn's input first. To run a turn with no input, give {} as raw JSON.")
        return given
    if posted.get("input-json", "").strip():
        raise InvalidError("Raw JSON takes the place of the message. Empty one of the two.")
    attachments.check(files)
    kind, _, key = posted.get("into", "").removeprefix("input:").partition(":")
    if kind == "chat":
        said: dict[str, Any] = {key: [{"role": "user", "content": attachments.as_content(text, files)}]}
    elif run.kind == "smolagents":
        said = attachments.as_task(text, files)
    elif key and not files:
        said = {key: text}
    else:
        raise InvalidError("This agent's input has no messages, so it takes only what its fields do.")
    return {**(given or {}), **said}


def _obstacle(run: Run, agent: Agent | None) -> str:
    if not run.is_trusted:
        return "A turn would start a fork, so a developer must trust this run first."
    if run.status != Status.FINISHED:
        return _OBSTACLES[run.status]
    return "" if agent else f"No worker has the agent {run.agent}. Serve it to send another turn."


def _form(run: Run, agent: Agent | None) -> forms.Form:
    """By the agent's schema, or else by the run's first input, which also shows which list takes messages."""
    schema = (agent.description.get("input") if agent else None) or {}
    if run.kind == "smolagents":
        return forms.form("input", schema or {"properties": {"task": {"type": "string"}}}, None)
    first = fields_of(values.read(run.input, values.glance(LONGEST_READ)))
    known = forms.resolved(schema, schema).get("properties") or {key: _schema_like(it) for key, it in first.items()}
    chats = {key: _MESSAGES for key, it in first.items() if key in known and _is_chat(key, it, schema)}
    return forms.form("input", {"$defs": schema.get("$defs", {}), "properties": known | chats}, None)


def _is_chat(key: str, value: Value, schema: Any) -> bool:
    return has_messages(value) or (key == "messages" and not forms.resolved(schema, schema).get("properties"))


def _schema_like(value: Value) -> dict[str, Any]:
    return {"type": "string"} if is_text(value) else {}
