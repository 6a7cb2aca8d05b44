"""Files that a person attaches to a message, in the forms that the libraries take, and stored ones for download."""

from __future__ import annotations

import base64
import binascii
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from forkpoint.errors import InvalidError, TooLargeError

LARGEST, MOST = 10 << 20, 10  # bytes in all, and files
TOO_MUCH = f"A message takes at most {MOST} files, of {LARGEST >> 20} MB in all."
PDF = "application/pdf"
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": PDF,
}


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def as_text(self) -> str:
        """Not every provider takes a text file, and every one takes text."""
        try:
            text = self.data.decode("utf-16" if self.data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise InvalidError(f"{self.name} is not a PNG, JPEG, GIF or WebP image, a PDF, or text in UTF-8.")
        return f"{self.name}:\n{text}"


def media_type(data: bytes) -> str | None:
    """By its first bytes, since a file's name and a message's claim may be wrong."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)


def check(files: list[Attachment]) -> None:
    if len(files) > MOST or sum(len(it.data) for it in files) > LARGEST:
        raise TooLargeError(TOO_MUCH)
    if empty := next((it for it in files if not it.data), None):
        raise InvalidError(f"{empty.name} is empty.")


def as_content(text: str, files: list[Attachment]) -> str | list[dict[str, Any]]:
    """A LangChain message's content, in blocks that both langchain-core 0.3 and 1 convert for each provider."""
    return [*([{"type": "text", "text": text}] if text.strip() else []), *map(_block, files)] if files else text


def as_task(text: str, files: list[Attachment]) -> dict[str, Any]:
    """The arguments of a smolagents agent's `run`."""
    if pdf := next((it for it in files if media_type(it.data) == PDF), None):
        raise InvalidError(f"{pdf.name} cannot be sent: a smolagents agent takes only images and text files.")
    images = [it.encoded for it in files if media_type(it.data)]
    task = "\n\n".join(filter(None, [text, *(it.as_text for it in files if not media_type(it.data))]))
    if not task.strip():
        raise InvalidError("A smolagents agent needs a task with its images. Type one.")
    return {"task": task, **({"images": images} if images else {})}


def decoded(text: str) -> bytes:
    """The bytes of base64, or of a `data:` address."""
    head, _, body = text.partition(",") if text.startswith("data:") else (";base64", "", text)
    try:
        return base64.b64decode(body) if head.endswith(";base64") else unquote_to_bytes(body)
    except (binascii.Error, ValueError):
        raise InvalidError("This attachment is not valid base64. The State tab has it as it is stored.") from None


def _block(file: Attachment) -> dict[str, Any]:
    kind = media_type(file.data)
    if kind == PDF:
        return {"type": "file", "source_type": "base64", "mime_type": PDF, "data": file.encoded, "filename": file.name}
    if kind:
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{file.encoded}"}}
    return {"type": "text", "text": file.as_text}
