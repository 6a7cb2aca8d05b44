"""The secrets of the program's environment. Each recording starts with a copy, and adds those of its own call."""

from __future__ import annotations

import copy

from forkpoint.masking import SECRETS, Secrets, key_file, run_secrets
from forkpoint.recording import context

SECRETS.keys = key_file.load()
_SHARED = run_secrets.separate(context.own_secrets)


def refresh() -> None:
    _SHARED.learn_environment()


def for_recording() -> Secrets:
    refresh()
    return copy.copy(_SHARED)
