"""Batches made by hand, for what a real program would not send, or not on cue."""

import datetime
import uuid
from dataclasses import replace

from forkpoint.store.calls import CallKey, CallKind
from forkpoint.store.checkpoints import CheckpointInfo, SubgraphCall
from forkpoint.store.run_file.records import SavedCall, SavedCheckpoint, SavedRow, SavedRun
from forkpoint.store.spool import batches
from forkpoint.values import blobs, json_cells


def now():
    return datetime.datetime.now(datetime.UTC)


class Recording:
    """Add records, and then take them as the next batch."""

    def __init__(self, agent="by-hand", input=None, follows=None, origin=None, **fields):
        self.id, self.sequence, self.steps, self.last, self.blobs = str(uuid.uuid4()), 0, 0, "", {}
        fields = {"created_at": now(), "recorded": {"program": "python app.py"}, **fields}
        given = self.cell({"n": 0} if input is None else input)
        self.run = SavedRun(
            id=self.id, family=self.id, agent=agent, kind="langgraph", title="", status="running", input=given, **fields
        )
        self.records = [origin or batches.Origin(follows=follows, python="", folder="/nowhere"), self.run]

    def cell(self, value):
        def put(data):
            self.blobs[blobs.digest(data)] = data
            return blobs.digest(data)

        return json_cells.encode(value, put)

    def add(self, *records):
        self.records += records
        return self

    def step(self, state=None, cell=None, **fields):
        key, cell = str(uuid.uuid4()), cell or self.cell({"n": self.steps} if state is None else state)
        names = {"ran": ["work"], "next": ["work"], "state": cell}
        rest = {"keys": [], "input_keys": [], "lost": [], "slot": SubgraphCall(""), "links": []}
        info = CheckpointInfo("langgraph", self.steps, key, 0, **names, **rest)
        row = SavedRow(
            run=self.id, number=self.steps, checkpoint_id=key, step=self.last, gist="", created_at=now(), **names
        )
        self.steps, self.last = self.steps + 1, key
        return self.add(
            replace(row, **fields), SavedCheckpoint(id=key, checkpoint={}, values={}, metadata={}, info=info)
        )

    def call(self, id, **fields):
        place = {"checkpoint": self.steps - 1, "head": self.steps - 1, "step": self.last, "task": "work", "path": ""}
        asked = {"name": "lookup", "key": CallKey("lookup", "0", id), "match": "", "request": self.cell({})}
        call = SavedCall(
            id=id, original=id, run=self.id, node="work", kind=CallKind.TOOL, created_at=now(), **place, **asked
        )
        return self.add(replace(call, **fields))

    def end(self, status="finished", output=None):
        return self.add(replace(self.run, status=status, output=self.cell(output)))

    def take(self):
        batch = batches.Batch(self.id, self.sequence, self.records, self.blobs)
        self.sequence, self.records, self.blobs = self.sequence + 1, [], {}
        return batches.as_bytes(batch)
