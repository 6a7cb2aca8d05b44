"""What stands in the place of a secret.

A stored text that held secrets is a list of parts: plain text and references in turn. A reference is a name, which
stands for today's value, or `[NAME, PROOF]`, which stands for one value only. `keys` describes a proof.

In what people typed, a secret is `[secret NAME sealed:PROOF]`. Both show as the mask `[secret NAME]`.
"""

from __future__ import annotations

import re
from typing import Any

HIDDEN = "••••••••"
MASK = re.compile(r"\[secret ([^\[\]\n]{1,300})\]")
SEALED = re.compile(r"\[secret ([^\[\]\n]{1,300}?) sealed:(1\.[0-9a-f.]{33}\.[0-9a-f]+)\]")
# The start of a fingerprint tells apart secrets that have no name of their own. A summary may have cut it short.
TAGGED = re.compile(r"(\[secret [^\[\]\n#]{1,300}) #([0-9a-f]{1,6})")

Reference = Any
Parts = list[Any]


def name_of(reference: Reference) -> str:
    return reference if isinstance(reference, str) else str(reference[0])


def are_parts(data: list[Any]) -> bool:
    references = (type(it) is str or (type(it) is list and list(map(type, it)) == [str, str]) for it in data[1::2])
    return len(data) % 2 == 1 and all(type(it) is str for it in data[::2]) and all(references)


def mask_for(name: str) -> str:
    return f"[secret {name}]"


def masked(parts: Parts) -> str:
    return "".join(mask_for(name_of(part)) if index % 2 else part for index, part in enumerate(parts))


def without_tags(text: str) -> str:
    return TAGGED.sub(r"\1", text)
