"""Checks that today's code can go on from an edited checkpoint. It stores nothing."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from forkpoint.errors import InvalidError, MissingSecretError, nearest
from forkpoint.forking import edited_result, related_checkpoints
from forkpoint.forking.fork import Fork
from forkpoint.forking.fork_request import ForkRequest
from forkpoint.integrations import agent_tools
from forkpoint.integrations.commands import command_calls
from forkpoint.integrations.http import readings, responses
from forkpoint.integrations.langchain import documents, providers
from forkpoint.integrations.langgraph import state_editor, store_log
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.masking import RESTORER, SECRETS
from forkpoint.masking.restorer import CHOICES, MASK
from forkpoint.store import call_names
from forkpoint.store.calls import CallKind
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import TimelineRow


def check(
    reader: Reader, loaded: LoadedAgent, row: TimelineRow, request: ForkRequest
) -> tuple[Fork, list[dict[str, Any]]]:
    """The fork, and for a preview the secrets that need a choice. A fork that lacks such a choice is refused."""
    if request.is_preview:
        RESTORER.choices = {}
    with RESTORER.standing_in() as gone:
        fork = _fork(reader, loaded, row, request)
    if not gone:
        return fork, []
    cells = [fork.edited.state, *(other.info.state for other, _ in fork.around.checkpoints)]
    with RESTORER.standing_in() as left:
        for cell in [*cells, *([fork.answer.result] if fork.answer else [])]:
            for parts in reader.codec.read(cell).texts_with_secrets():
                RESTORER.join(parts)
    missing = [_item(name, gone.get(name, error).reason) for name, error in left.items()]
    if missing and not request.is_preview:
        raise MissingSecretError(missing[0]["name"], _question(**missing[0]))
    return replace(fork, edited=replace(fork.edited, untouched={})), missing  # those values may hold stand-ins


def check_providers(loaded: LoadedAgent, models: list[list[str]]) -> None:
    """Says what is missing for each provider that an override names, if no library of the agent's can reach it."""
    makers: list[Callable[[str, str], Any]] = [providers.new_model] if loaded.kind == "langgraph" else []
    if models and (loaded.kind == "smolagents" or "smolagents" in sys.modules):
        from forkpoint.integrations.smolagents import providers as agent_providers  # smolagents may not be installed

        makers.append(agent_providers.new_model)
    for name, provider in models:
        problems = []
        for make in makers:
            try:
                make(name, provider)
            except InvalidError as error:
                problems.append(error)
        if len(problems) == len(makers):
            raise problems[0]


def _fork(reader: Reader, loaded: LoadedAgent, row: TimelineRow, request: ForkRequest) -> Fork:
    target = reader.checkpoint(row.run, row.namespace, row.checkpoint_id)
    if any(link.is_unrecorded for link in target.info.links):
        raise InvalidError(
            "This checkpoint is within a graph that has checkpointer=False, which can only run again from its"
            " start. Fork from the checkpoint before that graph's step."
        )
    around, answer = related_checkpoints.gather(reader, target), None
    only_replaces = all(it.op in ("replace", "test") for it in request.operations)
    _check_tools(reader, row, request.tools)
    if request.call is not None:
        call = reader.call(request.call)
        answer = edited_result.edit(reader, call, request.operations, target.id, request.reply)
        _check_result(call.kind, reader.codec.decode(answer.result))
        request = replace(request, operations=[])
    for checkpoint, writes in around.checkpoints:
        if checkpoint.info.kind == "langgraph":
            state_editor.check(reader, loaded, checkpoint, related_checkpoints.finished_nodes(checkpoint, writes))
    if target.info.kind == "smolagents":
        if request.reroute:
            raise InvalidError("A smolagents agent has no edges, so there is nothing to route again.")
        from forkpoint.integrations.smolagents import state_editor as agent_editor  # smolagents may not be installed

        edited = agent_editor.edit(reader.codec, target.cells, target.info, request.operations)
    else:
        edited = state_editor.edit(reader, loaded, target, request)
    if loaded.kind == "langgraph" and not store_log.is_rewound(own := loaded.subject.store):
        edited.notes.append(
            f"The graph's {type(own).__name__} is not rewound: the fork reads and writes it as it is now."
        )
    edited.notes.extend(loaded.notes)
    return Fork(reader, row, target, edited, around, answer, only_replaces)


def _check_result(kind: CallKind, result: Any) -> None:
    """Raises EditError if the caller could not be given it."""
    if kind is CallKind.HTTP:
        responses.from_stored(result)
    elif kind is CallKind.COMMAND:
        command_calls.part_for_stand_in(result, False)
    elif kind is CallKind.RETRIEVER:
        documents.from_stored(result, False)
    elif kind is CallKind.MODEL and isinstance(result, dict) and "status" not in result:
        readings.reply_of(result)


def _check_tools(reader: Reader, row: TimelineRow, chosen: list[str]) -> None:
    """A stub for a misspelt name would leave the real tool to run."""
    if chosen := [name for name in chosen if not call_names.can_be_allowed(name)]:
        called = reader.called_tools(reader.run(row.run).family)
        known = called if set(chosen) <= set(called) else [*called, *agent_tools.names()]
        for name in set(chosen) - set(known):
            raise InvalidError(
                f"A choice for tools names {name!r}, and the agent has no such tool. {nearest(name, known)}"
            )


def _item(name: str, reason: str) -> dict[str, Any]:
    return {"name": name, "reason": reason, "choices": list(CHOICES) if SECRETS.today(name) else [MASK]}


def _question(name: str, reason: str, choices: list[str]) -> str:
    options = " or ".join(json.dumps({name: choice}) for choice in choices)
    return f"{reason} To fork without it, edit the text that holds it, or say what to use: send `secrets` as {options}."
