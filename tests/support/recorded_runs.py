"""Runs that are recorded in memory, one call at a time, with no agent."""

import contextlib

from forkpoint.recording.calls import match_of
from forkpoint.recording.requests import CallRequest, ToolInfo
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Scope, Task
from forkpoint.store.calls import CallKind
from forkpoint.store.checkpoints import SubgraphCall
from forkpoint.store.runs import RunRecord
from tests.support.memory_store import MemoryReader, MemoryWriter


def task(name="node"):
    return Task(name, f"{name}:1", name, Scope("", "langgraph", None, (), SubgraphCall("graph"), []), None, list)


def tool(name, code="first", **arguments):
    return CallRequest(CallKind.TOOL, name, arguments, arguments, ToolInfo(code))


def prompt(text):
    return CallRequest(CallKind.MODEL, "model", {"messages": [text]}, [text])


class RecordedRun:
    def __init__(self, id="parent", reader=None, **fields):
        self.reader = reader or MemoryReader()
        self.record = RunRecord(id=id, agent="agent", family="parent", **fields)
        self.writer = MemoryWriter(self.reader, self.record)
        self.session = Session(self.writer)

    def call(self, request, result, node="node"):
        """Records a live call that returns or raises `result`. Gives its id."""
        with contextlib.suppress(OSError), self.session.calls.making(task(node), request) as call:
            if isinstance(result, OSError):
                raise result
            call.finish(result)
        return call.row

    def fork(self, id="fork", at=0, **fields):
        return RecordedRun(id, self.reader, parent=self.record.id, forked_at=at, **fields)

    def identify(self, request, node="node"):
        """The key and the match that the call has as this run's next."""
        match = match_of(self.reader.codec, request, request.identity)
        return self.session.activity.next_key(task(node), request.name, [match, None]), match
