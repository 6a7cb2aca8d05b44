"""Hears each call through gRPC, and the connections and processes of uvloop. Both do their work in compiled code."""

from __future__ import annotations

import functools
import sys
from typing import Any

from forkpoint.integrations import library_traffic
from forkpoint.integrations.files import other_processes
from forkpoint.integrations.outside import drivers, sockets
from forkpoint.integrations.patches import Patches
from forkpoint.recording.outside_effects import OutsideEffect, compiled_connection

_ABOUT = "_forkpoint_about"  # the attribute of a channel for its target, and of a method for its effect
_KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")


def patch(patches: Patches) -> None:
    for module in ("grpc._channel", "grpc.aio._channel"):
        patches.after_import(module, functools.partial(_patch_grpc, patches))
    patches.after_import("uvloop", functools.partial(_patch_uvloop, patches))


def _patch_grpc(patches: Patches, module: Any) -> None:
    patches.wrap(module.Channel, "__init__", _noting_target)
    for name in _KINDS:
        patches.wrap(module.Channel, name, _noting_method)
    for kind in [it for name, it in vars(module).items() if name.endswith("MultiCallable")]:
        for name in vars(kind).keys() & {"__call__", "with_call", "future"}:
            patches.wrap(kind, name, functools.partial(drivers.heard, _of_grpc))


def _noting_target(original: Any) -> Any:
    def make(channel: Any, target: Any, *args: Any, **kwargs: Any) -> None:
        original(channel, target, *args, **kwargs)
        setattr(channel, _ABOUT, target)

    return make


def _noting_method(original: Any) -> Any:
    def make(channel: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
        made = original(channel, method, *args, **kwargs)
        setattr(made, _ABOUT, OutsideEffect(f"gRPC at {getattr(channel, _ABOUT, 'its server')}", str(method)))
        return made

    return make


def _of_grpc(method: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(method, _ABOUT)


def _patch_uvloop(patches: Patches, module: Any) -> None:
    for name in ("subprocess_exec", "subprocess_shell"):
        patches.wrap(module.Loop, name, _starting)
    for name in ("create_connection", "create_unix_connection"):
        patches.wrap(module.Loop, name, _connecting)


def _starting(original: Any) -> Any:
    def start(*args: Any, **kwargs: Any) -> Any:
        if before := library_traffic.before_effect():
            caution = other_processes.caution(other_processes.COMMAND)
            before(OutsideEffect(other_processes.CHILD_PROCESS, "uvloop started a command.", caution=caution))
        return original(*args, **kwargs)

    return start


def _connecting(original: Any) -> Any:
    def connect(loop: Any, protocol_factory: Any, *args: Any, **kwargs: Any) -> Any:
        if (before := library_traffic.before_effect()) and not sockets.is_heard_elsewhere(sys._getframe(1)):
            words = [*args[:2], *(kwargs.get(it) for it in ("path", "host", "port"))]
            if place := ":".join(str(it) for it in words if it) or _peer(kwargs.get("sock")):
                before(compiled_connection(place, "uvloop connects there."))
        return original(loop, protocol_factory, *args, **kwargs)

    return connect


def _peer(connection: Any) -> str:
    try:
        address = connection.getpeername()
    except (AttributeError, OSError):  # uvloop says what is wrong
        return ""
    return f"{address[0]}:{address[1]}" if isinstance(address, tuple) else str(address)
