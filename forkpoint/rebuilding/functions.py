"""Tells one function of a file from the others, so that today's form of it can be found."""

from __future__ import annotations

import functools
import types
from typing import Any, NamedTuple

from forkpoint.rebuilding import program, sources
from forkpoint.rebuilding.sources import Source


class FunctionPlace(NamedTuple):
    name: str  # dotted
    position: int  # among those of that name, such as the lambdas of one function
    namesakes: tuple[str, ...]  # the fingerprint of each


@functools.lru_cache(maxsize=2048)
def place_of(path: str, code: types.CodeType) -> FunctionPlace | None:
    """None if the file does not have it, or no longer does."""
    source, wanted = sources.read(path), (code.co_name, code.co_firstlineno)
    found = [(name, it) for name, it in source.codes if (it.co_name, it.co_firstlineno) == wanted]
    if len(found) > 1 or code.co_name == "<lambda>":
        found = [(name, it) for name, it in found if sources.fingerprint(it) == sources.fingerprint(code)]
    if not found or found[0][1].co_freevars != code.co_freevars:
        return None
    namesakes = source.named(name := found[0][0])
    index = next(at for at, it in enumerate(namesakes) if it is found[0][1])
    return FunctionPlace(name, index, tuple(map(sources.fingerprint, namesakes)))


def today(source: Source, place: FunctionPlace) -> types.CodeType | str:
    """Today's code, or why there is none. An edited one is told from its namesakes only if they are unchanged."""
    codes = source.named(place.name)
    now, then = [sources.fingerprint(it) for it in codes], list(place.namesakes)
    if not codes:
        return "the file no longer has it"
    own = then[place.position]
    if own in now and now.count(own) >= then.count(own) and not _has_taken_its_place(now, then, place.position):
        return codes[now.index(own)]
    if len(now) == len(then) and all(
        old == new for at, (old, new) in enumerate(zip(then, now, strict=True)) if at != place.position
    ):
        return codes[place.position]
    return "several functions have its name, and they have changed"


def _has_taken_its_place(now: list[str], then: list[str], index: int) -> bool:
    """The same code in another place may be an edit of another function."""
    return len(now) == len(then) and now[index] != then[index] and sorted(now) != sorted(then)


def alias_of(function: Any) -> str | None:
    """The name of a library's decorated function, such as `add_messages`, which pickle would take for a closure."""
    names = function.__globals__
    if sources.file_of(names) is not None:
        return None
    return next((name for name, it in list(names.items()) if it is function), None)


@functools.lru_cache(maxsize=2048)
def portable(code: types.CodeType, file: str) -> types.CodeType:
    """Without this machine's paths. `file` tells equal code of two files apart."""
    constants = tuple(portable(it, file) if type(it) is types.CodeType else it for it in code.co_consts)
    return code.replace(co_filename=program.portable(file), co_consts=constants)
