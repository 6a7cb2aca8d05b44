"""The environment that an agent's process gets."""

from __future__ import annotations

import io
import os
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.main import DotEnv
from dotenv.parser import parse_stream

from forkpoint.errors import LoadError
from forkpoint.hosting.loading.source_files import Stamps, stamp
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.projects import manifest
from forkpoint.hosting.projects.files import read_text

USERS_SETTINGS = "_FORKPOINT_USERS_DJANGO_SETTINGS"  # the underscore marks it as no setting
_OURS = (
    "FORKPOINT_TOKEN",
    "FORKPOINT_RECORD_TOKEN",
    "FORKPOINT_SECRET_KEY",
    "FORKPOINT_DATABASE_URL",
    "FORKPOINT_APPROVE",
    "FORKPOINT_WEBHOOK_URL",
    "FORKPOINT_WEBHOOK_SECRET",
    USERS_SETTINGS,
    "DJANGO_SETTINGS_MODULE",
)


@dataclass(frozen=True)
class Environment:
    variables: dict[str, str]
    warning: str = ""
    filled: list[str] = field(default_factory=list)  # the names that only the working folder's .env gave


def stamps_of(target: Target) -> Stamps:
    """The files that decide the environment."""
    try:
        source = _source(target)
    except LoadError:
        source = None
    files = [*([target.project] if target.project else []), *([str(source)] if isinstance(source, Path) else [])]
    return {path: stamp(path) for path in files}


def of(target: Target, fills: bool = True) -> Environment:
    """The command's own, less Forkpoint's secrets, with the project's variables on top.

    With no langgraph.json, the working folder's .env fills in what is not set, unless `fills` is false.
    """
    variables = {name: value for name, value in os.environ.items() if name not in _OURS}
    if settings := os.environ.get(USERS_SETTINGS, os.environ.get("DJANGO_SETTINGS_MODULE")):
        variables["DJANGO_SETTINGS_MODULE"] = settings
    variables.setdefault("PYTHONHASHSEED", "0")  # a set then has the same order in a fork
    source = _source(target)
    if not isinstance(source, Path):
        return Environment({**variables, **(source or {})})
    if not source.is_file():
        return Environment(
            variables, f"{manifest.NAME} names {source}, which does not exist." if target.project else ""
        )
    if target.project:
        return Environment({**variables, **read(source, override=True)})
    # Only a project file says that .env wins. A script's load_dotenv() would leave the environment alone.
    missing = {name: value for name, value in read(source).items() if fills and name not in variables}
    return Environment({**variables, **missing}, filled=list(missing))


def read(path: Path, override: bool = False) -> dict[str, str]:
    """The file's variables. `override` is that of `load_dotenv()`: whether `${X}` prefers the file's own X."""
    text = read_text(path)
    for binding in parse_stream(io.StringIO(text)):
        typed = binding.original.string
        line = binding.original.line + typed[: len(typed) - len(typed.lstrip())].count("\n")
        if binding.error or (binding.key is not None and binding.value is None and not binding.key.isidentifier()):
            cause = "a quote is not closed" if typed.count('"') % 2 or typed.count("'") % 2 else "it is not NAME=value"
            raise LoadError(f"{path}, line {line}: {cause}. Fix the line, or start it with #.")
        if binding.value and binding.value[0] in "“‘" and binding.value[-1] in "”’":
            raise LoadError(
                f"{path}, line {line}: the curly quotes would become part of {binding.key}. Use plain ones."
            )
    values = DotEnv(None, stream=io.StringIO(text), override=override).dict()
    return {name: value for name, value in values.items() if value is not None}


def _source(target: Target) -> Path | dict[str, str] | None:
    return manifest.read(Path(target.project)).env if target.project else Path(target.root) / ".env"
