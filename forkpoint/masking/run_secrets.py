"""Gives each run in the user's own program its own secrets, so that those of one request go when it ends."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from forkpoint.masking.known_secrets import SECRETS, Secrets


def separate(of_caller: Callable[[], Secrets | None]) -> Secrets:
    """From now on `SECRETS` stands for the caller's. Outside any run it stands for those that this returns."""
    shared = copy.copy(SECRETS)

    class CallersSecrets(Secrets):
        def __getattribute__(self, name: str) -> Any:
            return getattr(of_caller() or shared, name)

    SECRETS.__class__ = CallersSecrets  # every module has this object by now
    return shared
