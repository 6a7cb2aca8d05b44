"""Which files are the project's source. It is imported as a recorded program starts, so it needs little."""

from __future__ import annotations

import functools
import os
import re
import sys

_TEMPLATES = (".j2", ".jinja", ".jinja2", ".prompt", ".prompty", ".tmpl", ".tpl", ".mustache", ".hbs")
TEXTS = (*_TEMPLATES, ".md", ".txt", ".rst", ".yaml", ".yml", ".toml", ".json", ".xml", ".sql")

_NAMES_A_PROMPT = r"(?i)prompt|instruction|(^|/)(system|persona|agents|skill)\.\w+$"
_NAMES_SECRETS = r"(?i)secret|credential|passw|service.?account|(^|[\W_])(env|(api)?keys?|tokens?|auth)([\W_]|$)"
_OWN = os.path.abspath(__file__).rsplit(os.sep, 3)[0] + os.sep
_PYTHONS = [os.path.dirname(it) + os.sep for it in (os.__file__, sys.executable) if it]


def is_module(path: str, folders: list[str]) -> bool:
    """One outside the project's folders counts if it is not installed, as in a repository with several packages."""
    folder = folder_of(path, folders)  # it may be in site-packages itself, as that of the bundled examples is
    if "-packages" + os.sep in path[folder.rfind(os.sep) + 1 :] or path.startswith(_OWN):
        return False
    if any(path.startswith(it) and not folder.startswith(it) for it in _PYTHONS):
        return False
    return not _is_among_packages(os.path.dirname(path), folder)


def is_text(path: str, folders: list[str]) -> bool:
    """Whether it could be a prompt or a setting of the project's."""
    folder = folder_of(path, folders)
    if not (folder and path.endswith(TEXTS) and is_module(path, folders)):
        return False
    return not any(it.startswith(".") or it.endswith("-info") for it in path[len(folder) :].split(os.sep))


def is_prompt(name: str) -> bool:
    return name.endswith(_TEMPLATES) or bool(re.search(_NAMES_A_PROMPT, name))


def may_hold_secrets(name: str) -> bool:
    """Of a text file, by its name."""
    folders, _, file = name.rpartition(os.sep)
    return bool(re.search(_NAMES_SECRETS, file) or re.search(r"(?i)(^|/)(secrets?|credentials|keys)(/|$)", folders))


def folder_of(path: str, folders: list[str]) -> str:
    """The nearest of them that holds it. The root of the disk is no project's folder."""
    return max((it for it in folders if path.startswith(it + os.sep)), key=len, default="")


@functools.lru_cache(maxsize=4096)
def _is_among_packages(folder: str, top: str) -> bool:
    if folder in (top, parent := os.path.dirname(folder)):
        return False
    try:
        return _is_among_packages(parent, top) or any(it.endswith(".dist-info") for it in os.listdir(folder))
    except OSError:
        return False
