"""Which of a module's top-level statements a fork runs, and so which of its globals are today's."""

from __future__ import annotations

import ast
import difflib
import functools
from collections import Counter
from collections.abc import Iterable, Iterator

from forkpoint.errors import LoadError
from forkpoint.rebuilding.recipes import Cut
from forkpoint.rebuilding.sources import FUNCTIONS, SCOPES, Source, first_line, globals_used, within

_IMPORTS = (ast.Import, ast.ImportFrom)
_READS_TERMINAL = {"input", "getpass", "parse_args", "parse_known_args", "argv", "stdin"}
_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear", "sort", "reverse"}
_GUARD = "if __main__"


class Plan:
    """All statements before `at` are run, and of the rest only those that define something."""

    def __init__(self, source: Source, at: int | None) -> None:
        self.steps: list[tuple[ast.stmt, bool]] = []  # each with whether it has to succeed
        self._defined, self._imported, self._skipped = set[str](), set[str](), list[ast.AST]()
        body = source.tree.body
        self._bindings = Counter(name for it in body for name in bound_by(it))
        functions = [node for _, node in source.scopes if isinstance(node, FUNCTIONS)]
        rebound = {name for it in functions for name in _rebound_by(it)}
        self.bound = {*self._bindings, *rebound}  # any other name is a builtin, or comes from `import *`
        for index, statement in enumerate(body):
            if is_guard(statement) and at is None:  # an imported module
                self._run(statement.orelse, True)  # type: ignore[attr-defined]
            elif at is None or (index < at and not is_guard(statement)):
                self._run([statement], True)
            else:
                self._define(statement)
        late = rebound | {name for it in self._skipped for name in bound_by(it)}
        used = {name for _, code in source.codes for name in globals_used(code)}
        starters = [it for it in functions if any(isinstance(node, ast.Yield) for node in within(it))]
        self.steady = (self._defined | self._imported) - late
        self.own = self._defined - late  # steady, and not only imported
        self.changed = {name for it in (*functions, *self._skipped) for name in changed_by(it)}
        self.late = sorted(late & used)  # only the running program set them
        filled = {name for it in (*starters, *self._skipped) for name in changed_by(it)}
        self.filled = sorted(filled & used & self.own & {name for it in body for name in _bound_to_empty(it)})

    def _run(self, statements: Iterable[ast.stmt], is_required: bool) -> None:
        for statement in statements:
            self.steps.append((statement, is_required))
            (self._imported if isinstance(statement, _IMPORTS) else self._defined).update(bound_by(statement))

    def _define(self, statement: ast.stmt) -> None:
        if isinstance(statement, (ast.With, ast.AsyncWith)) or is_guard(statement):
            self._skipped += getattr(statement, "items", [])
            for inner in statement.body:  # type: ignore[attr-defined]
                self._define(inner)
        elif isinstance(statement, _IMPORTS) or self._is_definition(statement):
            self._run([statement], False)
        else:
            self._skipped.append(statement)

    def _is_definition(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, (*FUNCTIONS, ast.ClassDef)) and not is_plain_assignment(statement):
            return False
        if any(self._bindings[name] > 1 for name in bound_by(statement)):
            return False
        nodes = list(_evaluated(statement))
        known = self._defined | self._imported | names_in(nodes, ast.Store)
        known -= {name for it in self._skipped for name in bound_by(it)}
        return self.bound.isdisjoint(names_in(nodes, ast.Load) - known)


@functools.lru_cache(maxsize=512)
def plan(source: Source, at: int | None) -> Plan:
    """`at` is None for a module that is imported as usual."""
    return Plan(source, at)


@functools.lru_cache(maxsize=512)
def keys(source: Source) -> list[str]:
    return [_key(it) for it in source.tree.body]


@functools.lru_cache(maxsize=2048)
def cut_before(source: Source, line: int) -> int:
    """The statement that has this line, or an earlier one that reads the terminal or the command line."""
    body = source.tree.body
    return next(
        (at for at, it in enumerate(body) if (it.end_lineno or 0) >= line or is_guard(it) or _reads_terminal(it)),
        len(body),
    )


@functools.lru_cache(maxsize=512)
def cut_after(source: Source, name: str, limit: int) -> int | None:
    """After the statements before `limit` that give this name its value and adjust it."""
    body = source.tree.body[:limit]
    binders = [at for at, it in enumerate(body) if name in bound_by(it) and not isinstance(it, _IMPORTS)]
    return _past_adjustments(body, name, binders[-1] + 1) if binders else None


def cut_today(source: Source, cut: Cut) -> int:
    """The same place in the file as it is now. Where that is in doubt, less is run."""
    today, body = keys(source), source.tree.body
    blocks = difflib.SequenceMatcher(None, cut.keys, today, autojunk=False).get_matching_blocks()
    moved = {old + step: new + step for old, new, size in blocks for step in range(size)}
    if cut.agent:
        binders = [at for at, it in enumerate(body) if cut.agent in bound_by(it) and not is_guard(it)]
        then = [at for at, key in enumerate(cut.keys) if cut.agent in key.partition(" =")[0].split() and "=" in key]
        if not binders or (len(binders) != len(then) and len(then) > 1):
            raise LoadError(f"Forkpoint cannot tell which statement of {source.path} now builds {cut.agent}.")
        last = binders[sum(at < cut.at for at in then) - 1] if len(binders) == len(then) else binders[0]
        at = _past_adjustments(body, cut.agent, last + 1)
        return min([at, *(new for old, new in moved.items() if old >= cut.at and new > last)])
    if cut.at in moved and cut.keys.count(cut.keys[cut.at]) == today.count(cut.keys[cut.at]):
        return moved[cut.at]
    later = set(cut.keys[cut.at :])
    return max((new + 1 for old, new in moved.items() if old < cut.at and today[new] not in later), default=0)


