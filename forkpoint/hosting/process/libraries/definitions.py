"""Decides whether the project's code has only defined things, so that a library cannot tell whether it has run.

Code can change a library only through a name that it imports. So each such name must be on a list of harmless ones.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterator
from importlib.util import resolve_name

HARMLESS_PACKAGES = frozenset(
    {"annotated_types", "dotenv", "langchain_core", "langgraph", "pydantic", "pydantic_core", "pydantic_settings"}
    | {"typing_extensions"}
)
_COMPARED = ("os.environ.", "sys.path.", "os.chdir.")  # what these change is a part of an import's surroundings
_HARMLESS = tuple(
    f"{name}."
    for name in (
        *HARMLESS_PACKAGES,
        *("abc", "collections", "contextlib", "dataclasses", "datetime", "enum", "functools", "itertools", "json"),
        *("math", "operator", "pathlib", "re", "string", "textwrap", "typing", "uuid", "time.time"),
        *("os.getcwd", "os.getenv", "os.getpid", "os.path", "os.sep", "sys.platform", "sys.version_info"),
        *("langchain.messages", "langchain.tools", "smolagents.Tool", "smolagents.tool"),
    )
)
_CHANGING = ("append", "clear", "extend", "insert", "pop", "register", "remove", "set", "update")
_REFLECTION = {"__import__", "delattr", "eval", "exec", "getattr", "globals", "locals", "setattr", "vars"}
_MODULES_OWN = {"__file__", "__name__", "__package__", "__doc__"}
_HOLDING = (ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Load)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class _File:
    """A project file, and what each name in it may stand for. Scopes are not told apart."""

    def __init__(self, path: str, package: str) -> None:
        with open(path, "rb") as file:
            self.body = ast.parse(file.read()).body
        self.judged = 0  # how many of those statements
        self.imported: dict[str, list[str]] = {}
        self.defined: dict[str, list[ast.stmt]] = {}
        self.assigned: set[str] = set()
        self.loggers: set[str] = set()
        self.has_star = False
        for node in ast.walk(ast.Module(self.body, [])):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    self.imported.setdefault(alias.asname or top, []).append(alias.name if alias.asname else top)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    self.has_star |= alias.name == "*"
                    self.imported.setdefault(alias.asname or alias.name, []).append(f"{module}.{alias.name}")
            elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                self.defined.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.stmt) and (name := _holder(node)):
                self.defined.setdefault(name, []).append(node)
            elif isinstance(node, ast.arg):
                self.assigned.add(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self.assigned.add(node.id)

    def origins(self, node: ast.AST) -> list[str]:
        """The full names that an expression such as `np.random` may stand for."""
        first, *rest = _dotted(node) or [""]
        return [".".join([origin, *rest]) for origin in self.imported.get(first, ())]


class Definitions:
    """`file_of` gives the path of a loaded module of the project's, and None for any other name."""

    def __init__(self, file_of: Callable[[str], str | None]) -> None:
        self._file_of = file_of
        self._files: dict[str, _File] = {}
        self._followed: set[ast.stmt] = set()

    def are_all_in(self, path: str, package: str, line: int | None) -> bool:
        """Of a module that has got to that line, or else to its end."""
        try:
            file = self._file(path, package)
            for statement in file.body[file.judged :]:
                if line is not None and statement.lineno > line:
                    break
                is_skipped = line is None and isinstance(statement, ast.If) and _is_for_script(statement)
                if not (is_skipped or self._is_harmless(file, statement, runs_bodies=False)):
                    return False
                file.judged += 1
        except (OSError, SyntaxError, ValueError, ImportError, RecursionError):
            return False
        return True

    def _file(self, path: str, package: str) -> _File:
        if path not in self._files:
            self._files[path] = _File(path, package)
        return self._files[path]

    def _is_harmless(self, file: _File, node: ast.AST, runs_bodies: bool) -> bool:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return not runs_bodies
        if not runs_bodies and _holder(node):  # it is judged if that name is used
            return True
        if isinstance(node, ast.AugAssign) and (parts := _dotted(node.target)) and not self._may_be_used(file, parts):
            return False
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            names = [it.id for it in node.targets if isinstance(it, ast.Name)]
            if file.origins(node.value.func) == ["logging.getLogger"] and len(names) == len(node.targets):
                file.loggers.update(names)
                return all(self._is_harmless(file, it, runs_bodies) for it in node.value.args)
        if (changed := _changed_by(node)) and not all(f"{it}.".startswith(_COMPARED) for it in file.origins(changed)):
            return False
        if parts := _dotted(node):
            is_bound_here = isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
            return is_bound_here or self._may_be_used(file, parts)
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):  # the project's own decorator or base class may call it
            takers = [*node.decorator_list, *(node.bases if isinstance(node, ast.ClassDef) else ())]
            runs_bodies |= any(_may_be_own(file, it) for it in map(_callee, takers))
        return all(self._is_harmless(file, it, runs_bodies) for it in _evaluated(node, runs_bodies))

    def _may_be_used(self, file: _File, parts: list[str]) -> bool:
        name, *rest = parts
        if name in file.loggers or file.has_star or any(it.startswith("__") and it != "__init__" for it in rest):
            return False
        if not all(self._may_be_imported([*origin.split("."), *rest]) for origin in file.imported.get(name, ())):
            return False
        for definition in file.defined.get(name, ()):
            if definition not in self._followed:
                self._followed.add(definition)
                if not self._is_harmless(file, definition, runs_bodies=True):
                    return False
        is_known = name in file.imported or name in file.defined or name in file.assigned or name in _MODULES_OWN
        return name not in _REFLECTION and (is_known or (hasattr(builtins, name) and not name.startswith("__")))

    def _may_be_imported(self, parts: list[str]) -> bool:
        for length in range(len(parts) - 1, 0, -1):
            if path := self._file_of(module := ".".join(parts[:length])):
                package = vars(sys.modules[module]).get("__package__") or ""
                return self._may_be_used(self._file(path, package), parts[length:])
        name = f"{'.'.join(parts)}."
        return name.startswith(_COMPARED) or (name.startswith(_HARMLESS) and not parts[-1].startswith(_CHANGING))


