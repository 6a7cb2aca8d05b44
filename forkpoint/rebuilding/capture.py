"""Describes the agent of a top-level call, in the user's own process."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import types
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.masking import SECRETS
from forkpoint.masking.known_secrets import Secret
from forkpoint.rebuilding import (
    attributes,
    construction_notes,
    constructions,
    program,
    recipes,
    saving,
    settings,
    sources,
)
from forkpoint.rebuilding.agent_parts import anchor_of, config_of, is_agent, parts_of
from forkpoint.rebuilding.constructions import Construction
from forkpoint.rebuilding.program import Program
from forkpoint.rebuilding.recipes import Recipe, Way
from forkpoint.rebuilding.saving import NotSavedError, Saved
from forkpoint.rebuilding.sources import Names
from forkpoint.values.codec import ValueCodec

_OPTIONS = ("interrupt_before", "interrupt_after", "max_steps")
_PROCESS = os.urandom(8).hex()


@dataclass(frozen=True)
class Described:
    name: str
    recipe: str  # a cell
    config: Any  # JSON, as is `context`
    context: Any
    file: str | None = None  # with `attribute`, where the agent or the function that builds it is
    attribute: str | None = None


def describe(
    subject: Any, config: dict[str, Any], context: Any, codec: ValueCodec, is_async: bool = False
) -> Described:
    options = {name: settings.Shown(config[name]).json for name in _OPTIONS if config.get(name) is not None}
    config = {name: value for name, value in config.items() if name not in _OPTIONS}
    draft, shown = _Draft(subject), settings.Shown([config, context])
    try:
        draft.find_ways(list(construction_notes.stack(sys._getframe(1))))
        draft.add_settings(config, context, shown.is_exact)
        recipe = draft.recipe()
    except Exception as error:  # such as a source file that is in the middle of an edit
        draft.items, recipe = (
            {},
            Recipe(modules=[], ways=[], problems=[f"Reading its code failed: {type(error).__name__}."]),
        )
    variables = [it for it in SECRETS.variables() if not it.startswith("FORKPOINT_")]
    for secret in draft.secrets(recipe):
        SECRETS.add(secret)
    text = replace(recipe, is_async=is_async, options=options, variables=variables).text()
    for data in (data for it in draft.items.values() for data in it.blobs.values()):
        codec.blobs.put(data)
    encoder = codec.encoder()
    cell = encoder.record({recipes.ABOUT: encoder.exact(text), **{key: it.cell for key, it in draft.items.items()}})
    name = re.sub(r"[^\w.-]+", "-", draft.name)[:200]
    return Described(name, cell, shown.json[0], shown.json[1], draft.file, draft.attribute)


class _Draft:
    def __init__(self, subject: Any) -> None:
        self._subject, self._note = subject, constructions.of(subject)
        self.name = str(getattr(subject, "name", None) or type(subject).__name__)
        self.file: str | None = None
        self.attribute: str | None = None
        self.items: dict[str, Saved] = {}
        self._ways: list[Way] = []
        self._problems: list[str] = []
        self._modules: dict[str, Names] = {}
        self._own_config = self._note.config if self._note else {}

    def find_ways(self, frames: list[types.FrameType]) -> None:
        for file, line in construction_notes.top_lines(frames).items():
            program.FIRST_CALLS[file] = min(line, program.FIRST_CALLS.get(file, line))
        note = self._note
        self._seen = Program(note.lines if note else {})
        main = sources.names_of(sys.modules.get("__main__"))
        if sources.file_of(main) is not None:  # the state may have its classes
            self._modules[main["__name__"]] = main
        if found := attributes.find(self._subject, note, self._seen):
            self._is_at(found.names, found.name, is_target=True)
            self._ways.append(Way(recipes.ATTRIBUTE, module := found.names["__name__"], found.name, needs=[module]))
            self._own_config = config_of(found.value)
            return
        if note and note.caller and (names := sources.names_of(sys.modules.get(note.caller.module))):
            variable = None if note.caller.file else attributes.name_in_notebook(self._subject)
            self._is_at(names, variable or note.caller.site.scope or note.caller.site.target or "agent")
        if note:
            self._add_builders(note, frames)
        constructor = note.constructor if note else "compile"
        if saved := self._save(recipes.CONSTRUCTOR, self._subject, f"What {constructor} was given"):
            self._ways.append(
                Way(recipes.CONSTRUCTOR, name=constructor, pickle=recipes.CONSTRUCTOR, needs=[*saved.modules])
            )

    def _add_builders(self, note: Construction, frames: list[types.FrameType]) -> None:
        running = {id(it.f_code) for it in frames}  # one that has not returned is running the agent itself
        for at, call in enumerate(note.builders):
            names, site = sources.names_of(sys.modules.get(call.caller.module)), call.caller.site
            is_steady = self._seen.is_steady(names, site.scope.partition(".")[0])
            if id(call.code) in running or not is_steady or call.arguments.has_later_secret():
                continue
            if not self._ways:
                self._is_at(names, site.scope, is_target=not site.is_method)
            self.items[key := f"{recipes.BUILDER} {at}"] = call.arguments
            self._modules |= {call.caller.module: names, **call.arguments.modules}
            owner = call.owner() if call.owner else None
            kept = owner is not None and self._save(f"owner {at}", owner, f"The object of {site.scope}")
            needs = list({call.caller.module: names, **call.arguments.modules})
            self._ways.append(
                Way(
                    recipes.BUILDER,
                    call.caller.module,
                    site.scope,
                    key,
                    f"owner {at}" if kept else "",
                    site.item,
                    needs,
                )
            )

    def _is_at(self, names: Names, name: str, is_target: bool = False) -> None:
        self._modules[names["__name__"]] = names
        self.name = f"{program.short_name(names)}.{name}"
        self.file, self.attribute = sources.file_of(names) or None, name if is_target else None

    def add_settings(self, config: dict[str, Any], context: Any, are_json: bool) -> None:
        """With what `with_config` has added to the graph since it was built."""
        now = config_of(self._subject)
        added = {key: it for key, it in now.items() if it is not (was := self._own_config.get(key)) and it != was}
        if added or not are_json:
            before = {key: self._own_config.get(key) for key in added}
            self._save(recipes.SETTINGS, (config, context, before, added), "Its config or context")

    def recipe(self) -> Recipe:
        needed = {name for way in self._ways for name in way.needs}
        modules = {name: names for name, names in self._modules.items() if name in needed}
        if late := {name: found for name, names in modules.items() if any(found := self._late_globals(names))}:
            self._save(recipes.GLOBALS, late, "The globals that the program had set")
        notebook = next((names for names in modules.values() if sources.file_of(names) == ""), None)
        return Recipe(
            modules=[self._seen.place(names) for names in self._modules.values()],
            ways=self._ways,
            problems=self._problems,
            parts=parts_of(self._subject),
            notebook="" if notebook is None else _token(program.notebook_path(notebook) or _PROCESS),
        )

    def secrets(self, recipe: Recipe) -> list[Secret]:
        """Those that a fork will learn as it builds the agent. The recording must mask what the fork masks."""
        keys = [recipes.SETTINGS, recipes.GLOBALS, *(it for way in recipe.ways[:1] for it in (way.pickle, way.owner))]
        return [secret for key in keys if key in self.items for secret in self.items[key].found]

    def _late_globals(self, names: Names) -> tuple[dict[str, Any], dict[str, Any]]:
        """Those that loading the module does not set, and the contents of those that it leaves empty."""
        if not sources.file_of(names):  # a notebook's functions bring their own
            own = {name: it for name, it in list(names.items()) if issubclass(type(it), type)}
            return {name: it for name, it in own.items() if it.__module__ == "__main__" and it.__name__ == name}, {}
        plan, anchor = self._seen.plan(names), anchor_of(self._subject)
        late = {name: names[name] for name in plan.late if name in names}
        late = {name: it for name, it in late.items() if not (is_agent(type(it)) and anchor_of(it) is anchor)}
        return late, {name: it.copy() for name in plan.filled if type(it := names.get(name)) in (dict, list) and it}

    def _save(self, key: str, value: Any, about: str) -> Saved | None:
        too_large = self._note.too_large if self._note else set()
        try:
            if key in too_large:
                raise NotSavedError("it is too large")
            saved = self.items[key] = saving.saved(value, self._seen, self._subject)
        except NotSavedError as error:
            if error.is_too_large and key != recipes.SETTINGS:
                too_large.add(key)
            self._problems.append(f"{about} could not be recorded: {error}.")
            return None
        self._modules |= saved.modules
        return saved


def _token(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
