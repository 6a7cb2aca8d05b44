"""The store's protocols over lists, as far as the unit tests of recording and replay use them."""

import contextlib
import dataclasses
import datetime
import threading

from forkpoint.store.calls import CallRecord, CallSummary
from forkpoint.store.runs import ForkPoint, RunControls
from forkpoint.values.codec import ValueCodec


def now():
    return datetime.datetime.now(datetime.UTC)


class RaisingPolicy:
    """A failure of the store ends the test's run with this error, and not its process."""

    class Left(BaseException):
        pass

    def protecting(self, call=None):
        return contextlib.nullcontext()

    def give_up_enclosing(self):
        pass

    def on_outage(self, error):
        self.outage = error

    def stop(self):
        raise self.Left("outage")

    def leave(self, error=""):
        raise self.Left(error)


class MemoryReader:
    def __init__(self):
        self.codec = ValueCodec(lambda digests, new: {})  # nothing commits, so every blob stays in the codec
        self.runs, self.calls, self.heads, self.allowed, self.began = {}, {}, {}, set(), now()

    def run(self, run):
        return self.runs[run]

    def lineage(self, run):
        record = self.runs[run]
        above = self.lineage(record.parent) if record.parent else []
        return [ForkPoint(run, record.forked_at or 0, self.began), *above]

    def call(self, id):
        return self.calls[id]

    def calls_after(self, runs, after, also):
        return [self._summary(it) for it in self.calls.values() if it.run in runs and (it.id > after or it.id in also)]

    def reused_calls(self, run):
        return [self._summary(it) for it in self.calls.values() if it.run == run and it.original != it.id]

    def unfinished_steps_calls(self, run):
        return [it for it in self.calls.values() if it.run == run.id or it.id in run.journal]

    def has_inner_steps(self, call):
        return False

    def is_allowed(self, agent, names):
        return not self.allowed.isdisjoint(names)

    def sees_world(self, run):
        return True

    def live_requests(self, run):
        return []

    def first_time(self, run, number):
        return self.began

    def drawn_uuids(self, runs):
        return set()

    def is_imported_call(self, family, key):
        return False

    def decided_inside(self, call):
        return []

    def subgraph_calls(self, run, task):
        return []

    def _summary(self, call):
        names = [it.name for it in dataclasses.fields(CallSummary) if it.name != "head"]
        return CallSummary(**{name: getattr(call, name) for name in names}, head=self.heads[call.id])


class MemoryWriter:
    def __init__(self, reader, run):
        self.reader, self.run, self.codec = reader, run, reader.codec
        self.policy, self.lock = RaisingPolicy(), threading.RLock()
        self.head, self.rows, self.checkpoints, self.printed, self.ending = 0, [], [], [], None
        reader.runs[run.id] = run

    @contextlib.contextmanager
    def commit(self, wakes=None, durable=True):
        with self.lock:
            yield RunControls(head=self.head)

    def confirm(self, asked_at):
        pass

    def reseal(self, seal, mask):
        pass

    def add_checkpoint(self, checkpoint, parent, takes_input):
        self.checkpoints.append(checkpoint)

    def add_row(self, row, store_owner, drawn, stop):
        self.rows.append(row)
        self.head = row.number

    def begin_call(self, start, head, outcome):
        key = len(self.reader.calls) + 1
        fields = {**vars(start), **vars(outcome), "original": outcome.original or key}
        self.reader.calls[key] = CallRecord(**fields, id=key, run=self.run.id, seconds=None, created_at=now())
        self.reader.heads[key] = head
        return key

    def end_call(self, call, end, raised, durable):
        ended = end(self.codec)
        self.change(call, **{**vars(ended.outcome), "original": call}, seconds=ended.seconds)

    def change(self, call, **fields):
        self.reader.calls[call] = dataclasses.replace(self.reader.calls[call], **fields)

    def add_output(self, batch):
        self.printed += batch.printed

    def add_output_alone(self, take):
        with self.lock:
            self.add_output(take())

    def end(self, ending):
        self.ending = ending