@functools.lru_cache(maxsize=2048)
def bound_at(source: Source, line: int) -> list[str]:
    """The names that the top-level statement with this line assigns."""
    found = [it for it in source.tree.body if first_line(it) <= line <= (it.end_lineno or 0) and not is_guard(it)]
    return [name for it in found if not isinstance(it, _IMPORTS) for name in bound_by(it)]


@functools.lru_cache(maxsize=512)
def bound_from(source: Source, at: int) -> set[str]:
    return {name for it in source.tree.body[at:] for name in bound_by(it)}


def bound_by(node: ast.AST) -> list[str]:
    """The names that it binds in its own scope."""
    nodes = [node] if isinstance(node, SCOPES) else [node, *within(node)]
    loops = {id(it) for loop in nodes if isinstance(loop, ast.comprehension) for it in ast.walk(loop.target)}
    found = []
    for it in nodes:
        if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store) and id(it) not in loops:
            found.append(it.id)
        elif isinstance(it, (*FUNCTIONS, ast.ClassDef)):
            found.append(it.name)
        elif isinstance(it, ast.alias):
            found.append(it.asname or it.name.partition(".")[0])
    return found


def changed_by(node: ast.AST) -> Iterator[str]:
    """The names whose objects it changes in place."""
    for it in (node, *within(node)):
        if isinstance(it, (ast.Attribute, ast.Subscript)):
            is_method = isinstance(it, ast.Attribute) and (it.attr in _MUTATORS or it.attr.startswith("add_"))
            if (is_method or not isinstance(it.ctx, ast.Load)) and (name := _root(it)):
                yield name


def names_in(nodes: Iterable[ast.AST], use: type) -> set[str]:
    return {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, use)}


def is_guard(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If):
        return False
    nodes = list(ast.walk(statement.test))
    is_negated = any(isinstance(it, (ast.NotEq, ast.NotIn)) for it in nodes)
    said = {it.id if isinstance(it, ast.Name) else getattr(it, "value", None) for it in nodes}
    return {"__name__", "__main__"} <= said and not is_negated


def is_plain_assignment(statement: ast.stmt) -> bool:
    """Of a value that calls nothing, to names."""
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return False
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    calls = any(isinstance(it, (ast.Call, ast.Await, ast.NamedExpr)) for it in ast.walk(statement.value))
    return not calls and all(isinstance(it, ast.Name) for it in targets)


def _past_adjustments(body: list[ast.stmt], name: str, at: int) -> int:
    for index, statement in enumerate(body[at:], at):
        if isinstance(statement, (ast.Assign, ast.AugAssign, ast.Expr)) and name in changed_by(statement):
            at = index + 1
        elif not isinstance(statement, (*_IMPORTS, *FUNCTIONS, ast.ClassDef)) and not is_plain_assignment(statement):
            break
    return at


def _rebound_by(function: ast.AST) -> set[str]:
    """Through `global`. One that it sets only while that has no value will be set again in a fork."""
    nodes = list(within(function))
    declared = {name for it in nodes if isinstance(it, ast.Global) for name in it.names}
    tested = names_in((it for test in nodes if isinstance(test, ast.If) for it in ast.walk(test.test)), ast.Load)
    returned = {it.value.id for it in nodes if isinstance(it, ast.Return) and isinstance(it.value, ast.Name)}
    return (declared & names_in(nodes, ast.Store)) - (tested & returned)


def _bound_to_empty(statement: ast.stmt) -> list[str]:
    value = statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign)) else None
    return bound_by(statement) if value and ast.unparse(value) in ("{}", "[]", "dict()", "list()") else []


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """What running a definition looks at, which is not the bodies of its functions."""
    yield node
    bodies = node.body if isinstance(node, FUNCTIONS) else [node.body] if isinstance(node, ast.Lambda) else []
    for child in ast.iter_child_nodes(node):
        if not any(child is it for it in bodies):
            yield from _evaluated(child)


def _reads_terminal(statement: ast.stmt) -> bool:
    nodes = [] if isinstance(statement, SCOPES) else list(within(statement))
    called = [it.func.id for it in nodes if isinstance(it, ast.Call) and isinstance(it.func, ast.Name)]
    return not _READS_TERMINAL.isdisjoint([*called, *(it.attr for it in nodes if isinstance(it, ast.Attribute))])


def _key(statement: ast.stmt) -> str:
    """It has only names, so it outlasts most edits, and holds no secret."""
    if is_guard(statement):
        return _GUARD
    if isinstance(statement, _IMPORTS):
        return "import"
    if names := bound_by(statement):
        return f"{' '.join(dict.fromkeys(names))} ="
    calls = [it.func for it in within(statement) if isinstance(it, ast.Call)]
    return " ".join([type(statement).__name__, *(getattr(it, "attr", getattr(it, "id", "")) for it in calls[:2])])


def _root(node: ast.AST) -> str | None:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
