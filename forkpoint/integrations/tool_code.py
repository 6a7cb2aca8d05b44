"""What a tool's code is, as far as a fork needs to know: whether it has changed."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import json
import linecache
import re
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from forkpoint.masking import SECRETS
from forkpoint.recording import tracebacks, volatile_values
from forkpoint.values import tool_functions
from forkpoint.values.blobs import digest

BODIES = ("func", "coroutine", "forward", "_run", "_arun")

Bodies = Sequence[types.FunctionType]  # a tool's own functions


def digest_of(functions: Bodies) -> str:
    """Of the compiled code, so a comment, a docstring or a move in the file is no change."""
    return "".join(map(_read, functions))[:64]


def digest_of_function(value: Any) -> str:
    """With the plain values that it closes over. It is empty for anything but a function."""
    if not (function := _function(value)):
        return ""
    return f"function {digest(ascii([_read(function), [*map(_constant, _held_by(function))]]).encode())[:12]}"


def values_used(tool: Any, functions: Bodies) -> Iterator[Any]:
    """Those that its code names at its module's top level, closes over, or was bound to."""
    for name in BODIES:
        yield from getattr(getattr(tool, name, None), "keywords", {}).values()
    for body in functions:
        for function in _with_called(body):
            yield from _held_by(function)
            yield from (function.__globals__.get(name) for code in _nested(function.__code__) for name in code.co_names)
    yield from getattr(tool, "__dict__", {}).values()


def files_of_objects(tool: Any, functions: Bodies) -> frozenset[str]:
    """The project's files that define the classes of the objects that it uses."""
    kinds = {base for kind in {type(tool), *map(type, values_used(tool, functions))} for base in kind.__mro__}
    files = (getattr(sys.modules.get(it.__module__), "__file__", None) for it in kinds if it.__module__ != "__main__")
    return frozenset(it for it in files if isinstance(it, str) and tracebacks.is_users(it))


def constants_used(functions: Bodies) -> dict[str, str]:
    """Those that its code names, and that its module's source sets in capitals to a literal, as in `LIMIT = 10`."""
    found = {}
    for function in (it for body in functions for it in _with_called(body)):
        for name in (it for code in _nested(function.__code__) for it in code.co_names if it.isupper()):
            value = function.__globals__.get(name)
            is_fileless = "__file__" not in function.__globals__  # a fork has none of a notebook's source
            if isinstance(value, (str, int, float, tuple)) and (
                is_fileless or name in _literals(function.__code__.co_filename)
            ):
                found[name] = _constant(value)
    return found


def helpers_used(functions: Bodies) -> list[str]:
    """Digests of the functions that it calls in the project's other modules, each with its constants."""
    return sorted({_read(it) + ascii(constants_used([it])) for body in functions for it in _imported_helpers(body)})


def closed_over(functions: Bodies) -> dict[str, str]:
    """Digests of the texts that it closes over, such as an account that a factory chose."""
    found = {name: text for function in functions for name, text in _closed_over(function).items()}
    spelt = {name: json.dumps(volatile_values.without_drawn(text)) for name, text in found.items() if text}
    return {name: SECRETS.fingerprint(found[name], it) or digest(it.encode()) for name, it in spelt.items()}


def package_of(functions: Bodies) -> str:
    return next((str(it.__globals__.get("__name__")).partition(".")[0] for it in functions), "")


def bodies(tool: Any) -> list[types.FunctionType]:
    found = [function for name in BODIES if (function := _function(getattr(tool, name, None)))]
    own = [
        it
        for it in found
        if not it.__code__.co_filename.endswith(("tools/base.py", "tools/structured.py", "tools/simple.py"))
    ]
    return own[:2]


def _function(value: Any) -> types.FunctionType | None:
    while isinstance(value := tool_functions.plain(value), (functools.partial, types.MethodType)):
        value = value.func if isinstance(value, functools.partial) else value.__func__
    value = tool_functions.plain(inspect.unwrap(value)) if isinstance(value, types.FunctionType) else value
    return value if isinstance(value, types.FunctionType) else None


@functools.lru_cache(maxsize=1024)
def _read(body: types.FunctionType) -> str:
    """With the functions of its own module that it calls."""
    parts = []
    for function in _with_called(body):
        for code in _nested(function.__code__):
            constants = [_constant(it) for it in code.co_consts if it is not function.__doc__ or it is None]
            parts.append((code.co_code, code.co_names, constants))
        parts.append((b"", (), [*map(_constant, function.__defaults__ or ())]))
    return digest(ascii(parts).encode())


@functools.lru_cache(maxsize=1024)
def _with_called(body: types.FunctionType) -> list[types.FunctionType]:
    functions = [body]
    for function in functions:
        for code in _nested(function.__code__):
            called = (_function(function.__globals__.get(name)) for name in code.co_names)
            functions += [it for it in called if it and it.__globals__ is body.__globals__ and it not in functions]
    return functions


@functools.lru_cache(maxsize=1024)
def _imported_helpers(body: types.FunctionType) -> list[types.FunctionType]:
    """Those that it reaches as `helper()` or `module.helper()`, at any depth."""
    found = list(own := _with_called(body))
    for function in found:
        names = [name for code in _nested(function.__code__) for name in code.co_names]
        spaces = [function.__globals__]
        for value in (space.get(name) for space in spaces for name in names):
            if type(value) is types.ModuleType and tracebacks.is_users(vars(value).get("__file__") or "<"):
                spaces += [vars(value)] if all(it is not vars(value) for it in spaces) else []
            elif (it := _function(value)) and it not in found and tracebacks.is_users(it.__code__.co_filename):
                found.append(it)
    return found[len(own) :]


@functools.lru_cache(maxsize=256)
def _literals(file: str) -> set[str]:
    """Less those that a function assigns. Any other value may differ in each process, or change during a run."""
    source = "".join(linecache.getlines(file))
    assigned = {name for names in re.findall(r"\bglobal ([\w, ]+)", source) for name in re.findall(r"\w+", names)}
    literal = r"(?m)^([A-Z_][A-Z\d_]*)(?::[^=\n]+)? *= *\(?\s*(?:[\"'\d-]|True|False)"
    return set(re.findall(literal, source)) - assigned


def _held_by(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the cell is still empty
            yield cell.cell_contents


def _closed_over(function: types.FunctionType) -> dict[str, str]:
    """Less what it assigns itself, which is its own state."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is still empty
            if type(cell.cell_contents) is str and ("STORE_DEREF", name) not in _operations(function.__code__):
                found[f"closure {name}"] = cell.cell_contents
    return found


@functools.lru_cache(maxsize=1024)
def _operations(code: types.CodeType) -> set[tuple[str, Any]]:
    return {(it.opname, it.argrepr) for it in dis.get_instructions(code)}


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _constant(value: Any) -> str:
    if isinstance(value, (frozenset, tuple)):
        return ascii((sorted if isinstance(value, frozenset) else list)(map(_constant, value)))
    is_plain = isinstance(value, (str, bytes, int, float, type(None)))
    return ascii(value) if is_plain else type(tool_functions.plain(value)).__name__
