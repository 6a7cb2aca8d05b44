"""Reads the stock serializer's formats. The stock reader imports and calls whatever a blob names."""

from __future__ import annotations

import base64
import collections
import datetime
import decimal
import ipaddress
import json
import pathlib
import re
import sys
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any

import ormsgpack
from langchain_core import messages
from langchain_core.documents import Document
from langgraph.types import Interrupt, Send
from pydantic import SecretBytes, SecretStr

from forkpoint.errors import InvalidError
from forkpoint.hosting.thread_import.instance_builder import InstanceBuilder, UnbuildableError, instance
from forkpoint.hosting.thread_import.unrestored import unrestored
from forkpoint.integrations.langgraph.internals.compatibility import interrupt_with_id

Blob = list[str]  # its type, and its bytes in base64

_ONE_ARGUMENT, _ARGUMENTS, _KEYWORDS, _METHOD, _PYDANTIC_1, _PYDANTIC_2, _ARRAY, _DELTA_SNAPSHOT = range(8)
_SPEAKERS = ("Base", "Human", "AI", "System", "Chat", "Tool", "Function")
_LANGCHAIN: dict[str, Any] = {
    **{name: getattr(messages, name) for it in _SPEAKERS for name in (f"{it}Message", f"{it}MessageChunk")},
    "RemoveMessage": messages.RemoveMessage,
    "Document": Document,
}
_ADDRESSES = [f"IPv{version}{part}" for version in "46" for part in ("Address", "Interface", "Network")]


def _interrupt(value: Any, id: str = "", response_schema: Any = None, ns: Any = None, **_: Any) -> Interrupt:
    """Older ones have a namespace in place of an id."""
    schema = {} if response_schema is None else {"response_schema": response_schema}
    return interrupt_with_id(value, id or "|".join(ns or ()), **schema)


def _send(node: str, arg: Any, timeout: Any = None) -> Send:
    return Send(node, arg) if timeout is None else Send(node, arg, timeout=timeout)


# All that is ever called, by top-level package and name.
_PLAIN: dict[tuple[str, str], Callable[..., Any]] = {
    **{("datetime", name): getattr(datetime, name) for name in ("date", "time", "timedelta", "timezone")},
    **{("ipaddress", name): getattr(ipaddress, name) for name in _ADDRESSES},
    **{(package, name): kind for name, kind in _LANGCHAIN.items() for package in ("langchain", "langchain_core")},
    ("datetime", "datetime"): datetime.datetime.fromisoformat,
    ("builtins", "set"): set,
    ("builtins", "frozenset"): frozenset,
    ("builtins", "bytes"): bytes.fromhex,
    ("builtins", "bytearray"): bytearray.fromhex,
    ("collections", "deque"): collections.deque,
    ("decimal", "Decimal"): decimal.Decimal,
    ("langgraph", "Interrupt"): _interrupt,
    ("langgraph", "Send"): _send,
    ("pathlib", "Path"): pathlib.Path,
    ("pathlib", "PosixPath"): pathlib.Path,
    ("pathlib", "WindowsPath"): pathlib.PureWindowsPath,
    ("pydantic", "SecretBytes"): SecretBytes,
    ("pydantic", "SecretStr"): SecretStr,
    ("re", "compile"): re.compile,
    ("uuid", "UUID"): uuid.UUID,
    ("zoneinfo", "ZoneInfo"): zoneinfo.ZoneInfo,
}


class SafeDeserializer:
    def __init__(self, classes: InstanceBuilder) -> None:
        self._classes = classes

    def value(self, blob: Blob) -> Any:
        kind, data = blob[0], base64.b64decode(blob[1])
        if kind in ("null", "bytes", "bytearray"):
            return None if kind == "null" else data if kind == "bytes" else bytearray(data)
        if kind == "pickle":
            return unrestored("pickle", data, "reading a pickle runs code")
        if "+" in kind:
            raise InvalidError(
                f"The thread is encrypted ({kind!r}), and Forkpoint takes no key."
                " Copy it to a saver without encryption, and import that."
            )
        if kind not in ("json", "msgpack"):
            raise InvalidError(f"The thread has a value of the form {kind!r}, which no stock serializer writes.")
        try:
            return json.loads(data, object_hook=self._envelope) if kind == "json" else self._unpacked(data)
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"The thread has a {kind} value that is damaged, or of a newer form: {error}") from error

    def _unpacked(self, data: bytes) -> Any:
        return ormsgpack.unpackb(data, ext_hook=self._extension, option=ormsgpack.OPT_NON_STR_KEYS)

    def _extension(self, code: int, data: bytes) -> Any:
        parts = self._unpacked(data)
        if code == _DELTA_SNAPSHOT:
            return parts
        if code == _ARRAY:
            return _array(*parts)
        if code > _DELTA_SNAPSHOT:
            return unrestored("reference", parts, "its value is kept outside the checkpoint")
        module, name, given = parts[:3]
        if code in (_KEYWORDS, _PYDANTIC_1, _PYDANTIC_2):
            return self._built(module, name, given, [], given)
        return self._built(module, name, given, given if code == _ARGUMENTS else [given], {})

    def _envelope(self, data: dict[str, Any]) -> Any:
        if data.get("lc") not in (1, 2) or data.get("type") != "constructor" or not isinstance(data.get("id"), list):
            return data
        *module, name = map(str, data["id"] or [""])
        arguments, keywords = data.get("args") or [], data.get("kwargs") or {}
        given = arguments[0] if isinstance(arguments, list) and len(arguments) == 1 else arguments or keywords
        return self._built(".".join(module), name, given, arguments, keywords)

    def _built(self, module: str, name: str, given: Any, arguments: Any, keywords: Any) -> Any:
        try:
            if plain := _PLAIN.get((module.partition(".")[0], name)):
                return plain(*arguments, **keywords)
            return instance(self._classes.find(module, name), given)
        except UnbuildableError as error:
            return unrestored(name, given, str(error))
        except Exception as error:  # the data can be anything
            return unrestored(name, given, f"the data does not fit its class ({type(error).__name__})")


def _array(dtype: str, shape: list[int], order: str, data: bytes) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None or numpy.dtype(dtype).hasobject:
        return unrestored("ndarray", {"dtype": dtype, "shape": shape}, "it holds objects, or numpy is not loaded")
    return numpy.frombuffer(data, dtype).reshape(shape, order=order).copy(order="K")
