"""Secrets inside bytes, such as a bytearray or the memory of an array of text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from forkpoint.masking.known_secrets import SECRETS, Secrets
from forkpoint.masking.masks import Parts, without_tags
from forkpoint.masking.restorer import RESTORER

_TEXT_FORMAT = re.compile(r"[@=<>!|]?([Bbc]|\d*[sw]|T\{.*[sw]:.*)")  # of a buffer: bytes, text, or records with text
_WIDE = "utf-32-le"  # how NumPy keeps text


def split(data: bytes | bytearray, is_exact: bool, secrets: Secrets = SECRETS) -> tuple[Parts, str] | None:
    """The parts and their encoding, or None if the bytes hold no secret."""
    for text, encoding in _readings(data):
        if parts := secrets.split(text, is_exact=is_exact):
            return parts, encoding
    return None


def join(parts: Parts, encoding: str = "latin-1") -> bytes:
    """Format 1 names no encoding."""
    return RESTORER.join(parts).encode(encoding)


def masked(data: bytes | bytearray) -> bytes:
    for text, encoding in _readings(data):
        if (hidden := SECRETS.mask(text)) != text:
            return without_tags(hidden).encode(encoding, "replace")
    return bytes(data)


def may_hold_text(memory: memoryview) -> bool:
    return bool(_TEXT_FORMAT.fullmatch(memory.format))


def _readings(data: bytes | bytearray) -> Iterator[tuple[str, str]]:
    """Any bytes can be read as Latin-1, in which a key's ASCII stays as it is."""
    try:
        yield data.decode("utf-8"), "utf-8"
    except UnicodeDecodeError:
        yield data.decode("latin-1"), "latin-1"
    with suppress(UnicodeDecodeError):
        yield data.decode(_WIDE), _WIDE
