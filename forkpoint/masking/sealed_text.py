"""Secrets in what people type: an input, settings, an answer or an edit. They are stored sealed, within the text."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.masking import keys, masks, setting_names
from forkpoint.masking.known_secrets import SECRETS, SETTINGS, Secret, Secrets
from forkpoint.masking.restorer import value_of

_NO_KEY = (
    "This holds a secret, and Forkpoint has no key to encrypt it with, so nothing was stored. Set FORKPOINT_SECRET_KEY,"
    " or make your configuration folder writable."
)


def learn(secrets: Secrets, part: str, data: Any) -> None:
    """Has `secrets` know what is named like a secret in some JSON. `part` is `config`, `input` or the like."""
    is_setting = f"{part}.".startswith(SETTINGS)
    judge = setting_names.secret_part if is_setting else setting_names.secret_in_data
    for path, key, value in setting_names.texts_in(data, part, part):
        secret = None if masks.SEALED.search(value) else judge(key, value)
        if secret and not masks.MASK.fullmatch(secret) and (is_setting or not secrets.knows(secret)):
            name = re.sub(r"[\[\]\n#]", "_", path)[:200]
            secrets.add(secrets.sealed(name, secret))
            for at, piece in enumerate(setting_names.pieces_of(key, secret)):
                secrets.add(secrets.sealed(f"{name}.{at}", piece))


def sealed(secrets: Secrets, data: Any) -> Any:
    """The JSON as it may be stored."""

    def token(secret: Secret) -> str:
        if not secrets.keys:
            raise InvalidError(_NO_KEY)
        proof = secret.proof if keys.is_sealed(secret.proof) else secrets.keys[0].seal(secret.value)
        return masks.mask_for(f"{secret.name} sealed:{proof}")

    def seal(text: str, key: str) -> str:
        parts = secrets.find(text, key) or [text]
        return "".join(token(it) if at % 2 else it for at, it in enumerate(parts))

    return each_text(data, lambda text, key: between_sealed(text, lambda plain: seal(plain, key)))


def unsealed(data: Any, secrets: Secrets = SECRETS) -> Any:
    """The JSON as it was typed."""
    return each_text(data, lambda text, key: masks.SEALED.sub(lambda it: value_of(secrets, it[1], it[2]), text))


def shown(data: Any) -> Any:
    """The JSON with a mask for each secret."""
    return each_text(data, lambda text, key: masks.SEALED.sub(lambda it: masks.mask_for(it[1]), text))


def hide_settings(data: Any) -> Any:
    """A run's config or context as it may be shown."""
    return each_text(data, lambda text, key: masks.SEALED.sub(masks.HIDDEN, text))


def each_text(data: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Changes every text, keys too. `change` also gets the nearest key."""
    if isinstance(data, dict):
        return {
            change(name, "") if isinstance(name, str) else name: each_text(item, change, str(name))
            for name, item in data.items()
        }
    if isinstance(data, list):
        return [each_text(item, change, key) for item in data]
    return change(data, key) if isinstance(data, str) else data


def between_sealed(text: str, change: Callable[[str], str]) -> str:
    if "[" not in text:  # far quicker than the pattern, in a long text
        return change(text)
    pieces, at = [], 0
    for match in masks.SEALED.finditer(text):
        pieces += [change(text[at : match.start()]), match[0]]
        at = match.end()
    return "".join([*pieces, change(text[at:])])
