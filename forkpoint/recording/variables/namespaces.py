"""What holds variables: a module, a class, an object, a function, or the cells of a closure."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from typing import Any

from forkpoint.recording.variables import forms, own_code


class Namespace:
    """Its name is the same in every process that loads the agent."""

    def __init__(self, subject: Any) -> None:
        self.subject, self.name = subject, ""

    def holders(self) -> list[Any]:
        """The objects that change when one of its variables is given another value."""
        return [*forms.attribute_dicts(self.subject), self.subject]

    def variables(self) -> dict[str, Any]:
        return {name: it for name, it in self._all().items() if type(name) is str and self._counts(name)}

    def set(self, name: str, new: list[Any]) -> None:
        """With an empty list it deletes the variable."""
        forms.set_attribute(self.subject, name, new)

    def _all(self) -> dict[str, Any]:
        return forms.attributes(self.subject)

    def _counts(self, name: str) -> bool:
        return not (name.startswith("__") and name.endswith("__"))


class Globals(Namespace):
    def holders(self) -> list[Any]:
        return [self.subject]

    def set(self, name: str, new: list[Any]) -> None:
        self.subject.update({name: new[0]}) if new else self.subject.pop(name, None)

    def _all(self) -> dict[str, Any]:
        return {name: it for name, it in dict(self.subject).items() if not issubclass(type(it), types.ModuleType)}


class Class(Namespace):
    def holders(self) -> list[Any]:
        return [forms.class_dict(self.subject)]

    def set(self, name: str, new: list[Any]) -> None:
        type.__setattr__(self.subject, name, *new) if new else type.__delattr__(self.subject, name)

    def _all(self) -> dict[str, Any]:
        """Less its methods, some of which Forkpoint wraps as the run goes on."""
        return {name: it for name, it in dict(vars(self.subject)).items() if type(it) is not types.FunctionType}

    def _counts(self, name: str) -> bool:
        return super()._counts(name) and not any(name in vars(it) for it in forms.library_bases(self.subject))


class Component(Namespace):
    """An object whose class has a library's as its base. The attributes that only the library knows do not count."""

    def _counts(self, name: str) -> bool:
        kind: Any = type(self.subject)
        return name in _own_attributes(kind)


class Function(Namespace):
    """Its attributes, and the defaults of its parameters, as in `def node(state, seen=[])`."""

    def holders(self) -> list[Any]:
        return [vars(self.subject)]

    def _all(self) -> dict[str, Any]:
        function, code = self.subject, self.subject.__code__
        defaults = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        return {**dict(defaults), **(function.__kwdefaults__ or {}), **vars(function)}


class Partial(Namespace):
    """The arguments that `functools.partial` holds for one of the project's functions."""

    def holders(self) -> list[Any]:
        return []

    def _all(self) -> dict[str, Any]:
        given = zip(self.subject.func.__code__.co_varnames, self.subject.args, strict=False)
        return {**dict(given), **self.subject.keywords}


class Closure(Namespace):
    """Its subject is a dict of cells."""

    def holders(self) -> list[Any]:
        return list(self.subject.values())

    def set(self, name: str, new: list[Any]) -> None:
        if new:
            self.subject[name].cell_contents = new[0]
        else:
            del self.subject[name].cell_contents

    def _all(self) -> dict[str, Any]:
        found = {}
        for name, cell in self.subject.items():
            with contextlib.suppress(ValueError):  # the cell is empty
                found[name] = cell.cell_contents
        return found


def methods_of(kind: type) -> list[types.FunctionType]:
    """Those of the class and its bases that are the project's."""
    members = (it for base in kind.__mro__ if own_code.is_own_class(base) for it in vars(base).values())
    unwrapped = (it.__func__ if type(it) in (staticmethod, classmethod) else it for it in members)
    functions = (inspect.unwrap(it) for it in unwrapped if type(it) is types.FunctionType)
    return [it for it in functions if own_code.is_own_function(it)]


@functools.cache
def _own_attributes(kind: type) -> frozenset[str]:
    own = [it for it in kind.__mro__ if own_code.is_own_class(it)]
    names = {name for it in own for name in (*vars(it), *getattr(it, "__annotations__", ()))}
    names.update(name for it in methods_of(kind) for code in own_code.nested(it.__code__) for name in code.co_names)
    names.update(getattr(kind, "__private_attributes__", ()))
    names.difference_update(*(getattr(it, "__private_attributes__", ()) for it in forms.library_bases(kind)))
    names -= {"is_initialized"}  # smolagents sets it once `setup` has run, which matters only if that does something
    names |= {"is_initialized"} if any("setup" in vars(it) for it in own) else set()
    return frozenset(name for name in names if not name.startswith("__"))
