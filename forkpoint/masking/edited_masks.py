"""Puts a secret back where a person left its mask in an edited text."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from forkpoint.masking import masks, sealed_text
from forkpoint.masking.known_secrets import SECRETS

_NAME = re.compile(r"[A-Z][A-Z0-9_.]+|\w+\.\S+|.+ #[0-9a-f]{6}")  # unlike the one in "[secret ingredient]"

_Meanings = dict[str, set[str]]  # by mask


class UnknownMaskError(ValueError):
    pass


class Masks:
    """The masks that an edit may keep.

    Those in a value that is being edited. No other mask counts, so that an edit cannot fetch a secret.
    """

    def __init__(self, root: Any, look: Callable[[Any], Any]) -> None:
        self._root, self._look = root, look
        self._in_root: _Meanings | None = None

    def note_root(self) -> _Meanings:
        if self._in_root is None:
            self._in_root = self._meanings(self._root)
        return self._in_root

    def unmasked(self, data: Any, old: Any = None) -> Any:
        """The JSON with its secrets put back. `old` is the part that it replaces, where a mask is looked up first."""
        in_old: list[_Meanings] = []

        def meaning(match: re.Match[str]) -> str:
            in_old[:] = in_old or [self._meanings(old)]
            values = in_old[0].get(match[0]) or self.note_root().get(match[0]) or set()
            if len(values) > 1:
                raise UnknownMaskError(f"{match[0]} stands for several secrets here. Type the one that you mean.")
            if not values and _NAME.fullmatch(match[1]):
                raise UnknownMaskError(f"{match[0]} is not in what you are editing, so it stands for nothing.")
            return next(iter(values), match[0])

        return sealed_text.each_text(data, lambda text, key: masks.MASK.sub(meaning, text))

    def _meanings(self, value: Any) -> _Meanings:
        """A mask that the agent's own text holds stands for itself."""
        own: _Meanings = {}

        def note(text: str, key: str) -> str:
            own.update({match[0]: {match[0]} for match in masks.MASK.finditer(text)})
            return text

        with SECRETS.noting() as seen:
            shown = self._look(value)
        sealed_text.each_text(shown, note)
        hidden: _Meanings = {}
        for secret in seen:
            hidden.setdefault(masks.mask_for(secret.name), set()).add(secret.value)
        return own | hidden
