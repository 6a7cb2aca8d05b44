"""From the TARGETs on a command line to the agents that they name."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from forkpoint.errors import LoadError
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.projects import manifest
from forkpoint.text import printable

logger = logging.getLogger(__name__)

_FORMS = (
    "A TARGET is a langgraph.json, a folder with one, file.py:name, package.module:name, or a script file.py."
    " For a server or tests, use `forkpoint record -- COMMAND`."
)
_MODULE = re.compile(r"[^\W\d]\w*(\.\w+)*")


def resolve(arguments: Sequence[str], python: str, setup: str | None = None) -> list[Target]:
    found: dict[str, Target] = {}
    for target in (target for argument in arguments for target in _targets(argument)):
        if found.setdefault(target.name, target) != target:
            # Two files that both call their graph `graph` are told apart by their own names.
            name = f"{Path(target.source).stem if target.is_file else target.source}.{target.name}"
            if target.project or found.setdefault(name, replace(target, name=name)).source != target.source:
                raise LoadError(
                    f"Two agents are named {target.name!r}: {found[target.name]} and {target}."
                    f" Give them names in a {manifest.NAME}."
                )
    return [replace(target, name=printable(target.name), python=python, setup=setup) for target in found.values()]


def of_project(path: Path) -> list[Target]:
    project = manifest.read(path)
    for name in project.skipped:
        logger.warning("%s: %s is not a Python graph, so it is left out.", path, name)
    shared: dict[str, Any] = {
        "paths": [str(folder) for folder in project.dependencies],
        "project": str(path),
        "store_index": project.store_index,
        "ignored": project.ignored,
    }
    return [
        replace(_at(entry.place, project.folder), name=entry.name, about=entry.about, **shared)
        for entry in project.graphs
    ]


def _targets(argument: str) -> list[Target]:
    path = Path(os.path.abspath(argument))
    if os.path.isdir(path):
        if not os.path.isfile(path / manifest.NAME):
            raise LoadError(f"{path} has no {manifest.NAME}. {_FORMS}")
        return of_project(path / manifest.NAME)
    if path.suffix == ".json":
        return of_project(path)
    target = _at(manifest.slashed(argument), Path.cwd())
    if target.is_file and not os.path.isfile(target.source):
        raise LoadError(f"There is no file {target.source}. {_FORMS}")
    return [target]


def _at(place: str, root: Path) -> Target:
    source, _, attribute = (place, "", "") if place.endswith(".py") else place.rpartition(":")
    source, attribute = source.strip(), attribute.strip()
    if source.endswith(".py") or "/" in source:
        file = Path(os.path.abspath(root / source))
        return Target(attribute or file.stem, str(root), str(file), True, attribute or None)
    if not attribute or not _MODULE.fullmatch(source):
        raise LoadError(f"{place!r} does not name an agent. {_FORMS}")
    return Target(attribute, str(root), source, False, attribute)
