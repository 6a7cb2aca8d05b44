"""Text from agents, made fit for a database column or a page."""

from __future__ import annotations

import re

from forkpoint.masking import SECRETS

_ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")


def printable(text: str) -> str:
    """Spells out what neither PostgreSQL nor UTF-8 can hold: NUL and lone surrogates."""
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace").decode()


def storable(text: str) -> str:
    return printable(SECRETS.mask(text))


def without_colour(text: str) -> str:
    return _ANSI.sub("", text)


def one_line(text: str, limit: int) -> str:
    line = " ".join(SECRETS.mask(text)[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def shortened(text: str, limit: int) -> str:
    """Its start and its end, with a mark between. Secrets are masked first, so that no cut hides one."""
    if len(text) <= limit or len(text := SECRETS.mask(text)) <= limit:
        return text
    return f"{text[: limit // 2]}\n[cut: {len(text) - limit:,} characters]\n{text[-limit // 2 :]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
