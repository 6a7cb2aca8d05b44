"""The secrets that a process knows. It finds them in text, and takes them out."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from forkpoint.masking import keys, masks, patterns, setting_names
from forkpoint.masking.keys import Key
from forkpoint.masking.masks import Parts, Reference

MOST_FOUND = 100  # secrets that were found by their form, and are then looked for by their value too
MOST_REMEMBERED, LONGEST_REMEMBERED = 10_000, 200  # of the texts that are known to hold no secret
SLOW_TO_SEARCH = 1 << 16  # characters
SETTINGS = ("config.", "context.")
_SEEN: ContextVar[list[Secret] | None] = ContextVar("secrets_seen", default=None)


@dataclass(frozen=True)
class Secret:
    name: str
    value: str
    proof: str = ""  # empty where there is no key
    rotates: bool = False  # a text that is nothing but this credential takes its value of the day
    variable: str = ""  # all of the variable or setting that it came from

    @property
    def is_password(self) -> bool:
        """A person may have chosen it, unlike a key. The secret part of a URL or a connection string counts."""
        return self.variable not in ("", self.value) or setting_names.names_a_password(self.name)

    def reference(self, text: str | None) -> Reference:
        """How it is stored as a part of that text."""
        is_whole = text is not None and (text == self.variable or setting_names.without_scheme(text) == self.value)
        return self.name if self.rotates and (is_whole or text == self.value) else [self.name, self.proof]


class Secrets:
    def __init__(self, given: Sequence[Key] = ()) -> None:
        self.keys = list(given)  # the first one makes new proofs
        # Replaced, not changed in place: other threads may be reading them.
        self._today: dict[str, Secret] = {}  # by name
        self._distinct: dict[str, Secret] = {}  # by value, those that are masked anywhere
        self._ordinary: dict[str, Secret] = {}  # by value, those that are masked only where a password stands
        self.plain: set[str] = set()  # short texts that hold none of those. Each step has the same ones again
        self._long_plain: set[tuple[int, int]] = set()  # the hash and the length of each long one
        self.version = object()  # another one whenever a secret is learnt
        self._environment: dict[Any, Any] = {}
        self._found = 0
        self.uses_placeholders = False  # a file is being replayed, so no secret's value is known or needed
        self.finds_by_form = True

    def own(self) -> Secrets:
        """Itself. `SECRETS` may stand for the caller's, which it then looks up for each attribute."""
        return self

    def learn(self, name: str, value: str | None, variable: str = "") -> None:
        """Of a secret that the environment, the agent's code or the run's settings supply."""
        if not value or ((known := self._today.get(name)) and (known.value, known.variable) == (value, variable)):
            return
        secret = Secret(name, value, self.keys[0].proof(value) if self.keys else "", True, variable)
        self._today = {**self._today, name: secret}
        if len(value) >= setting_names.SHORTEST or secret.is_password:
            self.add(secret)

    def learn_variable(self, name: str, value: str, key: str | None = None) -> None:
        """`key` is the name that tells whether it is a secret, if that is not the name to show."""
        if part := setting_names.secret_part(key or name, value):
            self.learn(name, part, value)
            for at, piece in enumerate(setting_names.pieces_of(key or name, part)):
                self.learn(f"{name}.{at}", piece)

    def learn_environment(self) -> None:
        for name, value in self._changed_environment():
            self.learn_variable(name, value)

    def learn_what_a_step_set(self) -> None:
        """A fork's environment will not have these variables, so their values are stored."""
        for name, value in self._changed_environment():
            part = setting_names.secret_part(name, value)
            if part and len(part) >= setting_names.SHORTEST and not self.knows(part):
                self.add(self.sealed(name, part))

    def _changed_environment(self) -> list[tuple[str, str]]:
        raw = getattr(os.environ, "_data", os.environ)  # decoding every variable would cost each step 0.1 ms
        if raw == self._environment:
            return []
        self._environment = dict(raw)
        return sorted(os.environ.items())

    def learn_settings(self, name: str, data: Any) -> None:
        for path, key, value in setting_names.texts_in(data, name, name):
            if not masks.SEALED.search(value):
                self.learn_variable(path, value, key)

    def add(self, secret: Secret) -> None:
        """Masks it from now on. A value keeps its first name, unless only the new one can bring it back."""
        known = self._distinct.get(secret.value) or self._ordinary.get(secret.value)
        if known and (keys.is_sealed(known.proof) or not keys.is_sealed(secret.proof)):
            return
        if setting_names.is_ordinary(secret.value):
            self._ordinary = {**self._ordinary, secret.value: secret}
        else:
            self._distinct = {**self._distinct, secret.value: secret}
        self.plain, self._long_plain, self.version = set(), set(), object()

    def adopt(self, other: Secrets) -> None:
        """Masks all that the other does."""
        for secret in other.all():
            self.add(secret)

    def learn_found(self, name: str, value: str) -> None:
        """Of a credential that a step sent or was sent. Nothing will supply it again, so its value is stored."""
        if self._found < MOST_FOUND and not self.knows(value):
            self._found += 1
            self.add(self.sealed(name, value))

    def today(self, name: str) -> Secret | None:
        return self._today.get(name)

    def placeholder(self, name: str) -> str:
        """A value that is masked as the secret of this name was."""
        if secret := self._today.get(name):
            return secret.value
        self.add(Secret(name, value := placeholder_for(name), keys.LEFT_OUT, name.startswith(SETTINGS)))
        return value

    def variables(self) -> list[str]:
        """The names of the environment's variables whose whole value is a secret."""
        return sorted(name for name, it in self._today.items() if os.environ.get(name) == it.value)

    def variable_with(self, value: str) -> str | None:
        """The name under which the environment or the run's settings supply it."""
        return next((name for name, secret in self._today.items() if secret.value == value), None)

    def all(self) -> list[Secret]:
        return [*self._distinct.values(), *self._ordinary.values()]

    def values(self) -> list[str]:
        return [*self._distinct, *self._ordinary]

    def knows(self, value: str) -> bool:
        return value in self._distinct or value in self._ordinary

    def sealed(self, name: str, value: str) -> Secret:
        """A secret that nothing will supply again, so its value is stored."""
        if not self.keys:
            return Secret(name, value)
        is_setting = name.startswith(SETTINGS)
        name = name if is_setting else f"{name} #{self.keys[0].fingerprint(value)[:6]}"
        return Secret(name, value, self.keys[0].seal(value), is_setting)

    def find(self, text: str, key: object = "", remembers: bool = True) -> list[Any] | None:
        """Plain text and `Secret`s in turn, or None if the text holds no secret. `key` is the field that holds it."""
        if text in self.plain or self._is_plain(text):
            return None
        if text in self._ordinary and isinstance(key, str) and setting_names.names_a_secret(key):
            parts: list[Any] = ["", self._ordinary[text], ""]
        elif len(text) < setting_names.SHORTEST:
            return None
        else:
            parts = _with_each(self._with_distinct(text), self._with_ordinary)
            parts = _with_each(parts, lambda plain: self._with_found(plain, remembers))
        if len(parts) == 1:
            return None
        if (seen := _SEEN.get()) is not None:
            seen += parts[1::2]
        return parts

    def split(self, text: str, key: object = "", is_exact: bool = False) -> Parts | None:
        """The text as it is stored. `is_exact` keeps even a whole credential from taking another day's value."""
        if parts := self.find(text, key):
            parts[1::2] = [secret.reference(None if is_exact else text) for secret in parts[1::2]]
        return parts

    def mask(self, text: str) -> str:
        """A text that is only shown may hold the start of a key, so nothing is learnt from it."""
        if text in self.plain or not (parts := self.find(text, remembers=False)):
            return text
        return "".join(masks.mask_for(part.name) if at % 2 else part for at, part in enumerate(parts))

    def fingerprint(self, value: Any, text: str) -> str | None:
        """Of the text that spells a value, if that holds a secret. A plain digest would let it be guessed."""
        has_secret = self.find(text, remembers=False) or (isinstance(value, str) and self.knows(value))
        return self.keys[0].fingerprint(text) if has_secret and self.keys else None

    def mask_json(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.mask_json(item) for key, item in data.items()}
        if isinstance(data, (list, tuple)):
            return [self.mask_json(item) for item in data]
        return self.mask(data) if isinstance(data, str) else data

    def settled(self, text: str) -> int:
        """How much of a growing text can be stored without storing the start of a secret."""
        return min(self.before_start_of_known(text), patterns.unfinished_from(text))

    def before_start_of_known(self, text: str) -> int:
        end = len(text)
        for value in self._distinct:
            start = text.find(value[:2], max(0, len(text) - len(value) + 1))
            while start >= 0 and not value.startswith(text[start:]):
                start = text.find(value[:2], start + 1)
            if start >= 0:
                end = min(end, start)
            elif text.endswith(value[0]) and not text.endswith(value):
                end = min(end, len(text) - 1)
        return end

    @contextmanager
    def noting(self) -> Iterator[list[Secret]]:
        """Yields the secrets that are masked within the block, in their order."""
        seen: list[Secret] = []
        token = _SEEN.set(seen)
        try:
            yield seen
        finally:
            _SEEN.reset(token)

    def _is_plain(self, text: str) -> bool:
        """A quick answer for nearly every text."""
        # Taken first, so that they are dropped if another thread learns a secret meanwhile.
        plain, long_plain = self.plain, self._long_plain
        identity = (hash(text), len(text)) if len(text) >= SLOW_TO_SEARCH and self.finds_by_form else None
        if identity in long_plain:
            return True
        if len(text) < setting_names.SHORTEST:
            if text in self._ordinary:
                return False
        elif any(map(text.__contains__, (*self._distinct, *self._ordinary))) or (
            self.finds_by_form and patterns.found_in(text)
        ):
            return False
        if len(text) <= LONGEST_REMEMBERED:
            if len(plain) >= MOST_REMEMBERED:
                plain.clear()
            plain.add(text)
        elif identity and len(long_plain) < MOST_REMEMBERED:
            long_plain.add(identity)
        return True

    def _with_distinct(self, text: str) -> list[Any]:
        known = self._distinct
        if not (found := [value for value in known if value in text]):
            return [text]
        parts: list[Any] = re.split(f"({'|'.join(map(re.escape, sorted(found, key=len, reverse=True)))})", text)
        parts[1::2] = [known[value] for value in parts[1::2]]
        return parts

    def _with_ordinary(self, text: str) -> list[Any]:
        spans = [
            (*match.span(), secret)
            for value, secret in self._ordinary.items()
            if value in text
            for match in re.finditer(re.escape(value), text)
            if patterns.is_given_as_credential(text, *match.span())
        ]
        return _cut(text, sorted(spans, key=lambda span: (span[0], -span[1])))

    def _with_found(self, text: str, remembers: bool) -> list[Any]:
        spans = [(start, end, self.sealed(kind, text[start:end])) for start, end, kind in patterns.found_in(text)]
        for _, _, secret in spans:
            if remembers and self._found < MOST_FOUND and not setting_names.is_ordinary(secret.value):
                self._found += 1
                self.add(secret)
        return _cut(text, spans)


def placeholder_for(name: str) -> str:
    return f"placeholder-{zlib.crc32(ascii(name).encode()):010}"


def _with_each(parts: list[Any], split: Callable[[str], list[Any]]) -> list[Any]:
    """Splits the plain parts further."""
    if len(parts) == 1:
        return split(parts[0])
    return [piece for at, part in enumerate(parts) for piece in ([part] if at % 2 else split(part))]


def _cut(text: str, spans: list[tuple[int, int, Secret]]) -> list[Any]:
    parts, at = list[Any](), 0
    for start, end, secret in spans:
        if start >= at:
            parts += [text[at:start], secret]
            at = end
    return [*parts, text[at:]]


SECRETS = Secrets()
