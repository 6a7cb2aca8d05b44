"""Tells from the name and the value of a variable or a setting which part of it is secret."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from forkpoint.masking import patterns

SHORTEST = 8
_LONGEST_WORD = 15
_PASSWORD = re.compile(r"PASS(WORD|WD|PHRASE)S?($|_)|(^|_)PWD$|_PASS$")
_CREDENTIAL_WORD = r"(^|_)(API_?KEYS?|ACCESS_KEYS?|SECRET|TOKEN|CREDENTIALS?|AUTHORIZATION)"
_HAS_CREDENTIAL = re.compile(_CREDENTIAL_WORD + r"($|_)|(^|_)SECRETS$")
_ENDS_IN_CREDENTIAL = re.compile(_CREDENTIAL_WORD + r"(_KEY)?$")
_MAY_BE_CREDENTIAL = re.compile(r"(^|_)(KEYS?|TOKENS|PAT|SK|PW|PASS|AUTH|DSN)$")
_ENDS_IN_KEY = re.compile(r"_(KEY|PAT|SK)$|^KEY$")
_KEY_SHAPE = re.compile(r"(sk-|hf_|ghp_|gsk_|tvly-|lsv2_|xox[abp]-|AIza)[\w-]{12,}$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s/:]{12,}$")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_URL_PASSWORD = re.compile(r"[\w+:]+://[^/@:\s]*:([^/\s]+)@")
_URL_USER = re.compile(r"https?://([^/@:\s]+)@")
_IN_SETTINGS = re.compile(r"(?i)(?:^|[;\s?&])(?:password|pwd|accountkey|sharedaccesskey)=('[^']+'|[^;\s&]+)")
_UNPRONOUNCEABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{5}")


def secret_part(name: str, value: str) -> str | None:
    """The part of a variable or a setting that must stay hidden."""
    if url := _URL_PASSWORD.match(value):
        return url[1]
    words = _words(name)
    if os.path.isabs(value) and (words == "PWD" or os.path.exists(value)):
        return None
    if _PASSWORD.search(words) or _HAS_CREDENTIAL.search(words) or _KEY_SHAPE.match(value):
        return value or None
    if "\n" not in value and (inside := _IN_SETTINGS.search(value)):
        return inside[1]
    if words.endswith("DSN") and (url := _URL_USER.match(value)):
        return url[1]
    if "WEBHOOK" in words and value.startswith(("http://", "https://")):
        return value
    if _MAY_BE_CREDENTIAL.search(words) and (_RANDOM.match(value) or (_ENDS_IN_KEY.search(words) and len(value) >= 16)):
        return value
    return value if _is_one_credential(value) else None


def secret_in_data(name: str, value: str) -> str | None:
    """The same for a field of an input or an answer. Those are mostly data, so it takes more to count as a secret."""
    part, words = secret_part(name, value), _words(name)
    if not part or _PASSWORD.search(words):
        return part
    if part != value:
        return part if _URL_PASSWORD.match(value) or words.endswith("DSN") else None
    if _ENDS_IN_CREDENTIAL.search(words):
        return None if is_ordinary(value) or " " in without_scheme(value) else value
    is_key = _MAY_BE_CREDENTIAL.search(words) and _RANDOM.match(value) and not _UUID.match(value) and "." not in value
    return value if is_key or "WEBHOOK" in words else None


def pieces_of(name: str, secret: str) -> list[str]:
    """What else gives a secret away: each key of a list, a header's token, a password without its URL escapes."""
    listed = re.split(r"[\s,;|\"'\[\]]+", secret) if _words(name).endswith(("KEYS", "TOKENS", "KEY", "TOKEN")) else []
    found = dict.fromkeys([*listed, without_scheme(secret), unquote(secret)])
    return [piece for piece in found if piece != secret and not is_ordinary(piece) and "\n" not in secret]


def is_ordinary(value: str) -> bool:
    """Whether a value could be in a text by chance: a word, or anything short."""
    is_word = value.isalpha() and (value.islower() or value.istitle() or value.isupper())
    return len(value) < SHORTEST or (is_word and len(value) <= _LONGEST_WORD and not _UNPRONOUNCEABLE.search(value))


def names_a_password(name: str) -> bool:
    return bool(_PASSWORD.search(_words(name)))


def names_a_secret(name: str) -> bool:
    return names_a_password(name) or bool(_HAS_CREDENTIAL.search(_words(name)))


def without_scheme(value: str) -> str:
    return re.sub(r"^(Bearer|Basic|Token) ", "", value)


def texts_in(data: Any, path: str, name: str) -> Iterator[tuple[str, str, str]]:
    """The path, the nearest key and the value of each text in some JSON."""
    if isinstance(data, dict) and set(data) != {"$env"}:
        for key, item in data.items():
            yield from texts_in(item, f"{path}.{key}", str(key))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from texts_in(item, f"{path}.{index}", name)
    elif isinstance(data, str):
        yield path, name, data


def _is_one_credential(value: str) -> bool:
    return any(it.end - it.start == len(without_scheme(value)) for it in patterns.found_in(value))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[-200:]).upper()
