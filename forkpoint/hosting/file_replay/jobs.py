"""What a replaying process is sent, and sends back. Both ends are this library, so they are pickled."""

from __future__ import annotations

import base64
import pickle
from dataclasses import dataclass, field
from typing import Any

from forkpoint.store.call_rules import ANY_CALL, LIVE, STOP
from forkpoint.store.checks import Judging, Verdict
from forkpoint.store.run_file.contents import RunFile


@dataclass(frozen=True)
class LoadingAnswers:
    """What the recorded runs were told outside their calls."""

    cells: list[str]
    blobs: dict[str, bytes]
    is_offline: bool
    renews: bool  # what only reads is asked anew
    uses_smolagents: bool
    allowed: list[str] = field(default_factory=list)  # what the user lets it do while it loads


@dataclass(frozen=True)
class DecisionRules:
    """Decide what a person would be asked."""

    recorded: list[str]  # the runs whose answers to the agent's own questions are given again
    unrecorded: dict[str, Any] = field(default_factory=dict)  # as in a `TestPlan`
    otherwise: str = STOP
    allowed: list[str] = field(default_factory=list)  # what the user has let run for real

    @property
    def by_name(self) -> dict[str, Any]:
        return {ANY_CALL: self.otherwise, **self.unrecorded, **dict.fromkeys(self.allowed, LIVE)}


@dataclass(frozen=True)
class Job:
    file: RunFile
    run: str
    edits: list[Any] | None = None  # if the run is a new fork: a JSON Patch for its first checkpoint
    beside: list[str] = field(default_factory=list)  # more runs whose calls can answer its own
    rules: DecisionRules | None = None  # with none, the run stops at a question and can be played again
    judging: Judging | None = None  # with this, the run is not played: its agent is only opened for that check


@dataclass(frozen=True)
class Played:
    file: RunFile  # the process sends only the job's run and the new blobs, and the client adds the rest
    source: str  # where it left the recording, as FILE:LINE
    tools: list[str]  # those that the agent has today, if the job had rules
    verdict: Verdict | None = None


def packed(value: LoadingAnswers | Job | Played) -> str:
    return base64.b64encode(pickle.dumps(value, 5)).decode()


def unpacked(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))
