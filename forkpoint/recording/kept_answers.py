"""What an agent is told outside its calls: as it loads, in a token exchange, and by an MCP server about itself.

A run keeps these answers, so that a fork need not repeat an effect, and a file replays with no network.
They are one value, format 1: a dict
with `variables` (the names of the environment's secrets), and `{"asked", "answer"}` under every other key.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from forkpoint.masking import SECRETS, masks
from forkpoint.text import one_line, storable
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec

MOST_ANSWERS = 500
MOST_BYTES = 32 << 20


class KeptAnswers:
    """Those of this process, which loads one agent."""

    def __init__(self) -> None:
        self.is_on = False
        self.is_loading = False
        self.is_offline = False  # otherwise what a file lacks is asked for real
        self.renews = False  # and so is what it has
        self.has_news = False
        self._recorded: dict[str, Any] = {}
        self._refuse: Callable[[str], NoReturn] | None = None
        self._heard: dict[str, Any] = {}
        self._bytes, self._lock = 0, threading.Lock()

    def answer_from(self, recorded: dict[str, Any], refuse: Callable[[str], NoReturn]) -> None:
        """`recorded` is as `by_key` gives it. `refuse` ends the process."""
        self._recorded, self._refuse = recorded, refuse

    def has(self, asked: Any) -> bool:
        return key_of(asked) in self._recorded

    def find(self, about: str, asked: Any, prefers_live: bool = False) -> Any:
        """The recorded answer, or None if it is to be asked for real. It must only read. `about` names it."""
        if self._refuse is None or (not self.is_offline and (prefers_live or self.renews or not self.has(asked))):
            return None
        if not self.has(asked):
            self._refuse(about)
        self.keep(about, asked, answer := self._recorded[key_of(asked)])
        return answer

    def keep(self, about: str, asked: Any, answer: Any, size: int = 0) -> None:
        with self._lock:
            name = f"{storable(one_line(about, 80))} {key_of(asked)[:8]}"
            is_full = len(self._heard) >= MOST_ANSWERS or self._bytes + size > MOST_BYTES
            if self.is_on and name not in self._heard and not is_full:
                self._heard[name], self.has_news = {"asked": asked, "answer": answer}, True
                self._bytes += size

    def cell(self, codec: ValueCodec, earlier: str | None) -> str:
        """With those that the run's earlier processes kept."""
        self.has_news, encoder = False, codec.encoder()
        now = {"variables": SECRETS.variables(), **self._heard}
        cells = {name: value.text for name, value in codec.read(earlier).entries()} if earlier else {}
        return encoder.record(cells | {name: encoder.exact(value) for name, value in now.items()})


def by_key(stored: list[Any]) -> dict[str, Any]:
    """The answers in these decoded values, of which a later one wins."""
    pairs = (it for value in stored for it in value.values() if isinstance(it, dict))
    return {key_of(it["asked"]): it["answer"] for it in pairs}


def key_of(asked: Any) -> str:
    """A secret's mask differs with the machine."""
    text = SECRETS.mask(json.dumps(asked, sort_keys=True, default=digest))
    return digest(masks.MASK.sub("[secret]", text).encode())


KEPT = KeptAnswers()
