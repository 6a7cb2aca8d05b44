"""Names the variables that hiding has taken something out of, for the fork panel."""

from __future__ import annotations

from forkpoint.guest.hidden_cells import CellRewriter
from forkpoint.guest.variables import encoding
from forkpoint.store import variable_changes
from forkpoint.store.variable_changes import CHANNEL, LOST
from forkpoint.values.codec import ValueCodec
from forkpoint.values.lost import HIDDEN_TYPE


def among(before: dict[str, str], after: dict[str, str], rewriter: CellRewriter) -> dict[str, str]:
    """Takes a checkpoint's values before and after the hiding, and gives those to replace."""
    if before.get(CHANNEL) == after.get(CHANNEL):
        return {}
    codec = ValueCodec(lambda digests, new: rewriter.fetch(digests))
    old, new = (variable_changes.read(codec, it[CHANNEL]) for it in (before, after))
    hidden = dict.fromkeys((it.space, it.name) for was, it in zip(old, new, strict=True) if was.edits != it.edits)
    notes = [encoding.note(LOST, it, HIDDEN_TYPE) for it in hidden]
    cell = variable_changes.cell_of(codec, [*new, *(it.change for it in notes)])
    for data in (*encoding.blobs_of(codec), *(data for it in notes for data in it.blobs)):
        rewriter.put(data)
    return {CHANNEL: variable_changes.held(cell)}
