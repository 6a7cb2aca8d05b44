"""Changes to other libraries, each of which can be undone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import wrapt

Wrapper = Callable[[Any], Any]  # takes a function, and gives the one to put in its place

_INHERITED = object()


class Patches:
    """Applies and undoes patches.

    Those of one integration. They are plain functions and not wrapt's proxies, which cannot be copied or pickled.
    """

    # Puts a wrapper around a function. In the user's own program it adds a shield.
    apply: Callable[[Any, Wrapper], Any] = staticmethod(lambda original, wrapper: wrapper(original))

    def __init__(self) -> None:
        self._made: list[tuple[Any, str, Any, Any]] = []  # the owner, the name, what was there, and ours
        self._round = object()  # another one after each undoing
        self.are_installed = False

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> None:
        self.replace(owner, name, self.wrapped(getattr(owner, name), wrapper))

    def wrapped(self, original: Any, wrapper: Wrapper) -> Any:
        return functools.wraps(original)(Patches.apply(original, wrapper))

    def unshielded(self, original: Any, wrapper: Wrapper) -> Any:
        """For a hook that keeps its own errors to itself."""
        return functools.wraps(original)(wrapper(original))

    def replace(self, owner: Any, name: str, value: Any) -> None:
        self._made.append((owner, name, vars(owner).get(name, _INHERITED), value))
        wrapt.apply_patch(owner, name, value)

    def has(self, owner: Any, name: str) -> bool:
        return any(made[0] is owner and made[1] == name for made in self._made)

    def after_import(self, module: str, adjust: Callable[[Any], None]) -> None:
        """Calls it with the module: now, or before any other module can take a name from that."""
        asked_in = self._round
        wrapt.register_post_import_hook(lambda found: adjust(found) if self._round is asked_in else None, module)

    def install(self, *parts: Callable[[Patches], None]) -> None:
        """Has each part make its patches, unless that is done. If one fails, the library is left as it was."""
        if self.are_installed:
            return
        self.are_installed = True
        try:
            for part in parts:
                part(self)
        except BaseException:
            self.undo()
            raise

    def undo(self, even_if_covered: bool = False) -> None:
        """One that someone else has wrapped since stays, or theirs would go too. It does nothing outside a run."""
        self._round, self.are_installed = object(), False
        while self._made:
            owner, name, before, ours = self._made.pop()
            if vars(owner).get(name) is ours or even_if_covered:
                delattr(owner, name) if before is _INHERITED else wrapt.apply_patch(owner, name, before)
