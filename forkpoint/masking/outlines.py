"""Recognises a secret in a text without knowing its value. That is how a web process masks a worker's secrets.

An outline has a secret's fingerprint and length, and a hint at where to look: whether each of its first characters has
an odd code. Only those places are fingerprinted, which would be slow for every place of a long text.
"""

from __future__ import annotations

import functools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from forkpoint.masking import keys, patterns, setting_names
from forkpoint.masking.keys import Key
from forkpoint.masking.known_secrets import Secret, Secrets

FORMAT = 1
LONGEST_HINT = 16
_PARITY = b"01" * 128


class Outline(NamedTuple):
    name: str
    proof: str
    length: int
    hint: str  # empty for a word or a short password, which is masked only where a password stands

    def sealed(self, key: Key) -> str:
        return key.seal(json.dumps([FORMAT, *self]))


def of(secrets: Secrets) -> list[Outline]:
    """For those that the environment or the agent's code supplies. The web process knows what people typed."""
    found = []
    for secret in secrets.all() if secrets.keys else ():
        name = secret.name.partition(" #")[0]  # without the tag of a variable that a step has set
        if name in os.environ or (secret.proof and not keys.is_sealed(secret.proof)):
            hint = "" if setting_names.is_ordinary(secret.value) else _parities(secret.value[:LONGEST_HINT]).decode()
            found.append(Outline(name, secrets.keys[0].proof(secret.value), len(secret.value), hint))
    return found


class OutlinedSecrets(Secrets):
    """Learns each outlined secret from the first text that holds it. Those sealed with another key are left out."""

    def __init__(self, given: Sequence[Key], sealed: Iterable[str]) -> None:
        super().__init__(given)
        # By hint and length, the key and the name for each proof.
        self._outlined: dict[tuple[bytes, int], dict[Key, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        for text in sealed:
            for key in (it for it in self.keys if it.has_made(text)):
                version, *fields = json.loads(key.open(text) or "[0]")
                if version == FORMAT:
                    outline = Outline(*fields)
                    self._outlined[outline.hint.encode(), outline.length][key].setdefault(outline.proof, outline.name)

    def find(self, text: str, key: object = "", remembers: bool = True) -> list[Any] | None:
        if self._outlined and text not in self.plain:
            self._recognise(text)
        return super().find(text, key, remembers)

    def _recognise(self, text: str) -> None:
        parities, credentials = _parities(text), functools.cache(lambda: patterns.places_of_credentials(text))
        for (hint, length), by_key in self._outlined.items():
            if length > len(text):
                continue
            starts = _places(hint, parities) if hint else credentials()
            for value in (text[at : at + length] for at in starts):
                for key, names in by_key.items():
                    if (name := names.get(key.proof(value))) and not self.knows(value):
                        self.add(Secret(name, value, self.keys[0].seal(value)))


def _parities(text: str) -> bytes:
    return text.encode("latin-1", "replace").translate(_PARITY)


def _places(hint: bytes, parities: bytes) -> Iterator[int]:
    at = -1
    while (at := parities.find(hint, at + 1)) >= 0:
        yield at
