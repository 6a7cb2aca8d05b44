"""The parts of a project's source that a tool can reach: functions, methods and data, through any import.

They are found by name in the source, and not among live objects. Those change as a run goes on, and a module that a
function imports may not be loaded yet. So a method counts if the code names one like it, in any class that it may meet.
"""

from __future__ import annotations

import ast
import functools
import linecache
import os
import sys
import types
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from forkpoint import parsing
from forkpoint.masking import setting_names
from forkpoint.recording import tracebacks
from forkpoint.recording.source.loaded_files import LOADED
from forkpoint.values.blobs import digest

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_CONTAINERS = ("dict", "list", "set", "frozenset", "tuple", "defaultdict", "OrderedDict", "MappingProxyType", "Decimal")
_HINTS = ("annotation", "returns")
_MODULES: dict[str, tuple[ast.Module, _Scope] | None] = {}


@dataclass(eq=False)
class _Scope:
    """A module or a function, with the statements that give each of its names a value."""

    file: str
    outer: _Scope | None
    names: dict[str, list[ast.AST]] = field(default_factory=lambda: defaultdict(list))


@functools.lru_cache(maxsize=1024)
def digest_of(bodies: tuple[types.FunctionType, ...], files: frozenset[str]) -> str:
    """`files` have the classes of objects that the tool holds. It is empty if the tool has no source in the project."""
    reach = _Reach()
    try:
        for body in bodies:
            reach.start_at(body.__code__)
        if not reach.counted:
            return ""
        for file in files:
            reach.visit(file)
        reach.complete()
    except RecursionError:
        return ""
    return digest(ascii(sorted(reach.counted.values())).encode())


class _Reach:
    def __init__(self) -> None:
        self.counted: dict[ast.AST, str] = {}
        self._modules: set[_Scope] = set()
        self._whole: set[_Scope] = set()  # those that are used as `module.name`
        self._classes: dict[ast.ClassDef, _Scope] = {}
        self._attributes: set[str] = set()
        self._followed: set[tuple[_Scope, str, bool]] = set()

    def start_at(self, code: types.CodeType) -> None:
        """The tool's decorators do not count, since they only describe it to the model."""
        found = [it for it in _functions_in(code.co_filename) if getattr(it[0], "name", "<lambda>") == code.co_name]
        if found:
            node, scope = min(found, key=lambda it: abs(_first_line(it[0]) - code.co_firstlineno))
            self.visit(code.co_filename)
            self._count(node, scope, without="decorator_list")

    def visit(self, file: str) -> _Scope | None:
        """The code may meet objects of this module's classes."""
        if (module := _module(file)) and module[1] not in self._modules:
            self._modules.add(module[1])
            self._classes |= dict.fromkeys(_classes_of(module[1]), module[1])
        return module[1] if module else None

    def complete(self) -> None:
        before = None
        while before != (before := (len(self.counted), len(self._classes), len(self._followed), len(self._whole))):
            for module in list(self._whole):
                for name in self._attributes & module.names.keys():
                    self._follow(name, module, counts=True)
            for kind, scope in list(self._classes.items()):
                members = _members(kind)
                for name in self._attributes & members.keys():
                    if not name.startswith("__"):
                        self._use(name, members[name], scope, counts=True)
                        self._look_into(kind.bases, scope, counts=False)

    def _count(self, node: ast.AST, scope: _Scope, without: str = "") -> None:
        if node not in self.counted:
            parts = [value for name, value in ast.iter_fields(node) if name != without]
            self.counted[node] = _spelt(node, without)
            self._look_into(parts, _scope_of(node, scope) if isinstance(node, _FUNCTIONS) else scope, counts=True)

    def _look_into(self, part: object, scope: _Scope, counts: bool) -> None:
        """What does not count, such as a type hint, still tells which classes the code may meet."""
        if isinstance(part, list):
            for item in part:
                self._look_into(item, scope, counts)
        elif isinstance(part, ast.Name):
            self._follow(part.id, scope, counts)
        elif isinstance(part, ast.AST):
            if counts and isinstance(part, ast.Attribute):
                self._attributes.add(part.attr)
            inner = _scope_of(part, scope) if isinstance(part, _FUNCTIONS) else scope
            for name, value in ast.iter_fields(part):
                self._look_into(value, inner, counts and name not in _HINTS)

    def _follow(self, name: str, scope: _Scope, counts: bool) -> None:
        while name not in scope.names and scope.outer:
            scope = scope.outer
        if (scope, name, counts) not in self._followed:
            self._followed.add((scope, name, counts))
            self._use(name, scope.names.get(name) or scope.names.get("*", []), scope, counts)

    def _use(self, name: str, statements: list[ast.AST], scope: _Scope, counts: bool) -> None:
        """What a library builds, such as an agent, does not count: the calls inside it are compared themselves."""
        is_data = counts and not setting_names.names_a_secret(name)
        is_data = is_data and any(_is_data(it.value, scope) for it in statements if isinstance(it, _ASSIGNMENTS))
        for node in statements:
            if isinstance(node, _IMPORTS):
                self._import(name, node, scope, counts)
            elif isinstance(node, ast.ClassDef):
                self._classes[node] = scope
                self._look_into(node.bases, scope, counts)
                for member, found in _members(node).items():
                    if counts and member.startswith("__"):
                        self._use(member, found, scope, counts)
            elif isinstance(node, _FUNCTIONS):
                self._count(node, scope) if counts else None
            elif is_data:
                self._count(node, scope)
            else:
                self._look_into(node, scope, counts=False)

    def _import(self, name: str, node: ast.Import | ast.ImportFrom, scope: _Scope, counts: bool) -> None:
        for alias in (it for it in node.names if _bound_by(it) in (name, "*")):
            whole = [alias.name, _bound_by(alias)] if not alias.asname else [alias.name]
            if isinstance(node, ast.ImportFrom):
                wanted, package = name if alias.name == "*" else alias.name, "." * node.level + (node.module or "")
                whole = [f"{package}.{wanted}" if node.module else package + wanted]
                if module := self.visit(_file_of(package, scope.file)):
                    self._follow(wanted, module, counts)
            modules = filter(None, [self.visit(_file_of(it, scope.file)) for it in whole])
            self._whole.update(modules if counts else ())


