"""Masks a text that is stored a piece at a time, such as what a step prints."""

from __future__ import annotations

from forkpoint.masking.known_secrets import Secrets

_CONTEXT = 200


class GrowingText:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._stored = ""  # its end, which may show that a secret comes next

    def settled(self, waiting: str) -> int:
        """How much can be stored without storing the start of a secret."""
        return max(0, self._secrets.settled(self._stored + waiting) - len(self._stored))

    def masked(self, piece: str) -> str:
        """The next piece, as it is to be stored."""
        before, whole = self._secrets.mask(self._stored), self._secrets.mask(self._stored + piece)
        self._stored = whole[-_CONTEXT:]
        same = next((at for at, (old, new) in enumerate(zip(before, whole, strict=False)) if old != new), len(before))
        return whole[same:]
