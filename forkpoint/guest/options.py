"""What a program records, from the arguments of `forkpoint.record` and from the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from forkpoint import pointers, settings
from forkpoint.errors import InvalidError

ANY_DEPTH = "**"


class Options(NamedTuple):
    sample: float
    only_failed: bool
    hidden: list[list[str]]  # paths
    spool_bytes: int
    file_bytes: int


def chosen(sample: float | None, only_failed: bool | None, hide: Sequence[str] | str | None) -> Options:
    """The fields that the environment hides stay hidden, whatever the program says."""
    name, share = ("FORKPOINT_SAMPLE", settings.number("FORKPOINT_SAMPLE", 1)) if sample is None else ("sample", sample)
    if not isinstance(share, (int, float)) or not 0 <= share <= 1:
        raise InvalidError(f"{name} is the share of calls to record, from 0 to 1. It is {share!r}.")
    listed = ",".join([os.environ.get("FORKPOINT_HIDE", ""), hide if isinstance(hide, str) else ""])
    texts = [*re.findall(r"[^,;\s]+", listed), *(() if isinstance(hide, str) else hide or ())]
    return Options(
        share,
        settings.is_on("FORKPOINT_ONLY_FAILED") if only_failed is None else only_failed,
        list(map(_path, texts)),
        int(settings.number("FORKPOINT_SPOOL_MB", 500) * (1 << 20)),
        file_bytes(),
    )


def file_bytes() -> int:
    """Of the largest file that is stored. With 0, files are not followed."""
    return int(settings.number("FORKPOINT_FILE_MB", 4) * (1 << 20))


def _path(text: str) -> list[str]:
    """A pointer such as `/customer/email`, or with dots, which may then start at any depth."""
    if not isinstance(text, str) or not text.strip("/.*") or re.search("[\"'“”‘’\\[\\]]", text):
        raise InvalidError(f"{text!r} does not name a field to hide. Write it as /customer/email, or as email.")
    return pointers.split(text.rstrip("/")) if text.startswith("/") else [ANY_DEPTH, *text.strip(".").split(".")]
