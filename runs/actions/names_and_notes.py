"""Names for runs, and notes on checkpoints. Empty text removes one."""

from __future__ import annotations

from forkpoint.errors import InvalidError
from forkpoint.text import printable
from runs.actions.row_locks import locked
from runs.actions.secret_sealer import Sealer
from runs.models import Note, Run
from runs.queries import timeline

LONGEST_NAME = 100
LONGEST_NOTE = 2000


def rename(run: Run, name: str) -> Run:
    name = _checked(" ".join(name.split()), "A name", LONGEST_NAME)
    with locked(run, "be named") as run:
        run.name = Sealer(run.agent, run).mask(name)
    return run


def write_note(run: Run, number: int, text: str, who: str) -> Note:
    """It belongs to this run, even on a checkpoint that the run inherits."""
    text = _checked(text.replace("\r\n", "\n").strip(), "A note", LONGEST_NOTE)
    written = {"text": Sealer(run.agent, run).mask(text), "author": who}
    with locked(run, "take a note") as run:
        timeline.checkpoint(run, number)
        return Note.objects.update_or_create(written, run=run, number=number)[0]


def _checked(text: str, what: str, longest: int) -> str:
    if len(text) > longest:
        raise InvalidError(f"{what} has at most {longest:,} characters, and this has {len(text):,}.")
    return printable(text)
