"""Makes a client for the provider that an override names, from the agent's environment."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable
from typing import TypeVar

from forkpoint.errors import InvalidError
from forkpoint.overrides.providers import PROVIDERS
from forkpoint.recording.context import left_alone

T = TypeVar("T")


def made(name: str, package: str, make: Callable[[], T]) -> T:
    """What `make` gives. If it cannot, the error says all that is missing."""
    keys = PROVIDERS[name].keys
    missing = [] if not keys or any(map(os.environ.get, keys)) else [f"the variable {' or '.join(keys)}"]
    if importlib.util.find_spec(package) is None:
        missing.insert(0, f"the package {package.replace('_', '-')}")
    if missing:
        raise InvalidError(f"To ask a model of {name}, the agent's environment needs {' and '.join(missing)}.")
    try:
        with left_alone(gets_token=True):
            return make()
    except Exception as error:  # each client has its own, for a region or an address that it lacks
        raise InvalidError(f"The client for {name} could not be made. {type(error).__name__}: {error}") from error
