"""Builds a recorded program's agent again, in the first way that works, and says how."""

from __future__ import annotations

import gc
import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import LoadError, MissingSecretError, RestoreError
from forkpoint.integrations.langgraph.program_storage import ForkStore
from forkpoint.rebuilding import construction_notes, recipes, restoring, settings
from forkpoint.rebuilding.agent_parts import is_agent, parts_of
from forkpoint.rebuilding.modules import Modules
from forkpoint.rebuilding.recipes import Recipe, Way
from forkpoint.rebuilding.restoring import Restorer
from forkpoint.recording import tracebacks
from forkpoint.values import local_classes, pickles
from forkpoint.values.codec import ValueCodec

MOST_NAMED = 8


class WayError(LoadError):
    """This way cannot be used, through no fault of today's code."""


@dataclass(frozen=True)
class Supplies:
    saver: Any
    store: ForkStore
    wait: Callable[[Any], Any]  # gives an awaitable's result
    code: str = "today's"  # whose files the process has, as the notes say it


class Rebuilder:
    def __init__(self, cell: str, codec: ValueCodec, modules: Modules, supplies: Supplies) -> None:
        stored = codec.read(cell)
        self.recipe, self._items = Recipe.parse(recipes.text_in(stored)), dict(stored.entries())
        self._codec, self._modules, self._supplies = codec, modules, supplies
        self._restorer = self._new_restorer()
        self.notes: list[str] = []
        self.doubts: list[str] = []  # those of the notes that tell of old code or of a missing part
        self.is_async, self.has_failed_in_an_edit = self.recipe.is_async, False
        self._recorded: Any = None, None, {}, {}
        self._lost: list[str] = []
        self._classes = local_classes.existing()

    def agent(self, is_test: bool) -> Any:
        """A test is refused code that is older than its file, since it would pass whatever the file says."""
        failures = list(self.recipe.problems)
        for way in self.recipe.ways:
            self._restorer = self._new_restorer()
            try:
                subject = self._attempt(way)
            except MissingSecretError:
                raise
            except Exception as error:
                reason = f"{self._title(way)} failed: {_explained(error)}"
                if not isinstance(error, WayError) and any(map(self._modules.has_changed, way.needs)):
                    self.has_failed_in_an_edit = True
                    raise LoadError(reason) from error  # another way would hide a fault in an edit
                failures.append(reason)
                continue
            self._explain(way, subject, failures)
            for name, reason in self._restorer.not_relinked.items() if is_test else ():
                raise LoadError(f"Today's code for {name} cannot be used: {reason}.")
            return subject
        raise LoadError(" ".join(failures) or "The recording does not say how it was built.")

    def settings(self, config: Any, context: Any) -> tuple[Any, Any]:
        """With the recorded objects where their markers are."""
        if self._has(recipes.SETTINGS):
            self._recorded, self._lost = self._decoded(recipes.SETTINGS), list(self._restorer.lost)
        hidden: list[str] = []
        config = settings.resolved(config, self._recorded[0], "config", hidden)
        context = settings.resolved(context, self._recorded[1], "context", hidden)
        if hidden:
            self._doubt(f"These were hidden from the recording, so give those that a step uses: {_listed(hidden)}.")
        return config, context

    def finish(self, subject: Any) -> Any:
        """Gives a graph what the program had added to its config."""
        self._adopt_classes()
        if lost := [*self._lost, *self._restorer.lost]:
            self._doubt(f"These could not be recorded, and raise an error if they are used: {_listed(lost)}.")
        return restoring.configured(subject, *self._recorded[2:]) if self._recorded[3] else subject

    def _adopt_classes(self) -> None:
        """Stored values get the classes that were made with the agent, unless two of those have one name."""
        if not self._new_classes():
            return
        gc.collect()  # cloudpickle drops an empty class for each that it has made before
        made = self._new_classes()
        counts = Counter((it.__module__, it.__name__) for it in made)
        if own := {name: it for it in made if counts[name := (it.__module__, it.__name__)] == 1}:
            local_classes.IN_USE.update(own)
            self._codec.decoded.clear()  # a fork's check decoded them for the classes that it had

    def _new_classes(self) -> list[type]:
        made = (it for key, it in local_classes.existing().items() if key not in self._classes)
        return [it for it in made if it.__module__ in self._modules.places and not pickles.class_name(it)]

    def _new_restorer(self) -> Restorer:
        return Restorer(self._modules, self._supplies.saver, self._supplies.store)

    def _has(self, key: str) -> bool:
        return key in self._items and self._items[key].kind != "lost"

    def _decoded(self, key: str) -> Any:
        if self._items[key].kind == "lost":
            raise WayError("What it was given holds a hidden value.")
        return self._codec.decode(self._items[key].text, self._restorer)

    def _attempt(self, way: Way) -> Any:
        self._set_globals()
        if way.kind == recipes.ATTRIBUTE:
            subject = self._restorer.attribute(way.module, way.name)
        else:
            subject = self._built(way) if way.kind == recipes.BUILDER else self._decoded(way.pickle)
        if not is_agent(type(subject)):
            raise LoadError(f"It gave a {type(subject).__name__}, not a graph or an agent.")
        return subject

    def _set_globals(self) -> None:
        late = self._decoded(recipes.GLOBALS) if self._has(recipes.GLOBALS) else {}
        for module, (values, contents) in late.items():
            names = vars(self._modules.load(module))
            is_notebook = not self._modules.places[module].file
            values = {
                name: it for name, it in values.items() if is_notebook or name not in self._modules.plan(module).steady
            }
            names.update(values)
            for name, content in contents.items():
                if type(names.get(name)) is type(content):
                    names[name].clear()
                    (names[name].extend if type(content) is list else names[name].update)(content)
            if (values or contents) and not is_notebook:
                self._restorer.as_recorded.append(
                    f"the globals that the program had set ({_listed([*values, *contents])})"
                )

    def _built(self, way: Way) -> Any:
        function = construction_notes.function_named(vars(self._modules.load(way.module)), way.name)
        if function is None:
            raise WayError("The file no longer has that function.")
        given, signature = self._decoded(way.pickle), inspect.signature(function, follow_wrapped=False)
        if way.owner:
            given[next(iter(signature.parameters))] = self._decoded(way.owner)
        bound = signature.bind_partial()
        bound.arguments.update({name: given[name] for name in signature.parameters if name in given})
        bound.apply_defaults()
        if missing := [name for name in signature.parameters if name not in bound.arguments]:
            raise WayError(f"It now needs {missing[0]!r}, which was not recorded.")
        reads = self._supplies.store.reads
        with self._modules.guard():
            made = function(*bound.args, **bound.kwargs)
            if inspect.isawaitable(made):
                made, self.is_async = self._supplies.wait(made), True
        if self._supplies.store.reads > reads:
            raise WayError("It reads the Store, and what it found there was not recorded.")
        return made if way.item is None else made[way.item]

    def _title(self, way: Way) -> str:
        if way.kind == recipes.CONSTRUCTOR:
            return f"Calling {way.name}() again"
        file = self._modules.places[way.module].file
        return f"Loading {way.name} from {file}" if way.kind == recipes.ATTRIBUTE else f"Calling {way.name}() in {file}"

    def _explain(self, way: Way, subject: Any, failures: list[str]) -> None:
        restorer = self._restorer
        file = self._modules.places[way.module].file if way.module else ""
        if way.kind == recipes.ATTRIBUTE:
            self.notes.append(f"The agent is {way.name} in {file}, loaded from {self._supplies.code} code.")
        elif way.kind == recipes.BUILDER:
            self.notes.append(
                f"The agent is built by {self._supplies.code} {way.name}() in {file}, with its recorded arguments."
            )
        elif self.recipe.notebook:
            self.notes.append(f"The agent is built by calling {way.name}() again, with its recorded arguments.")
        else:
            others = "other " if restorer.not_relinked else ""
            self.notes.append(
                f"The agent is built by calling {way.name}() again. Its {others}functions have"
                f" {self._supplies.code} code, and the recorded values of their defaults and closures."
            )
        if restorer.as_recorded:
            parts = "; ".join(dict.fromkeys(restorer.as_recorded))
            say = self._doubt if any(map(self._modules.has_changed, way.needs)) else self.notes.append
            say(f"These are as recorded, so only edits to the functions in them are used: {parts}.")
        for sentence in failures:
            self._doubt(sentence)
        if restorer.from_notebook:
            self._doubt(
                f"This is old code, as it was last recorded, since it is in no file: {_listed(restorer.from_notebook)}."
            )
        for name, reason in restorer.not_relinked.items():
            self._doubt(f"{name} runs its old code, as recorded, because {reason}.")
        if restorer.left_out:
            self._doubt(
                f"These new arguments need the running program, and are left out: {_listed(restorer.left_out)}."
            )
        if missing := [it for it in self.recipe.parts if it not in parts_of(subject)]:
            self._doubt(f"The recorded agent had {_listed(missing)}, and this one does not.")

    def _doubt(self, sentence: str) -> None:
        self.notes.append(sentence)
        self.doubts.append(sentence)


def _explained(error: BaseException) -> str:
    cause = (error.__cause__ if type(error) is RestoreError else None) or error
    frames = tracebacks.users_frames(error)
    place = f" (at {frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{tracebacks.summary_of(cause).removesuffix('.')}{place}."


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")
