"""Applies a fork's overrides to its model calls, and the edit of one call's prompt to that call."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NoReturn

from forkpoint.cached_attribute import cached_property
from forkpoint.errors import ForkpointError, InvalidError
from forkpoint.masking import sealed_text
from forkpoint.overrides import override, prompt_parts
from forkpoint.overrides.override import EDITED_MESSAGE, Override
from forkpoint.recording.calls import NewCall, match_of
from forkpoint.recording.context import here
from forkpoint.recording.requests import PromptDraft
from forkpoint.recording.steps import Task
from forkpoint.store.calls import CallKey, CallKind, CallRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.run_options import EditedPrompt
from forkpoint.store.runs import RunRecord

_OTHER_PROMPT = (
    "The agent's code now builds another prompt here, with {} messages where the recording has {}, or with other parts"
    " in them. Use the recorded code, or fork from before this step and edit the fork's prompt."
)


class PromptChanges:
    def __init__(self, reader: Reader, run: RunRecord, fail: Callable[[str], NoReturn]) -> None:
        """`fail` ends the run. An exception would not: the agent might catch it, and ask a fallback model."""
        self._reader, self._codec, self._run, self._fail = reader, reader.codec, run, fail
        self._answer, self._edit = run.replay.answer, run.replay.prompt
        self._lock = threading.Lock()
        self._paired: dict[tuple[str, CallKey], CallRecord] = {}
        self._outer: dict[str, NewCall] = {}  # by task, its latest call that is not made by another model

    def changed(self, new: NewCall) -> NewCall:
        """The call as it is to be made. It keeps its key, which is of what the agent asked."""
        if new.request.draft is None or not (self._run.overrides or self._edit):
            return new
        try:
            changed = self._changed(new, new.request.draft)
        except ForkpointError as error:
            self._fail(str(error))
        if not self._around(new):
            self._outer[new.task.place] = changed
        return changed

    def is_part_of_the_try(self, new: NewCall) -> bool:
        """Whether the model that is being tried asks this of another."""
        outer = self._around(new)
        return bool(outer and self._edit and self._edit.is_try and self.is_edited(outer))

    def _around(self, new: NewCall) -> NewCall | None:
        """The call of a model that wraps this one, such as a router."""
        return self._outer.get(new.task.place) if here().is_left_alone else None

    def is_edited(self, new: NewCall) -> bool:
        """Whether it is the one call whose prompt a person edited."""
        recorded = self._paired.get((new.task.place, new.key))
        return bool(self._edit and self._answer and recorded and recorded.id == self._answer.call)

    def _changed(self, new: NewCall, make_draft: Callable[[], PromptDraft]) -> NewCall:
        recorded, edit = self._counterpart(new), self._edit
        if recorded:
            wanted = [it for it in recorded.overridden if it != EDITED_MESSAGE]
        else:
            is_beside_try = edit and edit.is_try and not self.is_part_of_the_try(new)
            count = edit.inherited if edit and is_beside_try else len(self._run.overrides)
            path, names = _path_of(new.task), [*_agents_around(new.task), *new.request.agent_names()]
            wanted = [at for at in range(count) if override.applies_at(self._overrides[at], path, names)]
        if outer := self._around(new):  # a text must not be replaced twice
            wanted = [it for it in wanted if not (it in outer.overridden and "replace" in self._overrides[it])]
        if not (wanted or self.is_edited(new)):
            return new
        draft = make_draft()
        matched = self._apply(draft, wanted)
        if edit and recorded and self.is_edited(new):
            is_edited = self._edit_messages(draft, recorded, edit)
            matched += self._apply(draft, range(edit.inherited, len(self._overrides))) + [EDITED_MESSAGE] * is_edited
        if not matched:
            return new
        request = draft.request()
        cell = self._codec.encoder().exact(request.content) if request.identity is None else None
        match = match_of(self._codec, request, cell or request.identity)
        return replace(new, request=request, cell=cell, match=match, draft=draft, overridden=matched)

    @cached_property
    def _overrides(self) -> list[Override]:
        return list(sealed_text.unsealed(self._run.overrides))

    def _apply(self, draft: PromptDraft, wanted: Iterable[int]) -> list[int]:
        """Those that matched."""
        return [at for at in wanted if _apply(draft, self._overrides[at])]

    def _edit_messages(self, draft: PromptDraft, recorded: CallRecord, edit: EditedPrompt) -> bool:
        """Puts in the recorded texts, which are those that the person saw, and edits them. True if any is changed."""
        now, then = draft.messages(), prompt_parts.messages_in(self._codec.decode(recorded.request)["messages"])
        if [(it.role, len(it.texts)) for it in now] != [(it.role, len(it.texts)) for it in then]:
            raise InvalidError(_OTHER_PROMPT.format(len(now), len(then)))
        asked = [text.value for message in now for text in message.texts]
        for message, source in zip(now, then, strict=True):
            for text, seen in zip(message.texts, source.texts, strict=True):
                text.set(seen.value)
        for message, part, old, new in sealed_text.unsealed(edit.texts):
            if not now[message].texts[part].replace(old, new):
                raise InvalidError(f"The edit of message {message} takes in a secret, so it cannot be made.")
        return asked != [text.value for message in now for text in message.texts]

    def _counterpart(self, new: NewCall) -> CallRecord | None:
        """In a fork that edits a call: that call or one before it, which are asked as they were then.

        Changed code may ask otherwise, so failing its key a call is found by its turn in the task.
        """
        own = [it for it in self._up_to_the_edit if it.task == new.task.place]
        with self._lock:
            free = (it for it in own if it.key.name == new.key.name and it not in self._paired.values())
            found = self._paired.get((new.task.place, new.key)) or next((it for it in own if it.key == new.key), None)
            if found := found or next(free, None):
                self._paired[new.task.place, new.key] = found
        return found

    @cached_property
    def _up_to_the_edit(self) -> list[CallRecord]:
        if (answer := self._answer) is None:
            return []
        edited = self._reader.call(answer.call)
        calls = (it for it in self._reader.calls_after([answer.run], 0, []) if it.kind is CallKind.MODEL)
        in_step = (
            it for it in calls if it.id <= edited.id and (it.head >= edited.checkpoint or it.task in edited.task)
        )
        return [self._reader.call(it.id) for it in in_step]


def _apply(draft: PromptDraft, change: Override) -> bool:
    if "replace" in change:
        system = [text for message in draft.messages() if message.is_system for text in message.texts]
        described = [text for tool in prompt_parts.tools_in(draft.options) for text in tool.descriptions()]
        return sum(text.replace(**change["replace"]) for text in (*system, *described)) > 0
    if "without_tool" in change:
        return draft.drop_tool(change["without_tool"])
    if "model" in change:
        return draft.set_model(change["model"], change.get("provider"))
    draft.set_options(change["options"])
    return True


def _path_of(task: Task) -> list[str]:
    return [*task.scope.names, *task.names]


def _agents_around(task: Task | None) -> list[str]:
    """The smolagents agents that it is a part of, and the step of each."""
    if task is None:
        return []
    own = [task.scope.slot.callee, task.name] if task.scope.kind == "smolagents" else []
    return [*own, *_agents_around(task.around)]