def _is_data(value: ast.AST | None, scope: _Scope) -> bool:
    """Whether it is written out in the source, or is an object of one of the project's own classes."""
    if isinstance(value, ast.Call):
        name = getattr(value.func, "id", None) or getattr(value.func, "attr", "")
        return name in (*_CONTAINERS, "partial") or _is_own_class(name, scope)
    if isinstance(value, ast.BinOp):
        return not isinstance(value.op, ast.BitOr) or _is_data(value.left, scope) or _is_data(value.right, scope)
    return value is not None and not isinstance(value, (ast.Await, ast.Attribute, ast.Subscript))


def _is_own_class(name: str, scope: _Scope) -> bool:
    while name not in scope.names and scope.outer:
        scope = scope.outer
    for node in scope.names.get(name, ()):
        if isinstance(node, ast.ImportFrom):
            return name[:1].isupper() and bool(_module(_file_of("." * node.level + (node.module or ""), scope.file)))
        if isinstance(node, ast.ClassDef):
            return True
    return False


def _module(file: str) -> tuple[ast.Module, _Scope] | None:
    """Every thread gets the same tree, since a function that is met in two trees would count twice."""
    return _MODULES[file] if file in _MODULES else _MODULES.setdefault(file, _parsed(file))


def _parsed(file: str) -> tuple[ast.Module, _Scope] | None:
    """As the process loaded it, so that a later edit is not taken for what runs."""
    if not file or not tracebacks.is_users(file):
        return None
    try:
        source = LOADED.contents.get(os.path.abspath(file)) or "".join(linecache.getlines(file))
        with parsing.quietly(file):
            tree = ast.parse(source, file)
    except (SyntaxError, ValueError):
        return None
    return tree, _bound_in(tree.body, _Scope(file, None))


