"""Says where an agent is in terms that hold in any checkout, and finds it again from those."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from forkpoint.errors import LoadError, nearest
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.projects import targets
from forkpoint.store.run_file.records import AgentPlace


def top_of(folder: Path) -> Path:
    """The top of its repository, or else the folder itself."""
    folder = folder.resolve()
    return next((it for it in (folder, *folder.parents) if (it / ".git").exists()), folder)


def place_of(target: Target) -> AgentPlace:
    if target.is_recorded:
        return _recorded_place(target)
    root = Path(target.root).resolve()
    top = top_of(root)
    folder = "" if root == top else root.relative_to(top).as_posix()
    place = AgentPlace(name=target.name, folder=folder, setup=target.setup)
    if target.project:
        return replace(place, manifest=Path(target.project).name)
    if not target.is_file:
        return replace(place, module=target.source, attribute=target.attribute)
    source = Path(target.source).parent.resolve() / Path(target.source).name
    file = source.relative_to(top).as_posix() if source.is_relative_to(top) else source.name
    return replace(place, file=file, attribute=target.attribute)


def _recorded_place(target: Target) -> AgentPlace:
    """Of its folders and its file, only those within the repository."""
    if not target.root:  # another machine recorded it
        return AgentPlace(name=target.name, is_recorded=True)
    root = Path(target.root).resolve()
    top = top_of(root)

    def inside(path: str) -> str | None:
        found = Path(path).resolve()
        return found.relative_to(top).as_posix() if path and found.is_relative_to(top) else None

    folder, paths = str(inside(target.root)), dict.fromkeys(filter(None, map(inside, target.paths)))
    return AgentPlace(
        name=target.name,
        folder="" if root == top else folder,
        file=inside(target.source),
        attribute=target.attribute,
        is_recorded=True,
        paths=[it for it in paths if it != folder],
    )


def _recorded_target(place: AgentPlace, starts: list[Path]) -> Target:
    """Its recipe may still work if its file has gone."""
    found = [it for it in _candidates(place, starts) if it[1] and it[1].is_file()]
    root, file = (found or list(_candidates(replace(place, file=None), starts[::-1])))[0]
    paths = [os.path.normpath(root / os.path.relpath(it, place.folder or ".")) for it in place.paths]
    return Target(place.name, str(root), str(file or ""), bool(file), place.attribute, paths, is_recorded=True)


def target_of(place: AgentPlace, starts: list[Path]) -> Target:
    """`starts` are the folders to look in. A project may have been taken out of a larger repository."""
    if place.is_recorded:
        return _recorded_target(place, starts)
    found = list(_candidates(place, starts))
    if place.module:  # it may be installed, and so in no folder of the project
        found.sort(key=lambda it: not any(map(Path.exists, _module_files(it[0], str(place.module)))))
    for root, file in found:
        if place.manifest and (root / place.manifest).is_file():
            named = {it.name: it for it in targets.of_project(root / place.manifest)}
            if place.name in named:
                return replace(named[place.name], setup=place.setup)
            if root.name == Path(place.folder).name or not place.folder:
                raise LoadError(f"{root / place.manifest} no longer names {place.name!r}. {nearest(place.name, named)}")
        if place.module or (file and file.is_file()):
            source = place.module or str(file)
            return Target(place.name, str(root), source, bool(file), place.attribute, setup=place.setup)
    wanted = place.file or (place.manifest and os.path.join(place.folder, place.manifest))
    raise LoadError(
        f"Its agent {place.name!r} is in {wanted}, which was not found from {starts[0]}. Run this in the project."
        " If the agent has moved, correct the file's second line."
        if wanted or place.module
        else f"It does not say where its agent {place.name!r} is. Export it where that agent is served."
    )


def is_project(top: Path, target: Target) -> bool:
    """A folder of downloads is none, though a file in it can name any module that is installed."""
    own = _module_files(Path(target.root), target.source) if target.source else []
    marks = [top / ".git", top / "pyproject.toml", *own]
    return target.is_file or bool(target.project) or any(map(Path.exists, marks))


def _candidates(place: AgentPlace, starts: list[Path]) -> Iterator[tuple[Path, Path | None]]:
    """A working folder, and the agent's file from there."""
    folder, file = Path(place.folder).parts, Path(place.file or "").parts
    for cut in range(len(folder) + 1):
        for start in starts if not file or file[:cut] == folder[:cut] else ():
            if (root := start.joinpath(*folder[cut:])).is_dir():
                yield root, start.joinpath(*file[cut:]) if file else None


def _module_files(root: Path, module: str) -> list[Path]:
    first = module.partition(".")[0]
    return [folder / name for folder in (root, root / "src") for name in (first, f"{first}.py")]
