"""Opens the agent of a run that the user's own program recorded, or of a fork of one."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from langgraph.store.memory import InMemoryStore

from forkpoint.errors import LoadError
from forkpoint.hosting.loading import project_import, scripts
from forkpoint.hosting.loading.factories import ForkpointSaver
from forkpoint.hosting.loading.run_resources import RunResources
from forkpoint.hosting.loading.target import Target
from forkpoint.integrations.langgraph import program_storage
from forkpoint.integrations.langgraph.program_storage import ForkStore, StandIns
from forkpoint.integrations.loaded_agent import AsyncRunner
from forkpoint.rebuilding import agent_parts, recipes
from forkpoint.rebuilding.modules import MissingFileError, Modules
from forkpoint.rebuilding.rebuild import Rebuilder, Supplies
from forkpoint.rebuilding.recipes import Recipe

FILES = "The fork has the run's recorded files as they were then, and any other as it is now. Its writes go to a copy."
STORE = "The fork's Store is in memory, and has only the items that the program read or wrote in this run."


def load(target: Target) -> None:
    """Imports the modules that the first way of its recipe needs."""
    if not os.path.isdir(target.root):
        raise LoadError(f"Its program ran in {target.root}, and that folder is not here. {remedy(target)}")
    project_import.prepare(target)
    program_storage.isolate()
    recipe = Recipe.parse(target.recipe) if target.recipe else Recipe(modules=[], ways=[])
    modules = _modules(recipe.text(), (target.root, *target.paths))
    with suppress(MissingFileError):  # another way may not need it
        for name in recipe.ways[0].needs if recipe.ways else ():
            modules.load(name)


def remedy(target: Target) -> str:
    return (
        f'To fork it, serve a function that builds it: add "{target.name}": "./FILE.py:FUNCTION" to the `graphs` of a'
        " langgraph.json, and give that file to `forkpoint serve`."
    )


class RecordedAgent:
    """It is made before a factory or the program's code is called, since it takes over their savers and Stores."""

    def __init__(self, target: Target, runner: AsyncRunner, supplies: RunResources, config: dict[str, Any]) -> None:
        assert supplies.recorded
        self._target, self._is_test = target, supplies.recorded.is_test
        cell, codec = supplies.recorded.recipe, supplies.recorded.codec
        program_storage.isolate()
        saver = _Saver(supplies.session and supplies.session.saver, config["configurable"]["thread_id"])
        StandIns.saver, StandIns.store = saver, ForkStore()
        modules = _modules(recipes.text_in(codec.read(cell)), (target.root, *target.paths))
        code = "the recorded" if supplies.recorded.has_recorded_code else "today's"
        self._rebuilder = Rebuilder(cell, codec, modules, Supplies(saver, StandIns.store, runner.run, code))
        self.options = self._rebuilder.recipe.options
        self.notes: list[str] = []

    @property
    def is_async(self) -> bool:
        return self._rebuilder.is_async

    @property
    def warnings(self) -> list[str]:
        return self._rebuilder.doubts

    def settings(self, config: Any, context: Any) -> tuple[Any, Any]:
        return self._rebuilder.settings(config, context)

    def build(self) -> Any:
        try:
            return self._rebuilder.agent(self._is_test)
        except LoadError as error:
            advice = "" if self._rebuilder.has_failed_in_an_edit else f" {remedy(self._target)}"
            raise LoadError(f"{self._target.name} cannot be built again. {error}{advice}") from error

    def finish(self, subject: Any, kind: str) -> Any:
        """Gives a graph the config that the program gave it, and a Store of the fork's own."""
        subject, has_store = self._rebuilder.finish(subject), kind == "langgraph" and subject.store is not None
        if kind == "langgraph" and isinstance(subject.store, InMemoryStore):
            StandIns.store = subject.store
        elif kind == "langgraph":
            StandIns.store.use_index(agent_parts.store_index_of(subject.store))
            subject = subject.copy({"store": StandIns.store})
        served = [] if self._target.is_recorded else [f"The agent is the one that is served as {self._target.name}."]
        self.notes = [*served, *self._rebuilder.notes, *([STORE] if has_store else []), FILES]
        return subject


class _Saver(ForkpointSaver):
    def setup(self) -> Any:
        return program_storage.done()


@functools.lru_cache(maxsize=1)
def _modules(recipe: str, folders: tuple[str, ...]) -> Modules:
    """The same for a fork's check and its run, so that a script is loaded once."""
    modules = Modules(Recipe.parse(recipe).modules, list(folders), _without_running)
    modules.stand_by()
    return modules


@contextmanager
def _without_running() -> Iterator[None]:
    try:
        with scripts.catching(lambda call: None):
            yield
    except scripts.ScriptFinished:
        raise LoadError("That code runs an agent or asks for input, so it was stopped.") from None
