"""What is known about the program that recorded a run, and about each of its turns."""

from __future__ import annotations

import copy
import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

from forkpoint.text import printable
from runs.models import Recording, Run

MOST_LABELS, LONGEST_TEXT = 100, 1000
_SETTINGS = ("config", "context", "recipe")


@dataclass(frozen=True)
class Program:
    """`Run.recorded`. That may have come from anywhere, so `of` leaves out what does not fit."""

    program: str = ""  # its command line
    host: str = ""
    thread: str | None = None
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    is_remote: bool = False
    cut_short: str | None = None  # the reason

    @classmethod
    def of(cls, data: Any) -> Program:
        data = data if isinstance(data, dict) else {}
        tags = data["tags"][:MOST_LABELS] if isinstance(data.get("tags"), list) else []
        pairs = list(data["metadata"].items())[:MOST_LABELS] if isinstance(data.get("metadata"), dict) else []
        texts: dict[str, Any] = {
            name: _text(data[name]) for name in ("program", "host", "thread", "cut_short") if data.get(name) is not None
        }
        return cls(
            **texts,
            tags=list(dict.fromkeys(map(_text, tags))),
            metadata={_text(key): _scalar(value) for key, value in pairs},
            is_remote=data.get("is_remote") is True,
        )

    def then(self, later: Program) -> Program:
        """With the tags and the metadata of a later turn."""
        both = replace(later, tags=[*self.tags, *later.tags], metadata=self.metadata | later.metadata)
        return Program.of(vars(both))

    @property
    def labels(self) -> list[tuple[str, str]]:
        """The metadata, as a filter spells it, less what LangChain adds for itself."""
        return [(key, _text(it)) for key, it in self.metadata.items() if not key.startswith(("ls_", "lc_"))]


def turn_at(run: Run, number: int) -> Recording | None:
    """The recording that holds a checkpoint, unless the run's own settings stand for it.

    They do for a fork's own checkpoints, and for the rest of the turn in which it left the recorded run.
    """
    if not (run.recipe or run.recorded):
        return None
    turns = Recording.objects.filter(run=run.family).order_by("-position").only("first", "about", *_SETTINGS)
    if run.parent_id is None:
        return turns.filter(first__lte=number).first()
    left_at = next((last + 1 for holder, _, last in run.inherits if holder == str(run.family)), 0)
    is_earlier = turns.filter(first__gt=number, first__lte=left_at).exists()
    return turns.filter(first__lte=number).first() if is_earlier else None


def as_of(run: Run, number: int) -> Run:
    """The run with the config, the context and the recipe of the turn that holds a checkpoint. It is not for saving."""
    if turn := turn_at(run, number):
        run = copy.copy(run)
        for name in _SETTINGS:
            setattr(run, name, getattr(turn, name))
    return run


def _text(value: Any) -> str:
    return printable((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:LONGEST_TEXT])


def _scalar(value: Any) -> Any:
    is_plain = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else _text(value)
