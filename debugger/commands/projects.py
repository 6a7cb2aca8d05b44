"""Finds the data folder of the project in the working folder, also after that was renamed or moved.

Nothing is written into the project. Its data folder has a `project.json` with what the file system knows it by.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import platformdirs

from forkpoint.errors import InvalidError

VERSION = 1
MOST_FILES = 200
_RECORD = "project.json"


@dataclass(frozen=True)
class Project:
    path: str
    device: int
    inode: int
    created: str  # empty if the file system does not say
    files: list[str]  # the name, size and time of each file at its top

    @classmethod
    def here(cls) -> Project:
        try:
            folder = Path.cwd().resolve()
        except FileNotFoundError:
            raise InvalidError(
                "The working folder has been moved or deleted. Change to the project's folder."
            ) from None
        found = folder.stat()
        return cls(str(folder), found.st_dev, found.st_ino, _created(folder), _files(folder))

    @classmethod
    def of(cls, data: Path) -> Project | None:
        """None for a data folder that has no record, as those of 0.1.0 have not."""
        try:
            fields = json.loads((data / _RECORD).read_text())
            return cls(**fields) if fields.pop("version") == VERSION else None
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def is_same_folder(self, other: Project) -> bool:
        """A deleted folder's inode is used again, so that alone does not tell. A disk's snapshot has both."""
        is_snapshot = self.device != other.device and os.path.exists(self.path)
        return bool(self.created) and (self.inode, self.created) == (other.inode, other.created) and not is_snapshot

    def has_left_for(self, other: Project) -> bool:
        """A move keeps the inode within a disk, and only the files' times between two. A copy leaves this in place."""
        could_be_moved = self.device != other.device or (self.inode == other.inode and not self.created)
        return could_be_moved and self.is_gone_and_like(other)

    def is_gone_and_like(self, other: Project) -> bool:
        shared = set(self.files) & set(other.files)
        return bool(shared) and 2 * len(shared) >= len(self.files) and not os.path.exists(self.path)


def data_folder() -> Path:
    here, root = Project.here(), _root()
    known = {record.parent: it for record in sorted(root.glob(f"*/{_RECORD}")) if (it := Project.of(record.parent))}
    named = root / _name(here.path)
    candidates = [
        *(data for data, it in known.items() if it.is_same_folder(here)),
        *(data for data, it in known.items() if it.path == here.path),
        *([named] if named not in known and (named / "postgres").is_dir() else []),
        *(data for data, it in known.items() if it.has_left_for(here)),
    ]
    if candidates:
        return candidates[0]
    for data, it in known.items():
        if it.is_gone_and_like(here):
            _say(f"This looks like a copy of {it.path}, which is no longer there. For its runs, give --data {data}")
    # The name is taken if a project that was here has moved away.
    return root / _second_name(here) if named in known else named


def follow(data: Path) -> None:
    """Notes whose data this is. If that project has moved, so do its agents' targets. Django must be set up."""
    before, here = Project.of(data), Project.here()
    if before is None and data.parent.resolve() == _root().resolve() and not _is_named_for(data, here):
        return  # --data names the folder that 0.1.0 made for another project
    if before and before.path != here.path:
        if not (before.is_same_folder(here) or before.has_left_for(here)):
            return  # --data names another project's folder
        _move_targets(before.path, here.path)
        _say(f"This project was at {before.path}. Its runs have followed it.")
    if before != here:
        with contextlib.suppress(OSError):  # on a full disk the runs can still be read
            draft = data / f"{_RECORD}.{os.getpid()}"
            draft.write_text(json.dumps({"version": VERSION, **asdict(here)}))
            draft.replace(data / _RECORD)


def _move_targets(old: str, new: str) -> None:
    from runs.models import Agent  # it needs Django

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(item) for item in value]
        is_inside = value and Path(value).is_relative_to(old)
        return str(Path(new, Path(value).relative_to(old))) if is_inside else value

    for name, target in Agent.objects.values_list("name", "target"):
        paths = {key: moved(target[key]) for key in ("root", "source", "paths", "project", "python")}
        Agent.objects.filter(name=name).update(target={**target, **paths})


def _root() -> Path:
    return platformdirs.user_data_path("forkpoint")


def _is_named_for(data: Path, project: Project) -> bool:
    return data.name in (_name(project.path), _second_name(project))


def _second_name(project: Project) -> str:
    return _name(project.path, f" {project.inode} {project.created}")


def _name(path: str, salt: str = "") -> str:
    start = re.sub(r"[^\w.-]", "_", os.path.basename(path))[:40]
    return f"{start}-{hashlib.sha256(os.fsencode(path + salt)).hexdigest()[:10]}"


def _created(folder: Path) -> str:
    """On Linux, Python does not give the time that a folder was made."""
    if time := getattr(folder.stat(), "st_birthtime", None):
        return str(time)
    try:
        said = subprocess.run(["stat", "-c", "%.9W", folder], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""
    digits = re.sub(rb"\D", b"", said).decode()
    return digits if digits.strip("0") and b"W" not in said else ""


def _files(folder: Path) -> list[str]:
    found = []
    with contextlib.suppress(OSError):
        for path in sorted(folder.iterdir())[:MOST_FILES]:
            if path.is_file():
                found.append(f"{path.name} {path.stat().st_size} {int(path.stat().st_mtime)}")
    return found


def _say(sentence: str) -> None:
    print(sentence, file=sys.stderr, flush=True)
