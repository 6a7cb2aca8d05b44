"""Which kind of answer a question's form starts on, when it has no schema. It is a guess, and the person can switch."""

from __future__ import annotations

import re
from typing import Any

_SIGNS = [  # the first that is found decides
    ("yes-no", r"\b(true|yes|y) ?(or|/) ?(false|no|n)\b"),
    ("json", r"\bjson\b"),
    ("number", r"\bhow (many|much|old)\b|\b(what|enter|type|give)( is)?( an?| the)? (amount|quantity|price)\b"),
    ("yes-no", r"(^|[.!:\n] *)(is|are|do|does|did|may|shall|should|approve|confirm)\b((?!\bor\b)[^.?])*\?"),
    ("text", r"(^|[.!:,\n] *)(wh(at|ich|o|om|ere|en|y)|how|any)\b[^.]*\?|\bor\b[^.]*\?"),
    ("text", r"(^|[.!:?\n] *|please |you )(enter|type|provide|describe|explain|give|tell|write|name|choose)\b"),
    ("yes-no", r"\?|\b(approve|confirm|proceed|continue)\b"),
]
_ASKING_KEYS = ("question", "prompt", "message", "instruction")
_LONGEST = 1000


def of(asked: Any) -> str:
    if isinstance(asked, dict):
        texts = {key: it for key, it in asked.items() if isinstance(it, str)}
        named = [texts[key] for key in _ASKING_KEYS if key in texts]
        asked = next(iter(named or [it for it in texts.values() if it.rstrip().endswith("?")]), "")
    words = asked[-_LONGEST:].casefold() if isinstance(asked, str) else ""
    return next((kind for kind, sign in _SIGNS if re.search(sign, words)), "text")
