"""How a live value looks: the parts that the inspector shows and that an edit can reach."""

from __future__ import annotations

import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import math
import pathlib
import re
import types
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from forkpoint.masking import SECRETS, binary
from forkpoint.values import data_summaries

SEQUENCES = (list, tuple, collections.deque)
SETS = (set, frozenset)
TIMES = (datetime.date, datetime.time)
WORDS = (decimal.Decimal, fractions.Fraction, pathlib.PurePath, uuid.UUID, complex)
TEXT_ONLY = frozenset([str])
LONGEST_REPR = 2000


class Shape(NamedTuple):
    """A live value, taken apart one level.

    `parts` is a list for a list, a dict for a dict or an object, and the value for a scalar.

    An object's parts are either its real `fields`, or a `summary` made for showing.
    """

    kind: str
    parts: Any
    type: str = ""
    role: str = "summary"


class Shown:
    """Stands for an object that only a sandbox has, and looks as that does. Pickles name this class."""

    def __init__(self, type: str, parts: Any) -> None:
        self.type, self.parts = type, parts


def is_scalar(value: Any) -> bool:
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return True
    # Python refuses to print an integer of more than 4,300 digits.
    return (kind is int and value.bit_length() < 4000) or (kind is float and math.isfinite(value))


def shape(value: Any) -> Shape:
    name = type(value).__name__
    if is_scalar(value):
        return Shape("scalar", value)
    if type(value) is Shown:
        return Shape("object", value.parts, value.type)
    if isinstance(value, enum.Enum):
        return Shape("object", {"value": value.value}, name)
    if type(value) not in (dict, list) and (fields := fields_of(value)) is not None:
        return Shape("object", fields, name, "fields")
    if isinstance(value, str):
        return Shape("scalar", str.__str__(value))
    if isinstance(value, SEQUENCES):
        return Shape("list", list(value))
    if isinstance(value, SETS):
        return Shape("list", sorted(value, key=_order))
    if isinstance(value, (dict, types.MappingProxyType, collections.ChainMap)):
        return Shape("dict", {shown: value[key] for shown, key in shown_keys(value).items()})
    if data_summaries.is_number(value):
        return shape(value.item())
    if (summary := _summary(value)) is not None:
        return Shape("object", summary, name)
    if attributes := _attributes(value):
        return Shape("object", attributes, name, "attributes")
    return Shape("object", {"repr": safe_repr(value)}, name)


def fields_of(value: Any) -> dict[str, Any] | None:
    """The declared fields of a Pydantic model, a dataclass or a named tuple."""
    if isinstance(value, BaseModel):
        return {**value.__dict__, **(value.__pydantic_extra__ or {})}
    if dataclasses.is_dataclass(value) and not isinstance(value, (type, dict, list)):
        declared = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
        return {**{name: getattr(value, name) for name in declared}, **getattr(value, "__dict__", {})}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    return None


def shown_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """JSON has only string keys: each real key, under the distinct text that stands for it."""
    if TEXT_ONLY.issuperset(map(type, keys := list(mapping))) and SECRETS.plain.issuperset(keys):
        return dict(zip(keys, keys, strict=True))
    plain = {key for key in keys if type(key) is str}
    shown: dict[str, Any] = {}
    for key in keys:
        text = SECRETS.mask(key if type(key) is str else str.__str__(key) if isinstance(key, str) else safe_repr(key))
        while text in shown or (text in plain and (type(key) is not str or text != key)):
            text += f" ({type(key).__name__})"
        shown[text] = key
    return shown


def safe_repr(value: Any) -> str:
    try:
        # An address differs in every process, and would show as a change.
        return re.sub(r" at 0x[0-9a-f]+", "", SECRETS.mask(repr(value))[:LONGEST_REPR])
    except Exception:
        return f"<{type(value).__name__}>"


def _order(item: Any) -> tuple[int, Any]:
    return (0, item) if type(item) in (int, float) and item == item else (1, safe_repr(item))


def _summary(value: Any) -> dict[str, Any] | None:
    if isinstance(value, TIMES):
        return {"value": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"value": value.total_seconds()}
    if isinstance(value, (*WORDS, float)):
        return {"value": str(value)}
    if isinstance(value, int):
        return {"value": hex(value)}
    if isinstance(value, (bytes, bytearray)):
        return {"base64": base64.b64encode(binary.masked(value)).decode()}
    if isinstance(value, BaseException):
        return {"message": str(value)}
    if isinstance(value, types.ModuleType):
        return {"name": value.__name__}
    if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType)):
        source = getattr(value, "__source__", None)
        return {"source": source} if isinstance(source, str) else {"name": value.__name__}
    return data_summaries.summary(value)


def _attributes(value: Any) -> dict[str, Any]:
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    names = [*getattr(value, "__dict__", {}), *slots]
    public = [name for name in names if isinstance(name, str) and not name.startswith("_")]
    return {name: getattr(value, name) for name in public if hasattr(value, name)}
