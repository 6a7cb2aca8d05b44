"""Masks what an agent's process never saw: the input, names, notes and answers are stored as people typed them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from runs.engine.errors import ForkpointError
from runs.engine.loading.target import Target
from runs.engine.masking import HIDDEN, Secrets, secret_part
from runs.models import Note, Run
from runs.projects import environment
from runs.queries import agents

_TYPED = ("config", "context", "input", "turns")
_TELLING = 4  # characters of a secret, where a summary cut it short


class Mask:
    """It knows the secrets of this process's environment, of the agent's, and of the whole family's settings."""

    def __init__(self, run: Run) -> None:
        self._secrets, variables = Secrets(), _variables_of(run.agent)
        self._secrets.learn_environment()
        for name, value in variables.items():
            self._secrets.learn(name, secret_part(name, value))
        for pasted, *typed in Run.objects.filter(family=run.family).values_list("pasted", *_TYPED):
            for name, value in pasted.items():
                self._secrets.learn(name, value)
            for part, data in zip(_TYPED, typed, strict=True):
                for path, key, value in _texts(data, [part], variables):
                    self._learn(path, secret_part(key, value))
        remarks = [
            *Run.objects.filter(family=run.family).values_list("name", flat=True),
            *Note.objects.filter(run__family=run.family).values_list("text", flat=True),
        ]
        for word in re.findall(r"[\w-]+", " ".join(remarks)):  # perhaps written after the last process had gone
            self._learn("key", secret_part("", word))

    def text(self, text: str) -> str:
        return self._secrets.mask(text)

    def summary(self, text: str) -> str:
        *cut, rest = self.text(text).split("…")
        return "…".join([*map(self._without_start_of_secret, cut), rest])

    def json(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self.text(key): self.json(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self.json(item) for item in data]
        return self.text(data) if isinstance(data, str) else data

    def _learn(self, path: str, secret: str | None) -> None:
        self._secrets.learn(path, secret)
        if secret and secret.startswith(("Bearer ", "Basic ")):
            self._secrets.learn(path, secret.partition(" ")[2])

    def _without_start_of_secret(self, text: str) -> str:
        end = self._secrets.settled(text)
        return text[:end] + HIDDEN if len(text) - end >= _TELLING else text


def _variables_of(name: str) -> dict[str, str]:
    """Its project may be on another machine."""
    with contextlib.suppress(ForkpointError, OSError, TypeError):
        if agent := agents.known(name):
            return environment.of(Target(**agent.target)).variables
    return {}


def _texts(data: Any, path: Sequence[str], variables: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """The path, the key and the value of each text."""
    if isinstance(data, dict) and set(data) == {"$env"}:
        yield str(data["$env"]), path[-1], variables.get(str(data["$env"]), "")
    elif isinstance(data, dict):
        for key, item in data.items():
            yield from _texts(item, [*path, key], variables)
    elif isinstance(data, list):
        for item in data:
            yield from _texts(item, path, variables)
    elif isinstance(data, str):
        yield ".".join(path), path[-1], data
