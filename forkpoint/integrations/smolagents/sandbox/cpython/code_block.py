"""Runs one block of generated code in a confined process, and the tools that it calls in this one."""

from __future__ import annotations

import ast
import builtins
import sys
from typing import Any

from smolagents.local_python_executor import CodeOutput, InterpreterError

from forkpoint.integrations.os_sandbox import channel, data, working_folder
from forkpoint.integrations.os_sandbox.limits import DiskFullError, StoppedError
from forkpoint.integrations.os_sandbox.process import SandboxProcess
from forkpoint.integrations.smolagents.sandbox import protocol
from forkpoint.integrations.smolagents.sandbox.cpython import saved_variables
from forkpoint.integrations.smolagents.sandbox.protocol import Block, Variables

_FILES_REMOVED = " The files that it was writing are removed."
_Message = tuple[list[Any], list[channel.Buffer]]


class CodeBlock:
    def __init__(self, block: Block, variables: Variables, printed: list[str]) -> None:
        self._block, self._variables, self._printed = block, variables, printed
        self._files = working_folder.current()
        self._answer: list[Any] = []

    def run(self) -> CodeOutput:
        try:
            ast.parse(self._block.code)
        except SyntaxError as error:
            raise InterpreterError(f"Code parsing failed on line {error.lineno} due to: SyntaxError: {error}") from None
        try:
            with saved_variables.opened(self._variables) as process:
                saved_variables.seed(self._variables, process)
                word, result = self._until_done(process)
                process.end_children()
                with self._files.changing():  # pickling runs its code too
                    saved_variables.save(self._variables, process)
        except StoppedError as error:
            files = _FILES_REMOVED * isinstance(error, DiskFullError)
            raise InterpreterError(f"The sandbox stopped the code, because {error}. {protocol.UNDONE}{files}") from None
        if word != "done" and not self._answer:
            raise InterpreterError(str(result))
        return CodeOutput(self._answer[0] if self._answer else result, "", bool(self._answer))

    def _until_done(self, process: SandboxProcess) -> tuple[str, Any]:
        process.allow(self._block.seconds)
        message: _Message = ["run", self._block.code, list(self._block.tools)], []
        for _ in range(protocol.MOST_CALLS + 1):
            try:
                with self._files.changing():
                    answer, buffers = process.ask(*message)
            finally:
                output, errors = process.take_printed()
                self._printed.append(output)
                sys.stderr.write(errors)
            try:
                word, value = answer[0], data.unpack(answer[-1], buffers)
                if word != "call":
                    return word, value
                name, args, kwargs = str(answer[1]), tuple(value[0]), dict(value[1])
            except Exception as error:
                raise StoppedError(f"what it sent out could not be read ({type(error).__name__}: {error})") from None
            message = self._call(name, args, kwargs)
        raise InterpreterError(f"{protocol.TOO_MANY_CALLS} {protocol.UNDONE}")

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Message:
        """The one door out of the sandbox."""
        if self._answer:
            return ["answered"], []
        if name not in self._block.tools:
            return _raised(NameError(f"The agent has no tool {name!r}."))
        mark, buffers = self._files.mark(), list[channel.Buffer]()
        try:
            result = self._block.tools[name](*args, **kwargs)
        except Exception as error:
            return _raised(error)
        if name == "final_answer":
            self._answer.append(result)
            return ["answered"], []
        self._files.take_in(result, mark)
        try:
            return ["returned", data.pack(result, buffers)], buffers
        except data.UnfitError as unfit:
            reason = f"{name} ran, but its result holds a {unfit}, which cannot enter the sandbox."
            return _raised(TypeError(f"{reason} {data.WHAT_CROSSES}"))


def _raised(error: Exception) -> _Message:
    """It is made again inside, under the nearest built-in class that takes a message alone."""
    unusable = (UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError)
    known = (it for it in type(error).__mro__ if getattr(builtins, it.__name__, None) is it and it not in unusable)
    return [
        "raised",
        type(error).__name__,
        next(it.__name__ for it in known if "Group" not in it.__name__),
        str(error),
    ], []