def _file_of(module: str, importer: str) -> str:
    """Finds a module's file without importing it."""
    level, parts = len(module) - len(module.lstrip(".")), list(filter(None, module.split(".")))
    if not level and (loaded := sys.modules.get(module)):
        return str(object.__getattribute__(loaded, "__dict__").get("__file__") or "")
    folders = [os.path.join(os.path.dirname(importer), *[".."] * (level - 1))] if level else sys.path
    stems = (os.path.abspath(os.path.join(it, *parts)) for it in folders if isinstance(it, str))
    return next((it for stem in stems for it in (f"{stem}/__init__.py", f"{stem}.py") if os.path.isfile(it)), "")


@functools.lru_cache(maxsize=256)
def _functions_in(file: str) -> list[tuple[ast.AST, _Scope]]:
    """Each with the scope around it."""
    module, found = _module(file), []
    left: list[tuple[ast.AST, _Scope]] = [module] if module else []
    for node, scope in left:
        if isinstance(node, _FUNCTIONS):
            found.append((node, scope))
        inner = _scope_of(node, scope) if isinstance(node, _FUNCTIONS) else scope
        left += [(it, inner) for it in ast.iter_child_nodes(node)]
    return found  # type: ignore[return-value]


@functools.cache
def _scope_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, outer: _Scope) -> _Scope:
    """A parameter hides an outer name, unless a default names that, as in `limit=limit`."""
    scope = _bound_in(function.body if isinstance(function.body, list) else [], _Scope(outer.file, outer))
    in_defaults = {it.id for it in ast.walk(function.args) if isinstance(it, ast.Name)}
    for name in {it.arg for it in ast.walk(function.args) if isinstance(it, ast.arg)} - in_defaults:
        scope.names.setdefault(name, [])
    return scope


def _bound_in(body: list[ast.stmt], scope: _Scope) -> _Scope:
    changes, shared = list[tuple[str, ast.AST]](), list[str]()
    for node in _statements(body):
        if isinstance(node, _DEFINITIONS):
            scope.names[node.name].append(node)
        elif isinstance(node, _IMPORTS):
            for alias in node.names:
                scope.names[_bound_by(alias)].append(node)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            shared += node.names
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # as in `PRICES.update(...)`
            changes.append((getattr(getattr(node.value.func, "value", None), "id", ""), node))
        for name in (it for target in _targets(node) for it in ast.walk(target) if isinstance(it, ast.Name)):
            if isinstance(name.ctx, ast.Store):
                scope.names[name.id].append(node)
            else:
                changes.append((name.id, node))
    for changed, node in changes:
        if changed in scope.names:
            scope.names[changed].append(node)
    for outer_name in shared:
        scope.names.pop(outer_name, None)
    return scope


@functools.cache
def _members(kind: ast.ClassDef) -> dict[str, list[ast.AST]]:
    """With the attributes that its constructor sets."""
    members = _bound_in(kind.body, _Scope("", None)).names
    for node in [it for method in members.get("__init__", ()) for it in ast.walk(method)]:
        for target in _targets(node):
            if isinstance(target, ast.Attribute):
                members[target.attr].append(node)
    return dict(members)


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Also those inside blocks, but not those inside definitions."""
    for node in body:
        yield node
        if not isinstance(node, _DEFINITIONS):
            yield from _statements(it for it in ast.iter_child_nodes(node) if not isinstance(it, ast.expr))


def _targets(node: ast.AST) -> list[ast.expr]:
    return (node.targets if isinstance(node, ast.Assign) else [node.target]) if isinstance(node, _ASSIGNMENTS) else []


def _classes_of(scope: _Scope) -> list[ast.ClassDef]:
    return [it for nodes in scope.names.values() for it in nodes if isinstance(it, ast.ClassDef)]


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _first_line(function: ast.AST) -> int:
    return int(min(vars(it)["lineno"] for it in (function, *getattr(function, "decorator_list", ()))))


def _spelt(part: object, without: str = "") -> str:
    """Without places, docstrings and type hints."""
    if isinstance(part, list):
        said = (it for it in part if not (isinstance(it, ast.Expr) and isinstance(it.value, ast.Constant)))
        return f"[{','.join(map(_spelt, said))}]"
    if isinstance(part, ast.AST):
        fields = (_spelt(value) for name, value in ast.iter_fields(part) if name not in (*_HINTS, without))
        return f"{type(part).__name__}({','.join(fields)})"
    return ascii(part)
