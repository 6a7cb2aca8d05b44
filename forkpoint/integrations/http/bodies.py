"""A body's bytes as data that a person can read, and back."""

from __future__ import annotations

import importlib
import json
import re
import zlib
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlencode

from forkpoint.store.calls import LARGEST_BODY

LARGEST_JSON = 1 << 20  # a larger one is stored as text, which is quicker
# The ways in which servers write JSON: the separators, the indent, and whether it is ASCII.
_STYLES = [
    [separators, indent, is_ascii]
    for separators, indent in (([",", ":"], None), ([", ", ": "], None), ([",", ": "], 2), ([",", ": "], 4))
    for is_ascii in (True, False)
]
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


def text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def as_bytes(data: str | bytes) -> bytes:
    return data if isinstance(data, bytes) else data.encode(errors="surrogatepass")


def parsed_json(text: str | bytes) -> list[Any]:
    """`[VALUE]` if it is a JSON object or array, and otherwise `[]`."""
    try:
        return [json.loads(text)] if text.lstrip()[:1] in ("{", "[", b"{", b"[") else []
    except (ValueError, RecursionError):
        return []


def style_of(text: str, data: Any) -> Any:
    """One that spells the data as that very text, or None."""
    plain = text.rstrip()
    return next(([*it, text[len(plain) :]] for it in _STYLES if spelt(data, [*it, ""]) == plain), None)


def spelt(data: Any, style: Any = None) -> str:
    separators, indent, is_ascii, end = style or [*_STYLES[2], ""]
    return json.dumps(data, separators=tuple(separators), indent=indent, ensure_ascii=is_ascii) + str(end)


def of_request(content_type: str, body: bytes) -> dict[str, Any]:
    """It has one key, which says what the body is: `json`, `form`, `parts`, `text` or `bytes`."""
    text = text_or_bytes(body)
    if boundary := re.search(r'(?i)multipart/.*boundary="?([^";]+)', content_type):
        return {"parts": [_part(it) for it in body.split(f"--{boundary[1]}".encode())[1:-1]]}
    if isinstance(text, bytes):
        return {"bytes": body}
    if found := parsed_json(text):
        return {"json": found[0]}
    if re.fullmatch(r"[\w.%+~*\[\]-]+=[^\s&]*(&[^\s&=]+=[^\s&]*)*", text):
        try:
            return {"form": grouped(parse_qsl(text, keep_blank_values=True, errors="strict"))}
        except UnicodeDecodeError:
            return {"text": text}
    return {"text": text}


def to_request(content: dict[str, Any]) -> bytes:
    if "json" in content:
        return spelt(content["json"]).encode()
    return urlencode(content["form"], doseq=True).encode() if "form" in content else as_bytes(content.get("text", ""))


def grouped(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """A name that comes more than once gets a list."""
    found: dict[str, list[str]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in found.items()}


def decoder(encoding: str) -> Callable[[bytes], bytes]:
    """For a `Content-Encoding`, a piece at a time. A client asks only for those whose library it has."""
    if encoding in _WINDOW_BITS:
        inflating = zlib.decompressobj(47)  # with either header
        return lambda data: inflating.decompress(data, LARGEST_BODY + 1)
    if encoding in ("br", "zstd"):
        return _decoder_of_urllib3(encoding)
    return lambda data: data


def encoded(encoding: str, chunks: list[bytes]) -> list[bytes] | None:
    """None if that encoding is not written here."""
    if encoding not in _WINDOW_BITS:
        return None
    deflating = zlib.compressobj(wbits=_WINDOW_BITS[encoding])
    pieces = [deflating.compress(chunk) + deflating.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks]
    return [*pieces[:-1], b"".join(pieces[-1:]) + deflating.flush()]


def _decoder_of_urllib3(encoding: str) -> Callable[[bytes], bytes]:
    """langchain-core brings urllib3, which knows the libraries for these. Without one, the bytes are not text."""
    response = importlib.import_module("urllib3.response")
    decompress: Callable[[bytes], bytes] = getattr(
        response, {"br": "BrotliDecoder", "zstd": "ZstdDecoder"}[encoding]
    )().decompress
    return decompress


def _part(data: bytes) -> dict[str, Any]:
    head, _, content = data.removeprefix(b"\r\n").removesuffix(b"\r\n").partition(b"\r\n\r\n")
    text = head.decode(errors="replace")
    named = dict(re.findall(r'; (name|filename)="([^"]*)"', text))
    return {
        **named,
        **dict(re.findall(r"(?i)(content-type): (.*?)\r?$", text, re.M)),
        "content": text_or_bytes(content),
    }
