"""Values as data, for crossing into or out of a sandbox. Unpacking makes only the types that are named here.

A packed value is a JSON scalar, or a list that starts with a tag. Large parts are buffers, referred to by position.
"""

from __future__ import annotations

import collections
import datetime
import decimal
import fractions
import importlib
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable, KeysView, Sequence, ValuesView
from typing import Any

from forkpoint.integrations.os_sandbox import tables
from forkpoint.integrations.os_sandbox.channel import Buffer
from forkpoint.values.data_summaries import is_a
from forkpoint.values.lost import Lost

WHAT_CROSSES = (
    "Only data crosses: numbers, text, bytes, dates, lists, tuples, sets, dicts, arrays, DataFrames and images."
)
_SCALARS = frozenset([type(None), bool, float, str])
_COLLECTIONS = {it.__name__: it for it in (list, tuple, set, frozenset)}
_MAPPINGS = {it.__name__: it for it in (dict, collections.OrderedDict, collections.Counter)}
_AS_TEXT = {it.__name__: it for it in (complex, decimal.Decimal, fractions.Fraction, uuid.UUID, pathlib.PosixPath)}
_TIME_FIELDS = ("hour", "minute", "second", "microsecond", "tzinfo")


class UnfitError(Exception):
    """Its text is the type of the part that cannot cross."""


def pack(value: Any, buffers: list[Buffer], has_libraries: bool = True) -> Any:
    """Adds its large parts to `buffers`. Without `has_libraries`, arrays, tables and images are unfit."""

    def packed(part: Any) -> Any:
        kind = type(part)
        if kind in _SCALARS or (kind is int and part.bit_length() < 4000):
            return part
        if kind is bytes:
            buffers.append(part)
            return ["bytes", len(buffers) - 1]
        found = _plain_parts(part) or (has_libraries and (_image_parts(part) or tables.parts_of(part)))
        if not found:
            raise UnfitError(part.lost_type if kind is Lost else kind.__name__)
        return [found[0], *map(packed, found[1:])]

    try:
        return packed(value)
    except RecursionError:
        raise UnfitError(f"{type(value).__name__} that contains itself, or is nested too deep") from None


def unpack(packed: Any, buffers: Sequence[Buffer]) -> Any:
    """For nonsense it may raise any error."""
    if type(packed) is not list:
        if type(packed) is dict:
            raise ValueError("no value is packed as an object")
        return packed
    if (tag := packed[0]) == "bytes":
        return bytes(buffers[packed[1]])
    return (_BUILDERS.get(tag) or tables.BUILDERS[tag])(*(unpack(it, buffers) for it in packed[1:]))


def _plain_parts(value: Any) -> tuple[Any, ...] | None:
    kind, name = type(value), type(value).__name__
    if _COLLECTIONS.get(name) is kind:
        return name, *value
    if _MAPPINGS.get(name) is kind or kind is collections.defaultdict:
        return name if name in _MAPPINGS else "dict", *(part for pair in value.items() for part in pair)
    if _AS_TEXT.get(name) is kind:
        return name, str(value)
    if kind is int:
        return name, hex(value)
    if kind is bytearray:
        return name, bytes(value)
    if kind is range:
        return name, value.start, value.stop, value.step
    if isinstance(value, (KeysView, ValuesView)):
        return "list", *value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "named tuple", name, value._fields, *value
    if is_a(value, "smolagents.agent_types", "AgentText"):
        return "text", str.__str__(value)
    return _time_parts(value)


def _time_parts(value: Any) -> tuple[Any, ...] | None:
    kind, name = type(value), type(value).__name__
    if kind is datetime.datetime:
        return name, value.date(), value.timetz()
    if kind is datetime.date:
        return name, value.isoformat()
    if kind is datetime.time:
        return name, value.fold, *(getattr(value, it) for it in _TIME_FIELDS)
    if kind is datetime.timedelta:
        return name, value.days, value.seconds, value.microseconds
    if not isinstance(value, datetime.tzinfo):
        return None
    if (offset := value.utcoffset(None)) is not None and kind is not zoneinfo.ZoneInfo:
        return "timezone", offset
    key = getattr(value, "key", None) or getattr(value, "zone", None)  # the second is that of pytz
    return ("zone", key) if key else None


def _image_parts(value: Any) -> tuple[Any, ...] | None:
    if is_a(value, "matplotlib.figure", "Figure"):
        from forkpoint.integrations.os_sandbox import figures

        value = figures.drawn(value)
    if not is_a(value, "PIL.Image", "Image"):
        return None
    image = value.to_raw() if hasattr(value, "to_raw") else value
    palette = image.palette and (image.getpalette(image.palette.mode), image.palette.mode)
    return "image", image.mode, *image.size, image.tobytes(), palette, image.info.get("transparency")


def _image(mode: str, width: int, height: int, pixels: bytes, palette: Any, transparency: Any) -> Any:
    """From raw pixels, so no decoder of a file format sees what a sandbox made."""
    if width * height > len(pixels) * 8:
        raise ValueError("the image has too few pixels")
    image = importlib.import_module("PIL.Image").frombytes(mode, (width, height), pixels)
    if palette:
        image.putpalette(*palette)
    if transparency is not None:
        image.info["transparency"] = transparency
    return image


def _collection(kind: type) -> Callable[..., Any]:
    return lambda *items: kind(items)


def _mapping(kind: type) -> Callable[..., Any]:
    return lambda *parts: kind(dict(zip(parts[::2], parts[1::2], strict=True)))


_BUILDERS: dict[str, Callable[..., Any]] = {
    **{name: _collection(kind) for name, kind in _COLLECTIONS.items()},
    **{name: _mapping(kind) for name, kind in _MAPPINGS.items()},
    **_AS_TEXT,
    "int": lambda text: int(text, 16),
    "bytearray": lambda data: bytearray(memoryview(data)),
    "range": range,
    "named tuple": lambda name, fields, *items: collections.namedtuple(name, fields, rename=True)(*items),
    "text": str,
    "datetime": datetime.datetime.combine,
    "date": datetime.date.fromisoformat,
    "time": lambda fold, *fields: datetime.time(*fields, fold=fold),
    "timedelta": datetime.timedelta,
    "timezone": datetime.timezone,
    "zone": zoneinfo.ZoneInfo,
    "image": _image,
}
