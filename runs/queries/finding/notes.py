from __future__ import annotations

from runs.models import Note, Run


def of(run: Run) -> dict[int, Note]:
    """By checkpoint. One up to the fork point shows the note of the nearest ancestor that has one."""
    written = list(Note.objects.filter(run__family=run.family))
    if not written:
        return {}
    members = Run.objects.filter(family=run.family).values_list("id", "parent", "forked_at")
    origins = {key: (parent, forked_at or 0) for key, parent, forked_at in members}
    found: dict[int, Note] = {}
    holder, below = run.id, 1 << 31
    while holder in origins:
        found = {note.number: note for note in written if note.run_id == holder and note.number < below} | found
        holder, forked_at = origins[holder]
        below = min(below, forked_at + 1)
    return {number: note for number, note in sorted(found.items()) if note.text}
