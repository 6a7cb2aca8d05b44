"""What a call does to the project's variables, and which values of them its result may depend on."""

from __future__ import annotations

import asyncio
import functools
import json

from forkpoint.recording.context import here
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.steps import LiveCall
from forkpoint.recording.variables.authors import Author
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.reach import Reach
from forkpoint.recording.variables.tracker import VariableTracker
from forkpoint.recording.variables.watch import Variable
from forkpoint.store.calls import CallKind
from forkpoint.store.variable_changes import VariableChange

# The roots, among a tool's reads, of a variable as the call began, as its step began, and as the top-level step did.
# Calls that run side by side start in any order, so they go by a moment before any of them.
AT_CALL, AT_STEP, AT_TOP_STEP = ROOTS = ("variable", "variable at step", "variable at top step")
_METHODS = {
    CallKind.MODEL: (
        "_generate",
        "_agenerate",
        "_stream",
        "_astream",
        "_call",
        "_acall",
        "generate",
        "generate_stream",
    ),
    CallKind.RETRIEVER: ("_get_relevant_documents", "_aget_relevant_documents"),
    CallKind.EMBEDDING: ("embed_query", "embed_documents", "aembed_query", "aembed_documents"),
}


class CallVariables:
    def __init__(self, tracker: VariableTracker) -> None:
        self.tracker, self._watch = tracker, tracker.watch

    def add_readers(self, request: CallRequest) -> None:
        """Of a tool's call that has not begun. They give a digest, which is empty for a value as it was loaded."""
        if self._watch.changeable(self._names(request)):
            self.tracker.look()
        steps = [it.at_step for it in self.tracker.author().outwards() if it.at_step is not None] or [{}]
        for root, changed in zip(ROOTS, (self._watch.changed, steps[0], steps[-1]), strict=True):
            request.sources.readers[root] = functools.partial(self._digest, changed)
        request.sources.readers.update(self.tracker.program.readers() if self.tracker.program else {})

    def open(self, live: LiveCall, request: CallRequest) -> None:
        """Any other call than a tool's counts only if it is of the project's own class."""
        is_tool = request.kind.policy.is_tool
        if (names := self._names(request)) or is_tool:
            self.tracker.open(live, author := Author(self.tracker.author(), lambda: names, not is_tool))
            if live.task.is_in_company or (is_tool and (request.is_exact or here().is_carried or _has_loop())):
                live.listener = self.tracker.listener_for(author)

    def close(self, live: LiveCall, request: CallRequest) -> list[VariableChange]:
        author, changes = self.tracker.author(live), self.tracker.close(live)
        if live.reads and (variables := self._watch.changeable(self._names(request))):
            root = _root_for(author, live, request.is_exact)
            for key in (json.dumps(it) for it in variables if not self._watch.has_lost(it)):
                live.reads.note_found((root, key), *request.sources.at((root, key)))
        return changes

    def _names(self, request: CallRequest) -> frozenset[str]:
        return names_of(request, self._watch.reach)

    def _digest(self, changed: dict[Variable, Image], key: str) -> list[str]:
        space, name = json.loads(key)
        image = changed.get((space, name))
        return [image.digest if image and image.digest != self._watch.as_loaded[space, name].digest else ""]


def names_of(request: CallRequest, reach: Reach) -> frozenset[str]:
    """Those that the project's own code in that call can reach."""
    if request.kind.policy.is_tool:
        return reach.of_functions(request.tool.bodies)
    return reach.of_methods(_METHODS.get(request.kind, ()))


def _has_loop() -> bool:
    return asyncio._get_running_loop() is not None


def _root_for(author: Author, live: LiveCall, may_have_company: bool) -> str:
    chain = list(author.outwards())
    graph = next((at for at, it in enumerate(chain) if it.at_step is not None), 0)
    if ((outer := live.task.scope.task) and outer.is_in_company) or any(it.has_company for it in chain[graph:]):
        return AT_TOP_STEP
    return AT_STEP if may_have_company or live.task.is_in_company or any(it.has_company for it in chain) else AT_CALL
