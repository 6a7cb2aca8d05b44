"""Runs one block of generated code in Monty."""

from __future__ import annotations

import ast
import re
from typing import Any

import pydantic_monty as monty
from smolagents.local_python_executor import CodeOutput, InterpreterError

from forkpoint.integrations.smolagents.sandbox import protocol
from forkpoint.integrations.smolagents.sandbox.monty import allowed_values, object_graphs, saved_sandbox, worker
from forkpoint.values.lost import Lost

MOST_PRINTED = 10_000_000
_LIMIT = re.compile(r"(TimeoutError|MemoryError): .*limit")


class CodeBlock:
    def __init__(self, code: str, variables: dict[str, Any], tools: dict[str, Any], printed: list[str]) -> None:
        self._code, self._variables, self._tools, self._printed = code, variables, tools, printed
        self._length = self._calls = 0
        self._answer: list[Any] = []
        self._exit: BaseException | None = None

    def run(self, seconds: float) -> CodeOutput:
        try:
            output = self._run(_parsed(self._code), seconds)
        except monty.MontyError as error:
            limits = f"A block may run for {seconds:g} s and use {worker.megabytes()} MB."
            raise InterpreterError(f"The sandbox stopped the code: {error}. {limits} {protocol.UNDONE}") from None
        finally:
            if self._exit:
                raise self._exit
        return CodeOutput(output=output, logs="", is_final_answer=bool(self._answer))

    def _run(self, tree: ast.Module, seconds: float) -> Any:
        box, failure, result = saved_sandbox.of(self._variables), None, None
        with worker.session(box["dump"], seconds) as session:
            for name in filter(saved_sandbox.is_name, self._tools):
                session.feed_run(f"if {name!a} not in _fp_tools:\n    {name} = _fp_tool({name!a})")
            try:
                result = session.feed_run(
                    _with_output(self._code, tree), external_lookup={"_fp_call": self._call}, print_callback=self._print
                )
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                if _LIMIT.match(error.display("type-msg")):
                    raise  # Monty vouches for nothing in a sandbox that met a limit
                failure = error
            dump = session.dump()
        saved_sandbox.keep(self._variables, dump, sources=_sources(box["sources"], tree, failure is None))
        if self._answer:
            return self._answer[0]
        if failure:
            raise InterpreterError(self._explained(failure, tree))
        return _output(result)

    def _call(self, name: str, graph: object_graphs.Graph) -> Any:
        """The one door out of the sandbox."""
        self._calls += 1
        if self._calls > protocol.MOST_CALLS and not self._exit:
            self._exit = InterpreterError(protocol.TOO_MANY_CALLS)
        if self._answer or self._exit:
            raise SystemExit
        try:
            args, kwargs = object_graphs.plain(graph)
        except object_graphs.UnfitError as error:
            raise TypeError(f"{name} was not called: {error}") from None
        try:
            result = self._tools[name](*args, **kwargs)
        except BaseException as error:
            self._exit = None if isinstance(error, Exception) else error
            raise
        if name == "final_answer":
            self._answer.append(result)
            raise SystemExit
        if unfit := allowed_values.obstacle(result):
            raise TypeError(
                f"{name} ran, but its result holds a {unfit}, which cannot enter the sandbox. {allowed_values.PLAIN}"
            )
        return result

    def _print(self, stream: str, text: str) -> None:
        if self._length <= MOST_PRINTED:
            self._printed.append(text)
        self._length += len(text)

    def _explained(self, error: monty.MontyRuntimeError | monty.MontySyntaxError, tree: ast.Module) -> str:
        line = next((frame.line for frame in error.traceback()), 0)
        failed = [it for it in tree.body if it.lineno <= line <= (it.end_lineno or 0)]
        place = f" at line '{ast.get_source_segment(self._code, failed[0])}'" if len(failed) == 1 else ""
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        lost = [
            f"\n{name} holds a {value.lost_type}, which could not enter the sandbox. {allowed_values.PLAIN}"
            for name, value in saved_sandbox.mirror(self._variables).root.items()
            if name in used and type(value) is Lost
        ]
        return f"Code execution failed in the sandbox{place} due to: {error.display('type-msg')}{''.join(lost)}"


def _parsed(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError as error:
        raise InterpreterError(f"Code parsing failed on line {error.lineno} due to: SyntaxError: {error}") from None


def _with_output(code: str, tree: ast.Module) -> str:
    """As in smolagents, the output is the last expression, or what the last line assigned."""
    last, ending = tree.body[-1] if tree.body else None, "\n_fp_pack([{0}], 1)[0], _fp_str({0})"
    if isinstance(last, ast.Expr):
        lines = code.encode().splitlines(keepends=True)
        start = sum(map(len, lines[: last.lineno - 1])) + last.col_offset
        before = code.encode()[:start].decode()
        return f"{before}_fp_last = ({ast.get_source_segment(code, last)}){ending.format('_fp_last')}"
    target = (
        last.targets[0] if isinstance(last, ast.Assign) else last.target if isinstance(last, ast.AugAssign) else None
    )
    return code + ending.format(target.id if isinstance(target, ast.Name) else None)


def _output(result: Any) -> Any:
    """The model reads it as text, so text will do for one that cannot leave."""
    graph, text = result
    try:
        return object_graphs.plain(graph)[0]
    except (object_graphs.UnfitError, RecursionError):
        return str(text)


def _sources(earlier: dict[str, str], tree: ast.Module, is_complete: bool) -> dict[str, str]:
    """Monty keeps no source. One is shown only where it is certain which definition a name has."""
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    bound = [
        node.name if isinstance(node, definitions) else node.id
        for node in ast.walk(tree)
        if isinstance(node, definitions) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    ]
    certain = [it for it in tree.body if isinstance(it, definitions) and is_complete and bound.count(it.name) == 1]
    kept = {name: source for name, source in earlier.items() if name not in bound}
    return {**kept, **{it.name: ast.unparse(it) for it in certain}}
