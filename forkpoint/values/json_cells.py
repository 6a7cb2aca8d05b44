"""From plain JSON to its cell. It pickles nothing, so the web process can use it.

A value gets the cell that `Encoder` gives it, so a text in an input and in a checkpoint is one blob. Secrets are not
looked for: seal the JSON first.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from forkpoint.values.cells import INLINE, PAGE, compact
from forkpoint.values.stored_value import Value

Put = Callable[[bytes], str]  # stores a blob, and returns its digest


def encode(data: Any, put: Put) -> str:
    """A `Value` within the data is stored already, and keeps its cell."""
    if isinstance(data, Value):
        return data.text
    if isinstance(data, dict):
        pairs = [f"[{compact(key)},{encode(item, put)}]" for key, item in data.items()]
        return keep(f'["dict",{paged(pairs, put)}]', put)
    if isinstance(data, (list, tuple)):
        return keep(f'["list",{paged([encode(item, put) for item in data], put)}]', put)
    return keep(compact(data), put) if isinstance(data, str) else compact(data)


def keep(cell: str, put: Put) -> str:
    """The cell itself if it is short, and otherwise a reference to its blob."""
    return cell if len(cell) <= INLINE else f'{{"#":"{put(cell.encode())}"}}'


def paged(cells: list[str], put: Put) -> str:
    """The `items` of a list or a dict."""
    if len(cells) <= PAGE:
        return f"[{','.join(cells)}]"
    span = PAGE
    while span * PAGE < len(cells):
        span *= PAGE
    pages = [put(paged(cells[at : at + span], put).encode()) for at in range(0, len(cells), span)]
    return compact({"count": len(cells), "pages": pages})
