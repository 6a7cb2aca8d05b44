"""Masks what was stored before it was known to be a secret, and keeps fingerprints out of an export."""

from __future__ import annotations

import re
from typing import Any

from forkpoint.masking import HIDDEN, masks, sealed_text, setting_names
from forkpoint.values.cells import Cells
from runs.actions.secret_sealer import Sealer
from runs.models import Run
from runs.queries import values

_TELLING = 4  # characters of a secret, where a summary cut it short


class Mask:
    """Masks an export.

    It knows the secrets of this process's environment, of the agent's, and those typed into the whole family.
    """

    def __init__(self, run: Run, cells: Cells) -> None:
        sealer = Sealer(run.agent)
        self._secrets = sealer.secrets
        self._tags: dict[str, list[str]] = {}
        for member in Run.objects.filter(family=run.family).only("config", "context", "input", "turns"):
            given = [values.read(cell, cells).json() for cell in (member.input, member.turns)]
            sealer.recall([member.config, member.context, given])
            self._secrets.learn_settings("input", given)

    def text(self, text: str) -> str:
        return masks.TAGGED.sub(self._numbered, self._secrets.mask(sealed_text.shown(text)))

    def summary(self, text: str) -> str:
        *cut, rest = self.text(text).split("…")
        return "…".join([*map(self._without_start_of_secret, cut), rest])

    def unsealed_parts(self, text: str) -> str:
        """For a file that can be loaded, in which the masks that are there must stay as they are."""
        return sealed_text.between_sealed(text, self._secrets.mask)

    def summary_with_tags(self, text: str) -> str:
        *cut, rest = self.unsealed_parts(text).split("…")
        return "…".join([*map(self._without_start_of_secret, cut), rest])

    def values(self) -> list[str]:
        """Those that can be in no text by chance."""
        return [it for it in self._secrets.values() if not setting_names.is_ordinary(it)]

    def json(self, data: Any) -> Any:
        return sealed_text.each_text(data, lambda text, key: self.text(text))

    def _numbered(self, mask: re.Match[str]) -> str:
        """A count takes the place of the fingerprint that tells secrets of one name apart."""
        tags = self._tags.setdefault(mask[1], [])
        if mask[2] not in tags:
            tags.append(mask[2])
        return f"{mask[1]} {count}" if (count := tags.index(mask[2]) + 1) > 1 else mask[1]

    def _without_start_of_secret(self, text: str) -> str:
        end = self._secrets.before_start_of_known(text)
        return text[:end] + HIDDEN if len(text) - end >= _TELLING else text