def _may_be_own(file: _File, node: ast.AST) -> bool:
    if not (parts := _dotted(node)) or parts[0] in file.defined or parts[0] in file.assigned:
        return True
    return not all(f"{it}.".startswith(_HARMLESS) for it in file.origins(node))


def _dotted(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        return [*before, node.attr] if (before := _dotted(node.value)) else []
    return [node.id] if isinstance(node, ast.Name) else []


def _holder(node: ast.AST) -> str:
    """The name in a statement such as `TOOLS = [search, fetch]`, which only holds on to other things."""
    if not isinstance(node, (ast.Assign, ast.AnnAssign)) or not node.value:
        return ""
    first, *others = node.targets if isinstance(node, ast.Assign) else [node.target]
    only_holds = all(isinstance(it, _HOLDING) for it in ast.walk(node.value))
    has_call = any(isinstance(it, ast.Call) for it in ast.walk(node))
    return first.id if isinstance(first, ast.Name) and only_holds and not (others or has_call) else ""


def _callee(node: ast.AST) -> ast.AST:
    if isinstance(node, ast.Subscript):
        return node.value
    return node.func if isinstance(node, ast.Call) else node


def _changed_by(node: ast.AST) -> ast.AST | None:
    """The object that an assignment or a `del` changes in place."""
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        while isinstance(node := node.value, ast.Subscript):
            pass
        return node
    return None


def _is_for_script(statement: ast.If) -> bool:
    return not statement.orelse and ast.unparse(statement.test) == "__name__ == '__main__'"


def _evaluated(node: ast.AST, runs_bodies: bool) -> Iterator[ast.AST]:
    """An annotation only names a type, so it counts only for the calls in it."""
    for name, value in ast.iter_fields(node):
        children = [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, ast.AST)]
        if name in ("annotation", "returns"):
            yield from (it for child in children for it in ast.walk(child) if isinstance(it, ast.Call))
        elif name != "body" or runs_bodies or not isinstance(node, _FUNCTIONS):
            yield from children
