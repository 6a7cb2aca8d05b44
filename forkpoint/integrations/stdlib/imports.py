"""Tells of each of the project's modules that a step imports, before the step can change its variables."""

from __future__ import annotations

import types
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import SourceFileLoader
from typing import Any

from forkpoint.integrations.patches import Patches
from forkpoint.recording.variables import own_code


def patch(patches: Patches, importing: Callable[[types.ModuleType], AbstractContextManager[None]]) -> None:
    def telling(plain: Any) -> Any:
        def exec_module(loader: Any, module: types.ModuleType) -> None:
            with importing(module) if own_code.is_own_module(module) else nullcontext():
                plain(loader, module)

        return exec_module

    patches.wrap(SourceFileLoader, "exec_module", telling)
