"""Confines this process, and then carries out what the agent's process asks, one message at a time."""

from __future__ import annotations

import ast
import builtins
import contextlib
import math
import os
import random
import socket
import sys
import threading
import types
from collections.abc import Sequence
from typing import Any

from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError
from forkpoint.integrations.os_sandbox import channel, data
from forkpoint.integrations.os_sandbox.inside import confinement
from forkpoint.integrations.os_sandbox.inside.namespace import Namespace, Tool
from forkpoint.masking import SECRETS
from forkpoint.values import pickles
from forkpoint.values.lost import Lost

_Answer = tuple[list[Any], Sequence[channel.Buffer]]
_MATH = "ceil floor log exp sin cos tan asin acos atan atan2 degrees radians sqrt"  # smolagents' code has these


class _Answered(BaseException):
    """The code has given its final answer."""


def main(descriptor: int) -> None:
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    server = _Server(connection)
    (readable, writable, memory, disk), _ = server.receive()
    confinement.confine(connection, readable, writable, memory, disk)
    os.chdir(writable[0])
    sys.dont_write_bytecode = True
    SECRETS.finds_by_form = False  # the agent's process masks what it is sent
    vars(builtins).update({name: getattr(math, name) for name in _MATH.split()})
    server.serve()


class _Server:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._process = connection, os.getpid()
        self._lock = threading.Lock()  # it is free only while code runs, for one tool call at a time
        self._lock.acquire()

    def serve(self) -> None:
        self._space = Namespace()
        Namespace.call_tool = self._call_tool
        self._send(["confined"], [])
        while True:
            (word, *arguments), buffers = self.receive()
            try:
                answer = getattr(self, f"_{word}")(buffers, *arguments)
            except EditError as error:
                answer = ["refused", error.path, error.reason], []
            except Exception as error:
                answer = ["failed", f"{type(error).__name__}: {error}"], []
            self._send(*answer)

    def receive(self) -> tuple[list[Any], list[bytearray]]:
        return channel.read(self._take)

    def _take(self, size: int) -> bytearray:
        left = memoryview(taken := bytearray(size))
        while left:
            left = left[self._connection.recv_into(left) or os._exit(0) :]
        return taken

    def _send(self, message: list[Any], buffers: Sequence[channel.Buffer]) -> None:
        for piece in channel.framed(message, buffers):
            self._connection.sendall(piece)

    def _seed(self, buffers: list[bytearray], seed: int) -> _Answer:
        random.seed(seed)
        return ["done"], []

    def _restore(self, buffers: list[bytearray], keys: list[str], *pickled: Any) -> _Answer:
        self._space.restore(pickles.Pickled(*pickled), dict(zip(keys, buffers, strict=True)))
        return ["done"], []

    def _save(self, buffers: list[bytearray]) -> _Answer:
        cell, parts = self._space.save()
        return ["done", cell, {key: has_text for key, (_, has_text) in parts.items()}], [it for it, _ in parts.values()]

    def _admit(self, buffers: list[bytearray], new: dict[str, Any], again: list[str], lost: dict[str, str]) -> _Answer:
        space = self._space
        space.given.update({name: data.unpack(packed, buffers) for name, packed in new.items()})
        space.names.update({name: space.given[name] for name in (*new, *again)})
        space.names.update({name: Lost(kind) for name, kind in lost.items()})
        return ["done"], []

    def _edit(self, buffers: list[bytearray], operations: list[dict[str, Any]]) -> _Answer:
        self._space.edit([Operation(**it) for it in operations])
        return ["done"], []

    def _run(self, buffers: list[bytearray], code: str, tools: list[str]) -> _Answer:
        with contextlib.suppress(ChildProcessError):  # those that were ended after the last block
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        for name in tools:
            self._space.names.setdefault(name, Tool(name))
        self._lock.release()
        try:
            return self._execute(code)
        finally:
            if os.getpid() != self._process:  # the code has forked
                os._exit(0)
            self._lock.acquire()

    def _execute(self, code: str) -> _Answer:
        statement = output = None
        try:
            for statement in ast.parse(code).body:
                output = self._output_of(statement)
            return _as_output(output)
        except _Answered:
            return ["done", None], []
        except BaseException as error:
            place = statement and ast.get_source_segment(code, statement)
            return ["raised", f"Code execution failed at line '{place}' due to: {type(error).__name__}: {error}"], []

    def _output_of(self, statement: ast.stmt) -> Any:
        """As in smolagents, that is an expression's value, or what was assigned."""
        names = self._space.names
        if isinstance(statement, ast.Expr):
            return eval(compile(ast.Expression(statement.value), "<code>", "eval", dont_inherit=True), names)
        imports = (node for node in ast.walk(statement) if isinstance(node, ast.Import))
        self._space.imported.update(it.name for node in imports for it in node.names)
        if isinstance(statement, ast.Assign):
            statement.targets.append(ast.copy_location(ast.Name("<output>", ast.Store()), statement))
        exec(compile(ast.Module([statement], []), "<code>", "exec", dont_inherit=True), names)
        if isinstance(statement, ast.FunctionDef) and type(made := names.get(statement.name)) is types.FunctionType:
            made.__source__ = ast.unparse(statement)  # type: ignore[attr-defined]
        if isinstance(statement, (ast.AugAssign, ast.AnnAssign)) and isinstance(statement.target, ast.Name):
            return names.get(statement.target.id)
        return names.pop("<output>", None)

    def _call_tool(self, name: str, args: Any, kwargs: Any) -> Any:
        if os.getpid() != self._process:
            raise RuntimeError(f"{name} was not called: a child process cannot call a tool.")
        buffers: list[channel.Buffer] = []
        try:
            packed = data.pack((args, kwargs), buffers)
        except data.UnfitError as unfit:
            raise TypeError(f"{name} was not called: a {unfit} cannot leave the sandbox. {data.WHAT_CROSSES}") from None
        with self._lock:
            self._send(["call", name, packed], buffers)
            (word, *details), returned = self.receive()
        if word == "answered":
            raise _Answered
        if word == "raised":
            kind, base, text = details
            found = getattr(builtins, base)
            is_exact = kind == base and str(found(text)) == text
            raise (found if is_exact else type(kind, (found,), {"__str__": lambda _: text}))(text)
        return data.unpack(details[0], returned)


def _as_output(value: Any) -> _Answer:
    """The model reads it as text, so that will do for anything but plain data."""
    buffers: list[channel.Buffer] = []
    try:
        return ["done", data.pack(value, buffers, has_libraries=False)], buffers
    except data.UnfitError:
        return ["done", str(value)], []
