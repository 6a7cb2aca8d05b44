"""Starts the barrier of a process that may become a fork, just before it loads a library that could reach the world.

A filter cannot be taken off again, and that process may get an original run instead. So most agents' spares have none.
"""

from __future__ import annotations

import _imp
import _io
import ctypes
import os
import re
import sys
from typing import Any

from forkpoint.integrations.files.barrier import system_calls, write_barrier
from forkpoint.integrations.files.process_files import PROCESS
from forkpoint.integrations.patches import Patches

# Their compiled parts only compute, or other hooks hear what they do.
_HARMLESS = sys.stdlib_module_names | {
    *("forkpoint", "wrapt", "psutil", "greenlet", "cel", "pydantic_monty", "pyseccomp", "py_landlock", "_cffi_backend"),
    *("pydantic_core", "orjson", "ormsgpack", "msgpack", "jiter", "meteorjson", "yaml", "rpds", "markupsafe"),
    *("xxhash", "zstandard", "uuid_utils", "cryptography", "regex", "tiktoken", "charset_normalizer", "wcwidth"),
    *("numpy", "pandas", "scipy", "PIL", "pillow", "matplotlib", "contourpy", "kiwisolver", "fontTools"),
    *("google", "tokenizers", "safetensors", "sklearn", "ujson", "simplejson", "_brotli", "httptools", "bcrypt"),
    *("aiohttp", "frozenlist", "multidict", "propcache", "yarl", "websockets", "hf_xet"),
    *("psycopg", "psycopg_binary", "psycopg2", "psycopg2_binary", "asyncpg", "sqlalchemy", "sqlite_vec"),
    *("psycopg_c", "grpc", "uvloop"),
}
_INSTALLED = re.compile(rb"/(?:site|dist)-packages/(\w+)\S*\.so\b")
_PATCHES = Patches()


def start_barrier_when_needed() -> None:
    """Call it before the agent is imported."""
    if write_barrier.WriteBarrier.of_process or not system_calls.can_be_filtered():
        return
    pid = os.getpid()

    def before_load(package: str) -> None:
        if not _is_harmless(package) and os.getpid() == pid and PROCESS.folder:
            write_barrier.start(PROCESS.folder)

    def for_extension(original: Any) -> Any:
        def create(spec: Any, *args: Any) -> Any:
            before_load(spec.name.partition(".")[0])
            return original(spec, *args)

        return create

    def for_ctypes(original: Any) -> Any:
        def load(*args: Any, **kwargs: Any) -> None:
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals is vars(ctypes):
                frame = frame.f_back
            before_load(str(frame.f_globals.get("__name__")).partition(".")[0])
            original(*args, **kwargs)

        return load

    _PATCHES.wrap(_imp, "create_dynamic", for_extension)
    _PATCHES.wrap(ctypes.CDLL, "__init__", for_ctypes)
    _PATCHES.after_import("cffi", lambda module: before_load("cffi"))
    with _io.open("/proc/self/maps", "rb") as loaded:  # by the server that this process is a copy of
        for package in set(_INSTALLED.findall(loaded.read())):
            before_load(package.decode())


def stop() -> None:
    _PATCHES.undo()


def unknown() -> list[str]:
    """The loaded packages whose compiled code could reach the world unheard."""
    specs = [vars(it).get("__spec__") for it in list(sys.modules.values()) if type(it) is type(sys)]
    found = {it.name.partition(".")[0] for it in specs if it and str(it.origin).endswith(".so")}
    return sorted(it for it in found if not _is_harmless(it))


def _is_harmless(package: str) -> bool:
    return package in _HARMLESS or package.endswith("__mypyc")  # which is compiled from Python
