"""Imports the user's file or module the way that their own project would."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import os
import re
import sys
import types
from pathlib import Path

from forkpoint.errors import LoadError
from forkpoint.hosting.loading.target import Target


def prepare(target: Target) -> None:
    """Sets the working folder and the path, and runs the project's start-up."""
    os.chdir(target.root)
    sys.argv = [target.source]
    folders = [str(_package_root(Path(target.source)))] if target.is_file else []
    for folder in (target.root, *target.paths):
        folders += [folder, os.path.join(folder, "src")]
    sys.path[:0] = [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
    if target.is_file and (beside := str(Path(target.source).parent)) not in sys.path:
        sys.path.append(beside)  # last: a package's modules must not hide the standard library's
    if target.setup:
        module, _, name = target.setup.partition(":")
        getattr(importlib.import_module(module), name)()
    else:
        _set_up_django(Path(target.root))


def module_name(target: Target) -> str:
    if target.attribute is None:
        return "__main__"
    return _dotted_name(Path(target.source), Path(target.root)) if target.is_file else target.source


def import_target(target: Target) -> types.ModuleType:
    name = module_name(target)
    if not target.is_file:
        return importlib.import_module(name)
    if not os.path.isfile(target.source):
        raise LoadError(f"There is no file {target.source}. Check the path.")
    if name != "__main__" and not name.startswith("forkpoint_target_"):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, target.source)
    if spec is None or spec.loader is None:
        raise LoadError(f"{target.source} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_beside(target: Target) -> types.ModuleType:
    """Imports another file of the project, unless the agent's code already has."""
    for module in list(sys.modules.values()):
        if isinstance(module, types.ModuleType) and vars(module).get("__file__") == target.source:
            return module
    if (folder := str(_package_root(Path(target.source)))) not in sys.path:
        sys.path.append(folder)
    return import_target(target)


def _package_root(file: Path) -> Path:
    folder = file.parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder = folder.parent
    return folder


def _dotted_name(file: Path, root: Path) -> str:
    base = _package_root(file)
    if base == file.parent and _has_relative_imports(file):  # a package with no __init__.py
        base = next((folder for folder in (root / "src", root) if folder in file.parent.parents), base.parent)
        sys.path.append(str(base))
    parts = [part for part in file.relative_to(base).with_suffix("").parts if part != "__init__"]
    loaded = sys.modules.get(parts[0])
    hidden = loaded is not None and not any(str(base) in str(place) for place in _places(loaded))
    if hidden or any("." in part for part in parts):
        return "forkpoint_target_" + re.sub(r"\W", "_", file.stem)
    return ".".join(parts)


def _places(module: types.ModuleType) -> list[str]:
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", [])]
    return [place for place in places if "site-packages" not in place]


def _has_relative_imports(file: Path) -> bool:
    try:
        source = file.read_bytes()
        if not re.search(rb"from[\s\\]*\.", source):  # parsing costs more than the import itself
            return False
        tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError):
        return False  # the import will say so
    return any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))


def _set_up_django(root: Path) -> None:
    manage = root / "manage.py"
    text = manage.read_text(errors="replace") if manage.is_file() else ""
    if settings := re.search(r"""DJANGO_SETTINGS_MODULE["']\s*(?:,|\]\s*=)\s*["']([\w.]+)""", text):
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", settings[1])
        importlib.import_module("django").setup()
