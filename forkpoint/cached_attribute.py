"""An attribute that is worked out on first use."""

from __future__ import annotations

import functools
from typing import Any, TypeVar, overload

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    """The standard one, without its lock.

    Before Python 3.12 all instances share that lock. A thread that held it while it waited for the database, and one
    that held the database and wanted the lock, would wait for each other for ever.
    """

    @overload
    def __get__(self, instance: None, owner: Any = None) -> Any: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> T: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
