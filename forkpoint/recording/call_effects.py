"""What a call did besides returning, kept so that answering it from the recording does the same."""

from __future__ import annotations

from typing import Any

from forkpoint.values import data_summaries, pickles, shapes
from forkpoint.values.codec import ValueCodec


def raised(codec: ValueCodec, error: Exception) -> str:
    """An error that holds a connection, say, is kept as its class and its message."""
    encoder = codec.encoder()
    cell = encoder.exact(error)
    return encoder.exact(pickles.rebuild_error(type(error), (str(error),))) if encoder.lost else cell


def mutable_arguments(codec: ValueCodec, arguments: dict[str, Any]) -> dict[str, str]:
    encoder = codec.encoder()
    return {name: encoder.exact(value) for name, value in arguments.items() if not shapes.is_scalar(value)}


def changed_arguments(codec: ValueCodec, arguments: dict[str, Any], before: dict[str, str]) -> str | None:
    changed = {name: cell for name, cell in mutable_arguments(codec, arguments).items() if cell != before[name]}
    return codec.encoder().record(changed) if changed else None


def change_again(codec: ValueCodec, arguments: dict[str, Any], changed: str) -> None:
    for name, after in codec.decode(changed).items():
        become(arguments.get(name), after)


def become(value: Any, after: Any) -> None:
    """Changes a value in place to equal another, as far as it can be changed."""
    if type(value) is not type(after):
        return
    if isinstance(value, tuple):
        for part, new in zip(value, after, strict=False):
            become(part, new)
    elif isinstance(value, (list, bytearray)):
        value[:] = after
    elif data_summaries.is_a(value, "numpy", "ndarray"):
        value[...] = after
    elif hasattr(value, "clear") and (fill := getattr(value, "update", None) or getattr(value, "extend", None)):
        value.clear()
        fill(after)
    elif hasattr(value, "__dict__"):
        vars(value).clear()
        vars(value).update(vars(after))
