"""A recipe, format 1: how a fork builds the agent that a recorded program had.

Its cell is a dict. `about` is the JSON text of a `Recipe`, which can be read without unpickling. Every other item is a
pickle that `Recipe` names. A path in either starts at the program's working folder, or else at one on its `sys.path`.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from forkpoint.errors import LoadError
from forkpoint.values.stored_value import Value

VERSION = 1
ABOUT, GLOBALS, SETTINGS = "about", "globals", "settings"
ATTRIBUTE, BUILDER, CONSTRUCTOR = "attribute", "builder", "constructor"


@dataclass(frozen=True)
class Cut:
    """Where to stop in a script, which goes on to run its agent."""

    keys: list[str]  # one for each of its top-level statements, to find the place again after edits
    at: int  # the first statement that is not run
    agent: str = ""  # the name that the statement before it gives the agent


@dataclass(frozen=True)
class ModulePlace:
    name: str
    file: str = ""  # empty for a notebook
    digest: str = ""  # of its source
    package: str = ""
    cut: Cut | None = None


@dataclass(frozen=True)
class Way:
    """One way to get the agent."""

    kind: str
    module: str = ""
    name: str = ""  # the attribute's, the function's or the constructor's
    pickle: str = ""  # the item with its arguments
    owner: str = ""  # the item with a method's `self`
    item: int | None = None  # where the agent is, in the tuple that a builder returns
    needs: list[str] = field(default_factory=list)  # the modules that it refers to


@dataclass(frozen=True, kw_only=True)
class Recipe:
    version: int = VERSION
    modules: list[ModulePlace]
    ways: list[Way]  # the best first
    problems: list[str] = field(default_factory=list)  # why there are no more of them
    parts: list[str] = field(default_factory=list)  # the agent's nodes and tools
    is_async: bool = False
    options: dict[str, Any] = field(default_factory=dict)  # more keywords of the call
    variables: list[str] = field(default_factory=list)  # the names of the environment's secrets
    notebook: str = ""  # tells one notebook from another

    def text(self) -> str:
        return json.dumps(self, default=lambda it: {name: part for name, part in vars(it).items() if _is_set(part)})

    @classmethod
    def parse(cls, text: str) -> Recipe:
        try:
            data = json.loads(text)
            if data["version"] != VERSION:
                raise LoadError("It was recorded by a newer Forkpoint. Upgrade this one.")
            modules = [
                ModulePlace(**{**it, "cut": it.get("cut") and Cut(**it["cut"])}) for it in data.get("modules", [])
            ]
            return cls(**{**data, "modules": modules, "ways": [Way(**it) for it in data.get("ways", [])]})
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise LoadError(f"The record of how it was built is damaged: {error}") from error


def text_in(recipe: Value) -> str:
    about = recipe.get(ABOUT) if recipe.kind == "dict" else None
    return str(about.json()) if about else ""


def _is_set(part: Any) -> bool:
    return bool(part) or type(part) is int
