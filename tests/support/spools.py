"""Reads what a recorded program left in its spool."""

from forkpoint.store.run_file.contents import RunContents
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.spool import batches, folders
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value


class Recording:
    def __init__(self):
        self.origin = self.contents = self.gap = None
        self.blobs, self.batches = {}, 0

    def add(self, batch):
        assert batch.sequence == self.batches and not self.gap
        self.batches, self.blobs = self.batches + 1, self.blobs | batch.blobs
        for record in batch.records:
            if isinstance(record, batches.Origin):
                self.origin = record
            elif isinstance(record, batches.Gap):
                self.gap = record.reason
            elif isinstance(record, batches.SourceCells):
                self.source = record
            elif isinstance(record, SavedRun):
                self.contents = self.contents or RunContents(record)
                self.run = record
            else:
                self.contents.add(record)

    def read(self, cell):
        return Value.parse(cell, Cells(lambda digests: {it: self.blobs[it] for it in digests})).json()

    @property
    def rows(self):
        return list(self.contents.rows.values())

    @property
    def calls(self):
        return list(self.contents.calls.values())

    @property
    def printed(self):
        return "".join(it.text for it in self.contents.logs if it.kind == "output")


def recordings_in(spool):
    """In the order that they began."""
    found = {}
    for part in (it for process in folders.processes(spool) for it in folders.parts(process)):
        for batch in map(batches.parse, batches.whole_ones(part.read_bytes())):
            found.setdefault(batch.recording, Recording()).add(batch)
    return sorted(found.values(), key=lambda it: it.run.created_at)
