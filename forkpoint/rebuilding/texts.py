"""Takes secrets, the working folder and the home folder out of the texts in a recipe."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

from forkpoint.masking import SECRETS, setting_names
from forkpoint.masking.known_secrets import Secret
from forkpoint.rebuilding.watched import Watch

_HOME = os.path.expanduser("~")
_NAMES_ONE = re.compile(r"(?i)(api.?key|secret|cookie)$")
_MAY_NAME_ONE = re.compile(
    r"(?i)key|token|secret|passw|pwd|_pass$|auth|credential|dsn|webhook|cookie|(^|_)(pat|sk|pw)$"
)


class Texts:
    """Besides the secrets that the process knows, it finds those that only their names give away."""

    def __init__(self) -> None:
        self._found: dict[str, Secret] = {}
        self._has_missed_one = False
        self._seen: dict[str, tuple[Any, ...] | None] = {}

    def learn_from(self, named: dict[Any, Any]) -> None:
        for name, value in list(named.items()):
            if type(value) is str and type(name) is str and value and _may_name_one(name):
                self.add(name, value if _NAMES_ONE.search(name) else setting_names.secret_in_data(name, value))

    def add(self, name: str, value: str | None) -> None:
        value = setting_names.without_scheme(value or "")
        if value and value not in self._found and not SECRETS.find(value, name, remembers=False):
            self._found[value] = SECRETS.sealed(re.sub(r"[^\w.-]", "", name)[:40], value)
            self._has_missed_one |= any(self._holds(text, value) for text in self._seen)
            self._seen = {text: it for text, it in self._seen.items() if not self._holds(text, value)}

    def found(self) -> list[Secret]:
        return list(self._found.values())

    def has_missed_one(self) -> bool:
        """Whether a text was let through before its secret was found, since this was last asked."""
        has_missed, self._has_missed_one = self._has_missed_one, False
        return has_missed

    def reference(self, text: str) -> tuple[Any, ...] | None:
        if text not in self._seen:
            self._seen[text] = self._reference(text)
        return self._seen[text]

    def _reference(self, text: str) -> tuple[Any, ...] | None:
        if not self._found and len(text) < setting_names.SHORTEST:
            return None
        parts: list[Any] = SECRETS.split(text) or [text]
        for value, secret in self._found.items():
            parts = [new for at, it in enumerate(parts) for new in ([it] if at % 2 else self._split(it, value, secret))]
        if len(parts) > 1:
            return "secret", parts
        for tag, folder in (("in folder", Watch.folder), ("at home", _HOME)):
            if len(folder) > 1 and folder in text and len(pieces := _around(folder).split(text)) > 1:
                return tag, pieces
        return None

    def _split(self, text: str, value: str, secret: Secret) -> list[Any]:
        if not self._holds(text, value):
            return [text]
        return [it for piece in text.split(value) for it in (secret.reference(None), piece)][1:]

    def _holds(self, text: str, value: str) -> bool:
        return setting_names.without_scheme(text) == value if setting_names.is_ordinary(value) else value in text


@functools.lru_cache(maxsize=4096)
def _may_name_one(name: str) -> bool:
    return len(name) < 100 and bool(_MAY_NAME_ONE.search(name))


def _around(folder: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.-]){re.escape(folder)}(?![\w-]|\.\w)")
