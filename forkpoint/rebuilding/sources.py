"""The user's source files, each parsed once."""

from __future__ import annotations

import ast
import dis
import functools
import hashlib
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from forkpoint import parsing
from forkpoint.cached_attribute import cached_property
from forkpoint.recording import tracebacks

Names = dict[str, Any]  # a module's globals
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda)

_KNOWN: dict[str, Source] = {}


class Source:
    def __init__(self, path: str) -> None:
        self.path, self.stamp = path, _stamp(path)
        with open(path, "rb") as file:
            data = file.read()
        self.digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:12]
        with parsing.quietly(path):
            self.tree = ast.parse(data, path)
            self.codes = list(_codes(compile(self.tree, path, "exec", dont_inherit=True), ""))

    @cached_property
    def scopes(self) -> list[tuple[str, Any]]:
        """Each function and class, with its dotted name."""
        return list(_scopes(self.tree, ""))

    def named(self, name: str) -> list[types.CodeType]:
        return [code for dotted, code in self.codes if dotted == name]

    def scope_of(self, code: types.CodeType) -> tuple[str, Any] | None:
        """None for a lambda, and for code that the file no longer has there."""
        if code.co_name == "<module>":
            return "", self.tree
        wanted = code.co_name, code.co_firstlineno
        return next((it for it in self.scopes if (it[1].name, first_line(it[1])) == wanted), None)


def read(path: str) -> Source:
    """As the file is now."""
    if (known := _KNOWN.get(path)) is None or known.stamp != _stamp(path):
        known = _KNOWN[path] = Source(path)
    return known


def known(path: str) -> Source:
    return _KNOWN.get(path) or read(path)


def file_of(names: Names) -> str | None:
    """The path of the user's own module, an empty one for a notebook, or None for a library's."""
    file = names.get("__file__")
    if type(file) is str and not file.startswith("<"):
        return _if_users(file)
    return "" if names.get("__name__") == "__main__" else None


def names_of(module: Any) -> Names:
    """Without waking a lazy module."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), types.ModuleType) else {}


def fingerprint(code: types.CodeType) -> str:
    """It stays the same when the code only moves."""
    constants = [
        fingerprint(it) if type(it) is types.CodeType else sorted(map(ascii, it)) if type(it) is frozenset else it
        for it in code.co_consts
    ]
    spelt = ascii([code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants])
    return hashlib.sha256(spelt.encode()).hexdigest()[:6]


@functools.lru_cache(maxsize=2048)
def globals_used(code: types.CodeType) -> tuple[str, ...]:
    own = [it.argval for it in dis.get_instructions(code) if it.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    inner = (name for it in code.co_consts if type(it) is types.CodeType for name in globals_used(it))
    return tuple(dict.fromkeys([*own, *inner]))


def first_line(node: Any) -> int:
    return int(min(it.lineno for it in (node, *getattr(node, "decorator_list", ()))))


def within(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under it, less the insides of nested functions and classes."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, SCOPES):
            yield from within(child)


@functools.lru_cache(maxsize=20_000)
def _if_users(file: str) -> str | None:
    path = os.path.abspath(file)
    is_installed = "dist-packages" in path or os.path.dirname(path) == os.path.dirname(sys.executable)
    is_source = os.path.splitext(path)[1] in ("", ".py") and os.path.isfile(path)
    return path if is_source and not is_installed and tracebacks.is_users(path) else None


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_mtime_ns, status.st_size


def _codes(code: types.CodeType, prefix: str) -> Iterator[tuple[str, types.CodeType]]:
    for inner in code.co_consts:
        if type(inner) is types.CodeType:
            yield f"{prefix}{inner.co_name}", inner
            yield from _codes(inner, f"{prefix}{inner.co_name}.")


def _scopes(node: ast.AST, prefix: str) -> Iterator[tuple[str, Any]]:
    for inner in within(node):
        if isinstance(inner, (*FUNCTIONS, ast.ClassDef)):
            yield f"{prefix}{inner.name}", inner
            yield from _scopes(inner, f"{prefix}{inner.name}.")
