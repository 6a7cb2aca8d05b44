"""Keeps API keys out of everything that is stored or shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from .errors import RestoreError

SHORTEST = 8
HIDDEN = "••••••••"
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIALS?|AUTHORIZATION)($|_)")
_KEY_NAME = re.compile(r"(^|_)KEY$")
_KEY_SHAPE = re.compile(r"(sk-|hf_|ghp_|gsk_|tvly-|lsv2_|xox[abp]-|AIza)[\w-]{12,}$")
_URL_PASSWORD = re.compile(r"\w+://[^/@:\s]*:([^/@\s]+)@")


def secret_part(name: str, value: str) -> str | None:
    """The part of a named setting that must stay hidden."""
    if url := _URL_PASSWORD.match(value):
        return url[1]
    if os.path.isabs(value) and os.path.exists(value):
        return None
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).upper()
    if _SECRET_NAME.search(words) or _KEY_SHAPE.match(value) or (_KEY_NAME.search(words) and len(value) >= 16):
        return value or None
    return None


def hide_settings(data: Any, name: str = "") -> Any:
    """A run's config or context as it may be shown."""
    if isinstance(data, dict):
        return data if set(data) == {"$env"} else {key: hide_settings(item, key) for key, item in data.items()}
    if isinstance(data, list):
        return [hide_settings(item, name) for item in data]
    if isinstance(data, str) and (part := secret_part(name, data)):
        return data.replace(part, HIDDEN)
    return data


def mask_for(name: str) -> str:
    return f"[secret {name}]"


def _settings(data: Any, path: str, name: str) -> Iterator[tuple[str, str | None]]:
    if isinstance(data, dict):
        for key, item in data.items():
            yield from _settings(item, f"{path}.{key}", str(key))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _settings(item, f"{path}.{index}", name)
    elif isinstance(data, str):
        yield path, secret_part(name, data)


class Secrets:
    """The secrets that this process knows, by name. Stored text holds the name, never the value."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._environment: dict[Any, Any] = {}

    def learn(self, name: str, value: str | None) -> None:
        if value and len(value) >= SHORTEST and self._values.get(name) != value:
            # Replaced, not changed in place: other threads may be reading them.
            self._values = {**self._values, name: value}
            self._names = {value: name, **self._names}

    @property
    def version(self) -> object:
        """Another object whenever a secret is learnt."""
        return self._names

    def learn_environment(self) -> None:
        raw = getattr(os.environ, "_data", os.environ)  # decoding every variable would cost each step 0.1 ms
        if raw != self._environment:
            self._environment = dict(raw)
            for name, value in sorted(os.environ.items()):
                self.learn(name, secret_part(name, value))

    def learn_settings(self, name: str, data: Any) -> None:
        for path, value in _settings(data, name, name):
            self.learn(path, value)

    def split(self, text: str) -> list[str] | None:
        """Plain text and secrets' names in turn, or None if the text holds no secret."""
        if len(text) < SHORTEST:
            return None
        found = [value for value in self._names if value in text]
        if not found:
            return None
        parts = re.split(f"({'|'.join(map(re.escape, sorted(found, key=len, reverse=True)))})", text)
        parts[1::2] = [self._names[value] for value in parts[1::2]]
        return parts

    def join(self, parts: list[str]) -> str:
        for name in parts[1::2]:
            if name not in self._values:
                raise RestoreError(f"The state holds the value of {name}, which is not set now. Set it and try again.")
        return "".join(self._values[part] if index % 2 else part for index, part in enumerate(parts))

    def mask(self, text: str) -> str:
        parts = self.split(text)
        return text if parts is None else masked(parts)

    def mask_json(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.mask_json(item) for key, item in data.items()}
        if isinstance(data, (list, tuple)):
            return [self.mask_json(item) for item in data]
        return self.mask(data) if isinstance(data, str) else data

    def settled(self, text: str) -> int:
        """How much of a growing text can be stored without storing the start of a secret."""
        end = len(text)
        for value in self._names:
            start = text.find(value[:2], max(0, len(text) - len(value) + 1))
            while start >= 0 and not value.startswith(text[start:]):
                start = text.find(value[:2], start + 1)
            if start >= 0:
                end = min(end, start)
            elif text.endswith(value[0]) and not text.endswith(value):
                end = min(end, len(text) - 1)
        return end


def masked(parts: list[str]) -> str:
    return "".join(mask_for(part) if index % 2 else part for index, part in enumerate(parts))


SECRETS = Secrets()
