"""Takes the secrets out of a source file, and puts them back."""

from __future__ import annotations

import copy
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from forkpoint.masking import keys, restorer, setting_names
from forkpoint.masking.keys import Key
from forkpoint.masking.known_secrets import Secret, Secrets
from forkpoint.masking.masks import Parts

_VALUE = r"""(?P<value>(?:Bearer |Basic |Token )?[^\s"'{}]{4,2000})"""
_QUOTED = re.compile(rf"""[rb]?(["']){_VALUE}\1""")
# What stands before a literal: `name = `, `name: str = `, `"name": `, `["name"] = `, or `"NAME", ` as in `getenv`.
_NAMED = re.compile(r"""(?:([\w-]+)["']?\]?(?:: ?[\w |]+)? *[=:]|["']([A-Z][A-Z\d_]+)["'],)\s*(?:\w*\(\s*)?$""")
_UNQUOTED = re.compile(rf"(?m)^[ \t-]*(?P<name>[\w.-]+) *[=:] *{_VALUE}[ \t]*(?:#.*)?\r?$")
_MAY_NAME_ONE = re.compile(r"(?i)key|token|secret|pass|pw|auth|credential|dsn|webhook|_pat|_sk")
_A_VARIABLE = re.compile(r"\$.*|[A-Z]+(_[A-Z]+)+")
_NAME_WITHIN = 100  # characters before its value


def split(secrets: Secrets, text: str, is_python: bool) -> Parts:
    """Besides the secrets that any text loses, a literal counts if it is given to a name such as `api_key`.

    Every value is sealed, since the file was its only supply. One of several lines is sealed by the line, so that the
    masked text has the same line numbers.
    """
    own = copy.copy(secrets)
    for name, value in _named_literals(text, is_python):
        if (part := setting_names.secret_in_data(name, value)) and not _A_VARIABLE.fullmatch(part):
            token = setting_names.without_scheme(part)
            if not own.knows(token):
                own.add(own.sealed(name, token))
    found = own.find(text, remembers=False) or [text]
    parts: list[Any] = [found[0]]
    for secret, after in zip(found[1::2], found[2::2], strict=True):
        for at, piece in enumerate(re.split(r"(\r?\n[ \t]*)", secret.value)):
            if at % 2 or not piece:
                parts[-1] += piece
            else:
                parts += [_sealed(own, secret, piece).reference(None), ""]
        parts[-1] += after
    return parts


def joined(secrets: Secrets, parts: Parts) -> str:
    """The file as it was. `secrets` learns its values. Raises MissingSecretError if its keys cannot open one."""
    return "".join(restorer.value_of(secrets, *part) if at % 2 else part for at, part in enumerate(parts))


def digest(text: str, key: Key | None) -> str:
    """Pass a key for a text with secrets, which a plain digest would let someone guess."""
    return key.fingerprint(text) if key else hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def _sealed(secrets: Secrets, secret: Secret, piece: str) -> Secret:
    if piece == secret.value and keys.is_sealed(secret.proof):
        return secret
    return secrets.sealed(secret.name.partition(" #")[0], piece)


def _named_literals(text: str, is_python: bool) -> Iterator[tuple[str, str]]:
    for literal in _QUOTED.finditer(text):
        before = text[max(0, literal.start() - _NAME_WITHIN) : literal.start()]
        if _MAY_NAME_ONE.search(before) and (named := _NAMED.search(before)):
            is_an_argument = named[0].rstrip().endswith("(") and "Secret" not in named[0].rpartition("=")[2]
            if not is_an_argument:
                yield named[1] or named[2], literal["value"]
    if not is_python:
        yield from ((it["name"], it["value"]) for it in _UNQUOTED.finditer(text))
